"""The course's experiments, its recordings and the claims that it makes. The app only draws them."""
