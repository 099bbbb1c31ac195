"""The imported TensorFlow graphs that ND4J gets right and opfuse does not, each with the reason."""

GAPS: dict[str, str] = {}
