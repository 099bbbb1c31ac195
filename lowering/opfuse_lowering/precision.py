"""The precision of float32 products and convolutions."""

import jax

LEVELS = ("highest", "high", "default")

# Private to each thread, and part of the key of every `jax.jit`: ours, and a caller's.
level = jax.make_user_context("highest")
