"""Ops on NHWC images and on boxes: colour, resizing, cropping, drawing and suppression."""
