"""The `opfuse` command."""
