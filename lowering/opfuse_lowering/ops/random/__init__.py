"""Random ops. Each takes a `key`, which is drawn from the stream of `seed` unless it is given."""
