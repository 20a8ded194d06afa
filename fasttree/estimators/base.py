"""What every estimator shares: its columns, its classes, and scikit-learn's protocol."""

import copy
import dataclasses
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fasttree import metrics
from fasttree.additive import Additive
from fasttree.data.checks import check_real, require
from fasttree.data.schema import Schema
from fasttree.data.table import Table
from fasttree.data.targets import Labels, Target, Values, locate_labels
from fasttree.engine import Dataset, TreeParams

TREE_PARAMS = frozenset(field.name for field in dataclasses.fields(TreeParams))
# What only some fits set, and the next must not leave behind.
OF_SOME_FITS = frozenset(
    {"cost_matrix_", "cv_table_", "ccp_alpha_", "split_table_"}
    | {"oob_score_", "oob_prediction_", "oob_decision_function_"}
)


class derived[T]:
    """A fitted attribute that follows from others. Unlike a property, a subclass may set it."""

    def __init__(self, method: Callable[[Any], T]) -> None:
        self.method, self.__doc__ = method, method.__doc__

    def __get__(self, model: Any, _: Any = None) -> T:
        if model is None:
            return self  # type: ignore[return-value]
        check_is_fitted(model)
        return self.method(model)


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
        self.__dict__ |= {k: v for k, v in arguments.items() if k not in ("self", "__class__")}

    def _commit(self, schema: Schema, target: Target, **fitted: Any) -> None:
        """Replace everything that was fitted, in one step."""
        fitted |= {"schema_": schema, "n_outputs_": target.n_outputs}
        if isinstance(target, Labels):
            fitted["classes_"] = target.classes if target.n_outputs > 1 else target.classes[0]
        kept = {name: value for name, value in vars(self).items() if name not in OF_SOME_FITS}
        self.__dict__ = kept | fitted

    def _tree_params(self, **overrides: Any) -> TreeParams:
        """Check and return those of the parameters that the engine takes."""
        own = {name: value for name, value in vars(self).items() if name in TREE_PARAMS}
        require("criterion", None, own.get("criterion", "") is not None, "a criterion's name")
        return TreeParams(**(own | overrides))

    def _refuse_outputs(self, y: Any, target: Target) -> None:
        """Require one output, and warn as scikit-learn does if it came as a column."""
        if target.n_outputs > 1:
            raise ValueError(f"{type(self).__name__} takes one output, not y's {target.n_outputs}")
        if len(y.shape if hasattr(y, "shape") else np.asarray(y).shape) == 2:
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, DataConversionWarning, stacklevel=3)

    def _dataset(self, X: Any, params: TreeParams, like: Schema | None = None) -> Dataset:
        return Dataset(
            X,
            categorical_features=self.categorical_features,
            reference=like,
            splitter=params.prepares,
            n_jobs=self.n_jobs,
        )

    def _numbers(self, X: Any) -> Any:
        if "schema_" not in self.__dict__:
            check_is_fitted(self)
        return self.schema_.numbers(X, type(self).__name__)

    def _read(self, X: Any) -> Table:
        return Table(self._numbers(X))

    def _additive(self) -> Additive:
        """Return the fitted model as a sum of trees."""
        raise NotImplementedError

    @derived
    def n_features_in_(self) -> int:
        """The number of columns in training."""
        return self.schema_.n_features

    @derived
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The columns' names, if they had names that were all strings."""
        names = self.schema_.names
        if names is None or not all(isinstance(name, str) for name in names):
            raise AttributeError("X had no column names, or some were not strings")
        return np.array(names, object)

    @derived
    def is_categorical_(self) -> NDArray[np.bool_] | None:
        """Which columns split by subset, or None if none does."""
        return self.schema_.n_levels > 0 if self.schema_.n_levels.any() else None


def class_factors(labels: Labels, class_weight: Any, by_weight: bool = True) -> NDArray[np.float64]:
    """Return the weight of each class of each output, in the order of `labels.slots`.

    "balanced" evens out the weights of the classes, or without `by_weight` their rows.
    """
    if isinstance(class_weight, str) and class_weight == "balanced":
        weights = labels.true_weight() / labels.unit
        weights = np.repeat(weights if by_weight else np.sign(weights), labels.n_outputs)
        totals = np.bincount(labels.slots.ravel(), weights, labels.n_slots)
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
    _balances_weights = False  # scikit-learn's forests do, and its trees do not

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output
        return tags

    def _target(self, y: Any, sample_weight: Any) -> Labels:
        labels = Labels(y, sample_weight)
        class_weight = getattr(self, "class_weight", None)
        if class_weight is None:
            return labels
        return scale_classes(labels, class_factors(labels, class_weight, self._balances_weights))

    @derived
    def n_classes_(self) -> Any:
        """The number of classes, or an array of them for several outputs."""
        return (
            len(self.classes_)
            if self.n_outputs_ == 1
            else np.array([len(c) for c in self.classes_])
        )

    @property
    def _class_lists(self) -> list[NDArray[Any]]:
        """The classes, as a list with an array for each output."""
        return [self.classes_] if self.n_outputs_ == 1 else list(self.classes_)

    def _choose(self, value: NDArray[np.float64]) -> NDArray[np.int64]:
        """Return the class of least expected cost for shares along the last axis."""
        costs = self.__dict__.get("cost_matrix_")
        if costs is None and value.shape[-1] == 2:  # where argmax spends its time on each row
            return (value[..., 1] > value[..., 0]).astype(np.int64)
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

    def _chosen(self, X: Any) -> NDArray[np.int64]:
        """Return the predicted classes by their places, as `[row, output]`, making no labels."""
        check_is_fitted(self)
        numbered, places = copy.copy(self), [np.arange(len(c)) for c in self._class_lists]
        numbered.classes_ = places if self.n_outputs_ > 1 else places[0]
        return numbered.predict(X).reshape(-1, self.n_outputs_)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows that are right in every output."""
        return metrics.accuracy(y, self._chosen(X), self._class_lists, sample_weight)

    def evaluate(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Return a report that prints as a table, or a list of them for several outputs.

        It has `accuracy`, `baseline`, `precision`, `recall`, `f1`, `support` and `confusion`.
        """
        chosen = self._chosen(X)
        reports = metrics.classification_reports(y, chosen, self._class_lists, sample_weight)
        return reports if self.n_outputs_ > 1 else reports[0]


class Regressor(RegressorMixin, Model):
    """A model that predicts its values as they are."""

    def _target(self, y: Any, sample_weight: Any) -> Values:
        return Values(y, sample_weight)

    def _decide(self, value: NDArray[np.float64]) -> NDArray[Any]:
        """Return the predictions for values shaped `[row, output, 1]`."""
        return value[:, 0, 0] if self.n_outputs_ == 1 else value[:, :, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², or its mean over the outputs."""
        return self.evaluate(X, y, sample_weight).r2

    def evaluate(self, X: Any, y: Any, sample_weight: Any = None) -> metrics.RegressionReport:
        """Return a report that prints as a table, with `r2`, `rmse` and `mae`."""
        return metrics.regression_report(y, self.predict(X), sample_weight)
