"""A model as SHAP values, SQL, ONNX and a file."""

from fasttree.estimators.base import Model


class Shipping(Model):
    """The methods that explain or export any model."""


class TreeShipping(Shipping):
    """The exports that only a single tree has."""
