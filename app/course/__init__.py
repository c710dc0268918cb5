"""Showing a course. ccl.teaching reads its lessons, and the built-in ones are in assets/lessons."""
