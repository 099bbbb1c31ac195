"""NDArray's operators, methods and indexing, which follow NumPy where the ops follow ND4J."""
