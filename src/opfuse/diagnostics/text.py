"""Users' names and lines, made safe to print."""


def printable(text: str) -> str:
    """With control characters spelt out, so that a name cannot drive the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
