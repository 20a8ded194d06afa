"""Grow a tree: choose a split, apply it, and queue the children."""
