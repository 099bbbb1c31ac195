"""SameDiff graphs: variables, nodes, control flow and training."""
