"""The course's pages. Its words are in assets/lessons, and its experiments and claims in ccl.teaching."""
