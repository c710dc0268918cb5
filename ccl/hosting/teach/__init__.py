"""The Teach page's side of the server: the frames that a user collects, and the rounds in which they are learned."""
