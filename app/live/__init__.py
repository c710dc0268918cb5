"""What moves by itself. It is drawn once for all who watch it, and browsers fetch it without running the page."""
