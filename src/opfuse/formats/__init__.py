"""Reading and writing ND4J's files."""
