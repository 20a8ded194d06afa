"""Random forests: one binning, and a thread for each tree."""

import contextlib
import dataclasses
import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.base import MultiOutputMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from fasttree.additive import Additive
from fasttree.data.checks import check_flag, check_whole
from fasttree.data.targets import check_length
from fasttree.engine import (
    Dataset,
    Labels,
    Progress,
    Stop,
    Target,
    Tree,
    TreeParams,
    grow,
    thread_count,
)
from fasttree.estimators.base import Regressor, class_factors, derived, scale_classes
from fasttree.estimators.bootstrap import Bootstrap, plan_bootstrap
from fasttree.estimators.ensemble import Ensemble, EnsembleClassifier
from fasttree.estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor

THREADED_ROWS = 2000  # below which a tree is mostly Python, and threads would only take turns

_threads_in_use = threading.Lock()


@contextlib.contextmanager
def _spare_threads(n_jobs: int | None) -> Iterator[int]:
    """Lend threads to one forest at a time, so that forests in threads do not multiply them."""
    with contextlib.ExitStack() as stack:
        if lent := _threads_in_use.acquire(blocking=False):
            stack.callback(_threads_in_use.release)
        yield thread_count(n_jobs) if lent else 1


class Forest(MultiOutputMixin, Ensemble):
    """The mean of trees grown on bootstrap samples."""

    _member: ClassVar[Any]
    _bootstrap: Bootstrap
    estimators_: list[Any]

    def _sample(self, target: Target, bootstrap: Bootstrap, seed: int) -> Target:
        """Return a tree's target, in which each row weighs as often as it was drawn."""
        if bootstrap.draws:
            target = target.with_weight(bootstrap.counts(seed))
        if isinstance(target, Labels) and self.class_weight == "balanced_subsample":
            return scale_classes(target, class_factors(target, "balanced"))
        return target

    def _grow_all(
        self, data: Dataset, target: Target, bootstrap: Bootstrap, seeds: list[int]
    ) -> list[Tree]:
        params = self._tree_params(verbose=0)
        min_leaf, min_split = params.least_sizes(data.n_rows)  # shares of all rows, drawn or not
        params = dataclasses.replace(params, min_samples_leaf=min_leaf, min_samples_split=min_split)
        with _spare_threads(self.n_jobs) as threads:
            across = max(min(threads, len(seeds)), 1) if data.n_rows >= THREADED_ROWS else 1

            def grow_one(seed: int) -> Tree:
                own = dataclasses.replace(params, random_state=seed, n_jobs=threads // across)
                sample = self._sample(target, bootstrap, seed)
                return grow(data, sample, own, leaves=False, stop=stop)[0]

            trees, pool, stop = [], ThreadPoolExecutor(across), Stop()
            try:
                with Progress("trees", len(seeds), self.verbose) as bar:
                    for tree in (pool.map if across > 1 else map)(grow_one, seeds):
                        trees.append(tree)
                        bar.update(len(trees))
            finally:
                stop.set()
                pool.shutdown(wait=False, cancel_futures=True)
        return trees

    @derived
    def estimator_(self) -> Any:
        """A tree with the parameters of the members, not fitted."""
        return self._new_member()

    def _new_member(self) -> Any:
        member, own = self._member(), ("class_weight", "verbose")
        vars(member).update({k: v for k, v in vars(self).items() if k in vars(member).keys() - own})
        return member

    def _wrap(self, tree: Tree, target: Target, params: TreeParams, seed: int) -> Any:
        member, per_node = self._new_member(), params.features_per_node(tree.n_features)
        member.random_state = seed
        member._commit(tree.schema, target, tree_=tree, max_features_=per_node)
        return member

    def _out_of_bag(
        self, data: Dataset, target: Any, bootstrap: Bootstrap, members: list[Any]
    ) -> dict[str, Any]:
        """Predict each row by the trees that did not see it, and score that."""
        sums = np.zeros((data.n_rows, *members[0].tree_.value.shape[1:]))
        votes = np.zeros(data.n_rows)
        for member in members:
            unseen = bootstrap.counts(member.random_state) == 0
            values = member.tree_.predict(data, self.n_jobs).reshape(sums.shape)
            sums += values * unseen[:, None, None]
            votes += unseen
        if not votes.all():
            message = "some rows were in every tree's sample, so the out-of-bag score omits them"
            warnings.warn(message, stacklevel=3)
        seen, value = votes > 0, sums / np.where(votes > 0, votes, np.nan)[:, None, None]
        guess: NDArray[Any]
        if isinstance(target, Labels):
            truth, guess = target.slots - target.offsets[:-1], value.argmax(axis=2)
            name, metric, shown = "oob_decision_function_", _all_right, value.transpose(0, 2, 1)
        else:
            name, metric, shown = "oob_prediction_", r2_score, value[:, :, 0]
            truth, guess = target.values, shown
        if target.n_outputs == 1:
            truth, guess, shown = truth[:, 0], guess[:, 0], shown[..., 0]
        scorer = self.oob_score if callable(self.oob_score) else metric
        score = scorer(truth[seen], guess[seen]) if seen.any() else np.nan
        return {name: shown, "oob_score_": score}

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees; with `warm_start`, only those that the forest does not have yet."""
        check_flag("bootstrap", self.bootstrap)
        check_flag("warm_start", self.warm_start)
        check_flag("oob_score", callable(self.oob_score) or self.oob_score)
        old = vars(self).get("estimators_", []) if self.warm_start else []
        check_whole("n_estimators", self.n_estimators, max(len(old), 1))
        params, target = self._tree_params(), self._target(y, sample_weight)
        params.criterion_for(target)
        if not self.bootstrap and (self.max_samples is not None or self.oob_score):
            raise ValueError("max_samples and oob_score need bootstrap=True")
        bootstrap = Bootstrap(target.n_rows)
        if self.bootstrap:
            bootstrap = plan_bootstrap(target, self.max_samples)
        if old and target.n_outputs != self.n_outputs_:
            raise ValueError(f"y must have {self.n_outputs_} outputs to warm start")
        if old and isinstance(target, Labels):
            target = target.as_classes(self._class_lists)
        data = self._dataset(X, params, self.schema_ if old else None)
        check_length("y", target.n_rows, data.n_rows)
        rng = np.random.default_rng(params.seed())
        seeds = rng.integers(2**31, size=(self.n_estimators,))[len(old) :].tolist()
        trees = self._grow_all(data, target, bootstrap, seeds)
        new = zip(trees, seeds, strict=True)
        members = old + [self._wrap(tree, target, params, seed) for tree, seed in new]
        scores = self._out_of_bag(data, target, bootstrap, members) if self.oob_score else {}
        self._commit(data.schema, target, estimators_=members, _bootstrap=bootstrap, **scores)
        return self

    def __len__(self) -> int:
        return len(self.estimators_)

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    @derived
    def estimators_samples_(self) -> list[NDArray[np.int64]]:
        """The rows that each tree was grown on, with repeats. A model file does not keep them."""
        counts = (self._bootstrap.counts(member.random_state) for member in self.estimators_)
        return [np.repeat(np.arange(len(own)), own) for own in counts]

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
        total = sum(tree.compute_feature_importances() for tree in self._additive().groups[0])
        return np.divide(total, np.sum(total) or 1)


def _all_right(truth: NDArray[Any], guess: NDArray[Any]) -> float:
    return float((truth == guess).reshape(len(truth), -1).all(axis=1).mean())


class RandomForestClassifier(EnsembleClassifier, Forest):
    """A random forest of classification trees, with scikit-learn's parameters."""

    _member = DecisionTreeClassifier
    _balances_weights = True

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
