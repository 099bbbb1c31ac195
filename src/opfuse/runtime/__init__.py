"""Arrays, the queue that fuses their ops, and the doors through which ops are called."""
