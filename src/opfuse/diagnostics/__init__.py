"""Tools that show what ran, and whether it was right."""
