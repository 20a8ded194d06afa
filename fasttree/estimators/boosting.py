"""Gradient boosting: one binning, and a Newton step for each tree."""

import dataclasses
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from fasttree.additive import Additive, Link, apply_link
from fasttree.data.checks import (
    check_flag,
    check_option,
    check_real,
    check_share,
    check_whole,
    require,
)
from fasttree.data.targets import check_length
from fasttree.engine import Dataset, Labels, Progress, Target, Tree, TreeParams, add_steps, grow
from fasttree.estimators import losses
from fasttree.estimators.base import Regressor
from fasttree.estimators.ensemble import Ensemble, EnsembleClassifier

PATIENCE = 10  # rounds without progress, if early stopping is on and does not say
# A leaf needs this much curvature, in rows of Hessian 1, or its Newton step could be any size.
LEAST_CURVATURE = 1e-3


class Booster(Ensemble):
    """A sum of small trees. `trees_[round][k]` adds to raw score k, from `baseline_[k]` on."""

    trees_: list[list[Tree]]
    baseline_: NDArray[np.float64]
    link_: Link

    def _check(self) -> int | None:
        """Check the booster's own parameters, and return its patience if it stops early."""
        check_whole("n_estimators", self.n_estimators, 1)
        check_real("learning_rate", self.learning_rate, 0, 1e6)
        check_share("subsample", self.subsample)
        check_flag("early_stopping", self.early_stopping)
        check_whole("n_iter_no_change", self.n_iter_no_change, 1, optional=True)
        check_share("validation_fraction", self.validation_fraction)
        check_real("tol", self.tol)
        return self.n_iter_no_change or (PATIENCE if self.early_stopping else None)

    def _hold_out(self, target: Target, rng: np.random.Generator) -> NDArray[np.int64]:
        """Return random rows for validation, with the same share of each class."""
        rows = rng.permutation(np.flatnonzero(target.true_weight()))
        if isinstance(target, Labels):
            rows = rows[np.argsort(target.slots[rows, 0], kind="stable")]
        held = rows[np.diff(np.floor(np.arange(len(rows) + 1) * self.validation_fraction)) > 0]
        valid = 0 < len(held) < len(rows)
        require(
            "validation_fraction", self.validation_fraction, valid, "such that both parts have rows"
        )
        return np.sort(held)

    def _step(
        self, data: Dataset, loss: losses.Loss, raw: NDArray[Any], params: TreeParams, rows: Any
    ) -> list[Tree]:
        """Grow one round's trees, and add them to the raw scores, which are `[score, row]`."""
        trees = []
        for scores, gradients in zip(raw, loss.gradients(raw, self.n_jobs), strict=True):
            tree, leaves = grow(data, gradients, params, rows)
            steps = self.learning_rate * loss.steps(tree, leaves, scores, rows)
            add_steps(scores, steps, leaves, self.n_jobs)
            trees.append(tree.with_values(steps))
        return trees

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Boost for `n_estimators` rounds, or keep the best round if it stops early."""
        patience, params, target = (
            self._check(),
            self._tree_params(),
            self._target(y, sample_weight),
        )
        self._refuse_outputs(y, target)
        data = self._dataset(X, params)
        check_length("y", target.n_rows, data.n_rows)
        params.directions(data.schema, target)
        rng = np.random.default_rng(params.seed())
        loss, counted = self._loss(target), target.true_weight() > 0
        lightest = LEAST_CURVATURE * loss.curvature_unit
        params = dataclasses.replace(params, random_state=rng, verbose=0, min_weight_leaf=lightest)
        if patience:
            held = self._hold_out(target, rng)
            counted[held] = False
        rows = None if counted.all() else np.flatnonzero(counted)
        baseline = loss.baseline(counted)
        raw = np.repeat(baseline[:, None], data.n_rows, axis=1)
        trees: list[list[Tree]] = []
        history, best = [], 0
        with Progress("rounds", self.n_estimators, self.verbose) as bar:
            while len(trees) < self.n_estimators and not (
                patience and len(trees) - best > patience
            ):
                if self.subsample < 1:
                    rows = np.flatnonzero(counted & (rng.random(data.n_rows) < self.subsample))
                    rows = rows if len(rows) else np.flatnonzero(counted)
                trees.append(self._step(data, loss, raw, params, rows))
                if patience:
                    history.append(loss.mean(raw[:, held], held))
                    best = len(history) - 1 if history[-1] < history[best] - self.tol else best
                bar.update(len(trees))
        self._commit(
            data.schema,
            target,
            trees_=trees[: best + 1] if patience else trees,
            baseline_=baseline,
            link_=loss.link,
            validation_loss_=np.array(history),
        )
        return self

    def _additive(self) -> Additive:
        check_is_fitted(self)
        return Additive(list(zip(*self.trees_, strict=True)), 1.0, self.baseline_, self.link_)

    def _raw(self, X: Any) -> NDArray[np.float64]:
        table = self._read(X)
        return self._additive().raw(table, self.n_jobs)

    def _as_values(self, raw: NDArray[np.float64]) -> NDArray[np.float64]:
        return apply_link(self.link_, raw)[:, None, :]

    def _values(self, X: Any) -> NDArray[np.float64]:
        return self._as_values(self._raw(X))

    def _staged_raw(self, X: Any) -> Iterator[NDArray[np.float64]]:
        table, sums = self._read(X), np.zeros(1)
        for trees in self.trees_:
            sums = sums + np.column_stack([tree.predict(table, self.n_jobs) for tree in trees])
            yield sums + self.baseline_

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """Yield the predictions after each round."""
        return (self._decide(self._as_values(raw)) for raw in self._staged_raw(X))

    @property
    def n_estimators_(self) -> int:
        """The number of rounds that were kept."""
        check_is_fitted(self)
        return len(self.trees_)

    n_iter_ = n_estimators_

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the gain of all splits."""
        trees = [tree for group in self._additive().groups for tree in group]
        gains = [
            tree.compute_feature_importances(False) * tree.weighted_n_node_samples[0]
            for tree in trees
        ]
        total = np.sum(gains, axis=0)
        return total / (total.sum() or 1)


class GradientBoostingClassifier(EnsembleClassifier, Booster):
    """Gradient boosting with the logistic loss for two classes, and softmax for more."""

    def __init__(
        self,
        *,
        loss: str = "log_loss",
        class_weight: Any = None,
        n_estimators: int = 100,
        learning_rate: float = 0.1,
        max_depth: int | None = 6,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: float = 20,
        l2_regularization: float = 0.0,
        subsample: float = 1.0,
        max_features: float | str | None = None,
        splitter: str = "binned",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        categorical_features: Any = "from_dtype",
        early_stopping: bool = False,
        n_iter_no_change: int | None = None,
        validation_fraction: float = 0.1,
        tol: float = 1e-7,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def _loss(self, target: Labels) -> losses.Loss:
        check_option("loss", self.loss, ["log_loss"])
        return (losses.Logistic if len(target.classes[0]) == 2 else losses.Softmax)(target)

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Return the raw scores: the second class's log-odds, or one column for each class."""
        raw = self._raw(X)
        return raw[:, 0] if self.link_ == "logistic" else raw

    def staged_decision_function(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """Yield the raw scores after each round."""
        return (raw[:, 0] if self.link_ == "logistic" else raw for raw in self._staged_raw(X))

    def staged_predict_proba(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """Yield the class probabilities after each round."""
        return (apply_link(self.link_, raw) for raw in self._staged_raw(X))


class GradientBoostingRegressor(Regressor, Booster):
    """Gradient boosting with the squared, absolute, quantile or Poisson loss."""

    def __init__(
        self,
        *,
        loss: str = "squared_error",
        quantile: float = 0.5,
        n_estimators: int = 100,
        learning_rate: float = 0.1,
        max_depth: int | None = 6,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: float = 20,
        l2_regularization: float = 0.0,
        subsample: float = 1.0,
        max_features: float | str | None = None,
        splitter: str = "binned",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        categorical_features: Any = "from_dtype",
        early_stopping: bool = False,
        n_iter_no_change: int | None = None,
        validation_fraction: float = 0.1,
        tol: float = 1e-7,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def _loss(self, target: Target) -> losses.Loss:
        check_option("loss", self.loss, ["squared_error", "absolute_error", "quantile", "poisson"])
        check_real("quantile", self.quantile, 1e-9, 1 - 1e-9)
        if self.loss in ("absolute_error", "quantile"):
            level = self.quantile if self.loss == "quantile" else 0.5
            return losses.Quantile(target, level, self._tree_params())
        return (losses.Poisson if self.loss == "poisson" else losses.Loss)(target)
