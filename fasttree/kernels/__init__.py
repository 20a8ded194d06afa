"""Compiled code: arrays in, arrays out. Nothing here knows of frames, names or estimators."""
