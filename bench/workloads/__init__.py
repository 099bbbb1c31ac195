"""What is timed, described once and apart from who runs it."""
