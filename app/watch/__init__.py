"""Watching runs side by side, live or afterwards."""
