"""Random forests: one binning, and a thread for each tree."""

import dataclasses
import warnings
from concurrent.futures import ThreadPoolExecutor
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.base import MultiOutputMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from fasttree.additive import Additive
from fasttree.data.checks import check_flag, check_whole, is_whole, require
from fasttree.engine import Dataset, Labels, Progress, Target, Tree, TreeParams, grow, thread_count
from fasttree.estimators.base import Regressor, class_factors, scale_classes
from fasttree.estimators.ensemble import Ensemble, EnsembleClassifier
from fasttree.estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor

THREADED_ROWS = 2000  # below which a tree is mostly Python, and threads would only take turns


class Forest(MultiOutputMixin, Ensemble):
    """The mean of trees grown on bootstrap samples."""

    _member: ClassVar[Any]
    estimators_: list[Any]

    def _draws(self, target: Target) -> int:
        """Resolve `max_samples`."""
        size = self.max_samples
        valid = size is None or (isinstance(size, Real) and 0 < float(size) < 2**31)
        require("max_samples", size, valid, "None, a count, or a share of the rows")
        if not self.bootstrap and (size is not None or self.oob_score):
            raise ValueError("max_samples and oob_score need bootstrap=True")
        if size is None:
            return target.n_rows
        return int(size) if is_whole(size) else max(int(size * target.n_rows), 1)

    def _sample(self, target: Target, seed: int) -> Target:
        """Return a tree's target: each row weighs as often as it was drawn, in proportion to its weight."""
        if self.bootstrap:
            rng, n, draws = np.random.default_rng(seed), target.n_rows, self._draws(target)
            if target.weight is None and target.counted is None:
                counts = np.bincount(rng.integers(n, size=draws), minlength=n)
            else:
                shares = np.cumsum(target.true_weight() / target.unit)
                points = np.sort(rng.random(draws)) * shares[-1]
                counts = np.diff(np.searchsorted(points, shares), prepend=0)
            target = target.with_weight(counts)
        if isinstance(target, Labels) and self.class_weight == "balanced_subsample":
            return scale_classes(target, class_factors(target, "balanced"))
        return target

    def _grow_all(
        self, data: Dataset, target: Target, params: TreeParams, seeds: list[int]
    ) -> list[Tree]:
        threads = thread_count(self.n_jobs)
        across = min(threads, len(seeds)) if data.n_rows >= THREADED_ROWS else 1

        def grow_one(seed: int) -> Tree:
            own = dataclasses.replace(
                params, random_state=seed, n_jobs=threads // across, verbose=0
            )
            return grow(data, self._sample(target, seed), own, leaves=False)[0]

        trees, pool = [], ThreadPoolExecutor(max(across, 1))
        try:
            with Progress("trees", len(seeds), self.verbose) as bar:
                for tree in (pool.map if across > 1 else map)(grow_one, seeds):
                    trees.append(tree)
                    bar.update(len(trees))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return trees

    def _wrap(self, tree: Tree, target: Target, params: TreeParams, seed: int) -> Any:
        member = self._member()
        shared = {k: v for k, v in vars(self).items() if k in vars(member) and k != "class_weight"}
        vars(member).update(shared, random_state=seed)
        member._commit(
            tree.schema, target, tree_=tree, max_features_=params.features_per_node(tree.n_features)
        )
        return member

    def _out_of_bag(self, data: Dataset, target: Target, members: list[Any]) -> dict[str, Any]:
        """Predict each row by the trees that did not see it, and score that."""
        sums, votes = (
            np.zeros((data.n_rows, *members[0].tree_.value.shape[1:])),
            np.zeros(data.n_rows),
        )
        for member in members:
            unseen = self._sample(target, member.random_state).true_weight() == 0
            values = member.tree_.predict(data, self.n_jobs).reshape(sums.shape)
            sums += values * unseen[:, None, None]
            votes += unseen
        if not votes.all():
            warnings.warn(
                "some rows were in every tree's sample, so the out-of-bag score omits them",
                stacklevel=3,
            )
        seen, value = votes > 0, sums / np.where(votes > 0, votes, np.nan)[:, None, None]
        if isinstance(target, Labels):
            truth, guess = target.slots - target.offsets[:-1], value.argmax(axis=2)
            name, metric, shown = "oob_decision_function_", _all_right, value.transpose(0, 2, 1)
        else:
            truth, guess = target.values, value[:, :, 0]  # type: ignore[attr-defined]
            name, metric, shown = "oob_prediction_", r2_score, guess
        if target.n_outputs == 1:
            truth, guess, shown = truth[:, 0], guess[:, 0], shown[..., 0]
        score = self.oob_score if callable(self.oob_score) else metric
        return {
            name: shown,
            "oob_score_": score(truth[seen], guess[seen]) if seen.any() else np.nan,
        }

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees; with `warm_start`, only those that the forest does not have yet."""
        check_whole("n_estimators", self.n_estimators, 1)
        for name in (
            "bootstrap",
            "warm_start",
            *(() if callable(self.oob_score) else ["oob_score"]),
        ):
            check_flag(name, getattr(self, name))
        params, target = self._tree_params(), self._target(y, sample_weight)
        params.criterion_for(target)
        self._draws(target)
        old = vars(self).get("estimators_", []) if self.warm_start else []
        require(
            "n_estimators",
            self.n_estimators,
            self.n_estimators >= len(old),
            f"at least {len(old)} to warm start",
        )
        if old and isinstance(target, Labels):
            target = target.as_classes(self._class_lists)
        data = self._dataset(X, params, self.schema_ if old else None)
        seeds = np.random.default_rng(params.seed()).integers(2**31, size=self.n_estimators)
        new = seeds[len(old) :].tolist()
        trees = self._grow_all(data, target, params, new)
        members = old + [
            self._wrap(tree, target, params, seed) for tree, seed in zip(trees, new, strict=True)
        ]
        scores = self._out_of_bag(data, target, members) if self.oob_score else {}
        self._commit(data.schema, target, estimators_=members, **scores)
        return self

    def _additive(self) -> Additive:
        check_is_fitted(self)
        return Additive([[member.tree_ for member in self.estimators_]], 1 / len(self.estimators_))

    def _values(self, X: Any) -> NDArray[np.float64]:
        table = self._read(X)
        shape = self.estimators_[0].tree_.value.shape[1:]
        return self._additive().raw(table, self.n_jobs).reshape(table.n_rows, *shape)

    def decision_path(self, X: Any) -> tuple[Any, NDArray[np.int64]]:
        """Return the trees' path matrices side by side, and where each tree's nodes start."""
        table = self._read(X)
        paths = [member.tree_.decision_path(table, self.n_jobs) for member in self.estimators_]
        return scipy.sparse.hstack(paths, "csr"), np.cumsum([0, *(path.shape[1] for path in paths)])

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """The mean of the trees' importances."""
        total = np.sum(
            [tree.compute_feature_importances() for tree in self._additive().groups[0]], axis=0
        )
        return total / (total.sum() or 1)


def _all_right(truth: NDArray[Any], guess: NDArray[Any]) -> float:
    return float((truth == guess).reshape(len(truth), -1).all(axis=1).mean())


class RandomForestClassifier(EnsembleClassifier, Forest):
    """A random forest of classification trees, with scikit-learn's parameters."""

    _member = DecisionTreeClassifier

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        splitter: str = "binned",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        categorical_features: Any = "from_dtype",
    ) -> None:
        self._keep(locals())

    def _target(self, y: Any, sample_weight: Any) -> Labels:
        by_tree = isinstance(self.class_weight, str) and self.class_weight == "balanced_subsample"
        return Labels(y, sample_weight) if by_tree else super()._target(y, sample_weight)


class RandomForestRegressor(Regressor, Forest):
    """A random forest of regression trees, with scikit-learn's parameters."""

    _member = DecisionTreeRegressor

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        splitter: str = "binned",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        categorical_features: Any = "from_dtype",
    ) -> None:
        self._keep(locals())
