"""The error that every reader raises."""


class FormatError(ValueError):
    """A file that is damaged, is of another kind, or holds what opfuse cannot run."""
