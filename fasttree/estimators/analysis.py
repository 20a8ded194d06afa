"""Pruning, filling and scoring."""

from fasttree.estimators.base import Model


class Scoring(Model):
    """The report on any model's predictions."""


class Editing(Scoring):
    """The methods that make a new model from a single tree, without refitting."""
