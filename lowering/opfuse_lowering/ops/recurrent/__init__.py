"""Recurrent cells and layers. A layer multiplies all its inputs at once, before its loop."""
