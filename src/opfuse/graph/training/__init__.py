"""Gradients of a graph, and training it."""
