"""A class that answers back. The lecturer leads from the app's pages, and phones get one light page of their own."""
