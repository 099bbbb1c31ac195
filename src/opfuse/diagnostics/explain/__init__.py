"""What XLA made of some code, in the names of its own ops."""
