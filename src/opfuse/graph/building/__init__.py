"""Adding placeholders, variables, ops and control flow to a graph."""
