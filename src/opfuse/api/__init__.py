"""The public graph, which joins graphs, formats and diagnostics."""
