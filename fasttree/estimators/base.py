"""What every estimator shares: its columns, its classes, and scikit-learn's protocol."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fasttree.additive import Additive
from fasttree.data.checks import check_real, require
from fasttree.data.schema import Schema
from fasttree.data.table import Table
from fasttree.data.targets import Labels, Target, Values, locate_labels
from fasttree.engine import Dataset, TreeParams

TREE_PARAMS = frozenset(field.name for field in dataclasses.fields(TreeParams))


class Model(BaseEstimator):
    """A model of a table. Fitting ends in one `_commit`, so one that fails changes nothing."""

    schema_: Schema
    n_outputs_: int
    n_jobs: int | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "schema_" in vars(self)

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()`."""
        vars(self).update({k: v for k, v in arguments.items() if k not in ("self", "__class__")})

    def _commit(self, schema: Schema, target: Target, **fitted: Any) -> None:
        """Replace everything that was fitted, in one step."""
        fitted |= {"schema_": schema, "n_outputs_": target.n_outputs}
        if isinstance(target, Labels):
            fitted["classes_"] = target.classes if target.n_outputs > 1 else target.classes[0]
        kept = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        self.__dict__ = kept | fitted

    def _tree_params(self, **overrides: Any) -> TreeParams:
        """Check and return those of the parameters that the engine takes."""
        own = {name: value for name, value in vars(self).items() if name in TREE_PARAMS}
        require("criterion", None, own.get("criterion", "") is not None, "a criterion's name")
        return TreeParams(**(own | overrides))

    def _dataset(self, X: Any, params: TreeParams, like: Schema | None = None) -> Dataset:
        return Dataset(
            X,
            categorical_features=self.categorical_features,
            reference=like,
            splitter=params.prepares,
            n_jobs=self.n_jobs,
        )

    def _read(self, X: Any) -> Table:
        if "schema_" not in self.__dict__:
            check_is_fitted(self)
        return self.schema_.encode(X, type(self).__name__)

    def _additive(self) -> Additive:
        """Return the fitted model as a sum of trees."""
        raise NotImplementedError

    @property
    def n_features_in_(self) -> int:
        """The number of columns in training."""
        check_is_fitted(self)
        return self.schema_.n_features

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The columns' names, if they had names that were all strings."""
        check_is_fitted(self)
        names = self.schema_.names
        if names is None or not all(isinstance(name, str) for name in names):
            raise AttributeError("X had no column names, or some were not strings")
        return np.array(names, object)

    @property
    def is_categorical_(self) -> NDArray[np.bool_] | None:
        """Which columns split by subset, or None if none does."""
        check_is_fitted(self)
        return self.schema_.n_levels > 0 if self.schema_.n_levels.any() else None


def class_factors(labels: Labels, class_weight: Any) -> NDArray[np.float64]:
    """Return the weight of each class of each output, in the order of `labels.slots`."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        weights = np.repeat(labels.true_weight() / labels.unit, labels.n_outputs)
        totals = np.bincount(labels.slots.ravel(), weights, labels.offsets[-1])
        parts = np.split(totals, labels.offsets[1:-1])
        means = np.concatenate([np.full(len(part), part[part > 0].mean()) for part in parts])
        return np.divide(means, totals, out=np.ones_like(totals), where=totals > 0)
    given = class_weight if isinstance(class_weight, list) else [class_weight]
    valid = len(given) == labels.n_outputs and all(isinstance(item, Mapping) for item in given)
    require("class_weight", class_weight, valid, "'balanced', a dict, or one dict for each output")
    factors = []
    for by_label, classes in zip(given, labels.classes, strict=True):
        for weight in by_label.values():
            check_real("a weight in class_weight", weight, 0, 1e300)
        keys = np.fromiter(by_label, object, len(by_label))
        places = locate_labels(classes, keys)
        if (places < 0).any() and (places >= 0).sum() < len(keys):
            raise ValueError(
                f"The classes, {classes[places < 0].tolist()}, are not in class_weight"
            )
        factors.append(np.array([*by_label.values(), 1.0], float)[places])
    return np.concatenate(factors)


def scale_classes(labels: Labels, factors: NDArray[np.float64]) -> Labels:
    """Return the labels with each row's weight multiplied by its classes' factors."""
    return labels.with_weight(labels.true_weight() * factors.take(labels.slots).prod(axis=1))


class Classifier(ClassifierMixin, Model):
    """A model that predicts from class shares."""

    classes_: Any

    def _target(self, y: Any, sample_weight: Any) -> Labels:
        labels = Labels(y, sample_weight)
        class_weight = getattr(self, "class_weight", None)
        return (
            labels
            if class_weight is None
            else scale_classes(labels, class_factors(labels, class_weight))
        )

    @property
    def n_classes_(self) -> Any:
        """The number of classes, or an array of them for several outputs."""
        check_is_fitted(self)
        return (
            len(self.classes_)
            if self.n_outputs_ == 1
            else np.array([len(c) for c in self.classes_])
        )

    def _choose(self, value: NDArray[np.float64]) -> NDArray[np.int64]:
        """Return the class of least expected cost for shares along the last axis."""
        costs = self.__dict__.get("cost_matrix_")
        if costs is None:
            return value.argmax(-1)
        expected = value @ costs
        return (expected <= expected.min(-1, keepdims=True) * (1 + 1e-12)).argmax(-1)

    def _decide(self, value: NDArray[np.float64]) -> NDArray[Any]:
        """Return the predictions for values shaped `[row, output, class]`."""
        chosen = self._choose(value)
        if self.n_outputs_ == 1:
            return self.classes_.take(chosen[:, 0])
        labels = [classes.take(chosen[:, k]) for k, classes in enumerate(self.classes_)]
        alike = len({column.dtype.kind for column in labels}) == 1
        return np.stack(labels, axis=1, dtype=None if alike else object)

    def _shares(self, value: NDArray[np.float64]) -> Any:
        """Return values shaped `[row, output, class]` as `predict_proba` does."""
        if self.n_outputs_ == 1:
            return value[:, 0]
        return [value[:, k, : len(classes)] for k, classes in enumerate(self.classes_)]

    def predict_log_proba(self, X: Any) -> Any:
        """Return the logarithms of `predict_proba`."""
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return np.log(shares) if self.n_outputs_ == 1 else [np.log(part) for part in shares]


class Regressor(RegressorMixin, Model):
    """A model that predicts its values as they are."""

    def _target(self, y: Any, sample_weight: Any) -> Values:
        return Values(y, sample_weight)

    def _decide(self, value: NDArray[np.float64]) -> NDArray[Any]:
        """Return the predictions for values shaped `[row, output, 1]`."""
        return value[:, 0, 0] if self.n_outputs_ == 1 else value[:, :, 0]
