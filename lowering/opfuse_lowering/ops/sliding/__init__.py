"""Ops that slide a window over an image or a volume: convolution, pooling and patches."""
