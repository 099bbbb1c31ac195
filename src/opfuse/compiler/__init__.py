"""Programs, and their compilation by XLA."""
