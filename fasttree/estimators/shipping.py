"""A model as SHAP values, SQL, ONNX and a file."""

import os
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from fasttree.data.checks import is_whole, require
from fasttree.data.targets import locate_labels
from fasttree.estimators.base import Classifier, Model
from fasttree.tree import Tree
lazy from fasttree.estimators.loading import save
lazy from fasttree.export.onnx_model import to_onnx
lazy from fasttree.export.shap import Explainer
lazy from fasttree.export.sql import to_sql


class Shipping(Model):
    """The methods that explain or export any model."""

    def _by_output(self, scores: NDArray[np.float64]) -> Any:
        """Arrange a last axis of raw scores as the predictions are arranged."""
        if not isinstance(self, Classifier) or self._additive().link == "logistic":
            return scores.take(0, axis=-1) if scores.shape[-1] == 1 else scores
        if self.n_outputs_ == 1:
            return scores
        parts = np.split(scores, self.n_outputs_, axis=-1)
        return [part[..., : len(own)] for part, own in zip(parts, self.classes_, strict=True)]

    def shap_values(self, X: Any) -> Any:
        """Return exact path-dependent SHAP values, as `[row, feature]` or `[row, feature, class]`.

        With `expected_value_` they add up to `predict_proba`, to a regressor's `predict`, or to a
        booster's raw score. A classifier with several outputs returns a list.
        """
        table = self._read(X)
        return self._by_output(Explainer(self._additive()).explain(table, self.n_jobs))

    @property
    def expected_value_(self) -> Any:
        """The mean over the training weight of what `shap_values` explains."""
        return self._by_output(Explainer(self._additive()).expected)

    def _classes(self) -> list[NDArray[Any]] | None:
        """Return each output's labels, or None for a regressor."""
        return self._class_lists if isinstance(self, Classifier) else None

    def to_onnx(self) -> Any:
        """Return an `onnx.ModelProto` in double precision: the prediction, then any probabilities.

        A model of a numeric matrix takes `X`, float64 `[rows, features]`. One of a frame takes a
        vector for each column: float64, strings for categories, and int64 microseconds for times.
        """
        model, classes = self._additive(), self._classes()
        choose = self._choose if classes and isinstance(self, TreeShipping) else None
        return to_onnx(model, type(self).__name__, classes, choose)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file for `fasttree.load`. If that fails, an old file stays whole."""
        check_is_fitted(self)
        save(self, path)


class TreeShipping(Shipping):
    """The exports that only a single tree has."""

    tree_: Tree

    def to_sql(
        self, dialect: str = "sqlite", *, probability_of: Any = None, output: int | None = None
    ) -> str:
        """Return one expression for the prediction, or for the probability of one class.

        `dialect` is "sqlite", "postgres", "duckdb" or "mysql". `output` picks one of several.
        """
        check_is_fitted(self)
        n_outputs, classes = self.n_outputs_, self._classes()
        k = 0 if output is None and n_outputs == 1 else output
        require(
            "output", output, is_whole(k) and k in range(n_outputs), f"an index below {n_outputs}"
        )
        value = self.tree_.value[:, k]
        if probability_of is None:
            results = classes[k or 0].take(self._choose(value)) if classes else value[:, 0]
            return to_sql(self.tree_, results, dialect)
        label = np.fromiter([probability_of], object)
        known = isinstance(probability_of, Hashable)
        place = locate_labels(label, classes[k or 0])[0] if classes and known else -1
        require("probability_of", probability_of, place >= 0, "one of a classifier's classes_")
        return to_sql(self.tree_, value[:, place], dialect)
