"""A tree as text and pictures."""

from fasttree.estimators.base import Model


class Reading(Model):
    """The methods that show a single tree to people."""
