"""The parameters of one tree: checked when given, and resolved against the data when it grows."""

import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.checks import (
    check_flag,
    check_n_jobs,
    check_option,
    check_real,
    check_whole,
    is_whole,
    require,
)
from fasttree.data.schema import Schema
from fasttree.data.targets import Gradients, Labels, Target, Values
from fasttree.kernels.criteria import CRITERIA
from fasttree.kernels.runtime import span
from fasttree.kernels.state import Rules

UNLIMITED = 2**62
SYNONYMS = frozendict(friedman_mse="squared_error")  # which scikit-learn still takes


def _is_size(value: Any, least: int) -> bool:
    if is_whole(value):
        return bool(value >= least)
    return isinstance(value, Real) and not isinstance(value, bool) and 0 < float(value) <= 1


@dataclass(frozen=True, kw_only=True)
class TreeParams:
    """How to grow a tree, in the single trees' names and defaults. docs/api.md describes each.

    `criterion` None is Gini for labels, and squared error for values and gradients.
    `min_weight_leaf` is the least total weight or Hessian of a leaf.
    """

    criterion: str | None = None
    splitter: str = "best"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = None
    random_state: Any = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: Any = None
    interaction_cst: Any = None
    multiway: bool = False
    l2_regularization: float = 0.0
    min_weight_leaf: float = 0.0
    n_jobs: int | None = None
    verbose: int = 0

    def __post_init__(self) -> None:
        check_option("criterion", self.criterion, (*CRITERIA, *SYNONYMS, None))
        check_option("splitter", self.splitter, ("best", "binned", "random"))
        check_whole("max_depth", self.max_depth, 1, optional=True)
        check_whole("max_leaf_nodes", self.max_leaf_nodes, 2, optional=True)
        for name, least in (("min_samples_split", 2), ("min_samples_leaf", 1)):
            size = getattr(self, name)
            valid = _is_size(size, least) and (is_whole(size) or size < least)
            require(name, size, valid, f"an integer of at least {least}, or a share of the rows")
        size = self.max_features
        valid = (
            size in ("sqrt", "log2") if isinstance(size, str) else size is None or _is_size(size, 1)
        )
        require("max_features", size, valid, "a count, a share, 'sqrt', 'log2' or None")
        check_real("min_weight_fraction_leaf", self.min_weight_fraction_leaf, 0, 0.5)
        check_real("min_weight_leaf", self.min_weight_leaf)
        check_real("min_impurity_decrease", self.min_impurity_decrease)
        check_real("ccp_alpha", self.ccp_alpha)
        check_real("l2_regularization", self.l2_regularization, 0, 1e100)
        check_flag("multiway", self.multiway)
        require(
            "verbose",
            self.verbose,
            isinstance(self.verbose, int | np.integer | np.bool_) and self.verbose >= 0,
            "a boolean or a count",
        )
        check_n_jobs(self.n_jobs)
        seed = self.random_state
        seeds = seed is None or isinstance(seed, np.random.RandomState | np.random.Generator)
        require(
            "random_state",
            seed,
            seeds or (is_whole(seed) and seed >= 0),
            "a seed, a generator or None",
        )

    def criterion_for(self, target: Target) -> str:
        """Return the criterion's name, if it and the other parameters suit the target."""
        classes = isinstance(target, Labels)
        name = self.criterion or ("gini" if classes else "squared_error")
        name = SYNONYMS.get(name, name)
        options = [key for key, row in CRITERIA.items() if (row.impurity is not None) == classes]
        check_option(
            "criterion", name, ["squared_error"] if isinstance(target, Gradients) else options
        )
        if target.n_outputs > 1 and not CRITERIA[name].multi_output:
            raise ValueError(f"criterion {name!r} takes one output, and y has {target.n_outputs}")
        if self.multiway and (CRITERIA[name].branches is None or self.l2_regularization):
            raise ValueError(f"multiway splits have no score under {name!r} or l2_regularization")
        if self.l2_regularization and name != "squared_error":
            raise ValueError("l2_regularization needs the squared_error criterion")
        if name == "poisson" and isinstance(target, Values):
            if target.least < 0:
                raise ValueError(
                    "Some value(s) of y are negative, which Poisson regression does not allow"
                )
            if not target.values.any():
                raise ValueError("Sum of y is not positive, which Poisson regression needs")
        return name

    @property
    def prepares(self) -> str:
        """The splitter to make a `Dataset` for. Absolute error needs no bins either."""
        return "random" if self.criterion == "absolute_error" else self.splitter

    def features_per_node(self, n_features: int) -> int:
        """Resolve `max_features`."""
        size = self.max_features
        if size is None:
            return n_features
        if isinstance(size, str):
            return max(1, int(math.sqrt(n_features) if size == "sqrt" else math.log2(n_features)))
        return int(size) if is_whole(size) else max(1, int(size * n_features))

    def least_sizes(self, n_rows: int) -> tuple[int, int]:
        """Resolve `min_samples_leaf` and `min_samples_split`."""
        leaf, split = (
            min(int(size), UNLIMITED // 4) if is_whole(size) else math.ceil(size * n_rows)
            for size in (self.min_samples_leaf, self.min_samples_split)
        )
        return leaf, max(split, 2 * leaf)

    def seed(self) -> int:
        """Draw the seed of one tree. Without a `random_state`, NumPy's global one gives it."""
        source: Any = np.random if self.random_state is None else self.random_state
        return int(source) % UNLIMITED if is_whole(source) else int(source.random() * 2**53)

    def directions(self, schema: Schema, target: Target | None = None) -> NDArray[np.int64] | None:
        """Resolve `monotonic_cst`, given as a list or by column name."""
        given = self.monotonic_cst
        if given is None:
            return None
        if isinstance(given, Mapping):
            by_place = dict(zip(schema.locate(given, "monotonic_cst"), given.values(), strict=True))
            given = [by_place.get(j, 0) for j in range(schema.n_features)]
        directions = np.asarray(given)
        valid = directions.shape == (schema.n_features,) and bool(
            np.isin(directions, (-1, 0, 1)).all()
        )
        require(
            "monotonic_cst",
            given,
            valid,
            f"-1, 0 or 1 for each of the {schema.n_features} features",
        )
        if (target and target.n_outputs > 1) or (
            isinstance(target, Labels) and len(target.classes[0]) > 2
        ):
            raise ValueError(
                "monotonic_cst is not supported with multiple outputs or multiclass targets"
            )
        for feature in np.flatnonzero(directions * schema.n_levels).tolist():
            raise ValueError(
                f"monotonic_cst cannot order the categories of {schema.name(feature)!r}"
            )
        return directions.astype(np.int64) if directions.any() else None

    def _interactions(self, schema: Schema) -> NDArray[np.uint8]:
        """Return `[group, feature]`. The columns that no group names form one more."""
        given, width = self.interaction_cst, schema.n_features
        if isinstance(given, str):
            check_option("interaction_cst", given, ("pairwise", "no_interactions"))
            given = itertools.combinations(range(width), 2 if given == "pairwise" else 1)
        groups: list[Any] = list(given) if isinstance(given, Iterable) else [None]
        valid = all(isinstance(group, Iterable) and not isinstance(group, str) for group in groups)
        require("interaction_cst", self.interaction_cst, valid, "a list of groups of columns")
        members = np.zeros((len(groups) + 1, width), np.uint8)
        for row, group in zip(members, groups, strict=False):
            row[schema.locate(group, "interaction_cst")] = 1
        members[-1] = ~members.any(axis=0)
        return members

    def rules(
        self, schema: Schema, target: Target, n_rows: int, weight: float, n_features: int
    ) -> Rules:
        """Resolve the parameters for so many rows of such a total weight, in the target's units."""
        min_leaf, min_split = self.least_sizes(n_rows)
        rules = Rules(
            max_depth=min(self.max_depth or UNLIMITED, UNLIMITED),
            min_split=min_split,
            min_leaf=min_leaf,
            min_weight=max(
                self.min_weight_fraction_leaf * weight, self.min_weight_leaf / target.unit
            ),
            min_decrease=self.min_impurity_decrease * weight * target.n_outputs,
            max_leaves=min(self.max_leaf_nodes or 0, UNLIMITED),
            max_features=min(self.features_per_node(n_features), n_features),
            ridge=self.l2_regularization / target.unit,
            exact=self.splitter != "binned",
            random=self.splitter == "random",
        )
        if (directions := self.directions(schema, target)) is not None:
            rules.directions = span(directions)
        if self.interaction_cst is not None:
            rules.interactions = span(self._interactions(schema))
        return rules
