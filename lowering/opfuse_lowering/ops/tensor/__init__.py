"""Ops that make, reshape, rearrange and index arrays."""
