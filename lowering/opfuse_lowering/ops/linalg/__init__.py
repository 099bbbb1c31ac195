"""Linear algebra on the last two axes; any before them are a batch."""
