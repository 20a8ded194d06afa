"""A fitted tree: read-only parallel arrays, checked when it is made."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
lazy import scipy.sparse

from fasttree.data.dataset import Dataset
from fasttree.data.schema import Schema
from fasttree.data.table import Table
from fasttree.data.targets import finite_floats
from fasttree.kernels.nodes import add_upward, count_depths, inherit_downward, trace_paths
from fasttree.kernels.runtime import span
from fasttree.kernels.skeleton import PROBLEMS, Skeleton, check_nodes
from fasttree.serving import ServedTree, find_leaves, sum_leaves

LEAF, UNDEFINED = -1, -2
NODE_ARRAYS: frozendict[str, type[np.generic]] = frozendict(
    children_left=np.int64,
    children_right=np.int64,
    feature=np.int64,
    threshold=np.float64,
    low=np.float64,
    high=np.float64,
    missing_go_to_left=np.uint8,
    joint=np.uint8,
    value=np.float64,
    impurity=np.float64,
    n_node_samples=np.int64,
    weighted_n_node_samples=np.float64,
)
ARRAYS = NODE_ARRAYS | frozendict(
    level_offsets=np.int64, levels=np.int32, level_goes_right=np.uint8, n_classes=np.int64
)
STATISTICS = "value", "impurity", "n_node_samples", "weighted_n_node_samples", "n_classes"
STRUCTURE = tuple(name for name in ARRAYS if name not in STATISTICS)


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    """A binary tree in scikit-learn's arrays, and a few more. A child comes after its parent.

    Rows with `x <= threshold` go left; `low` and `high` are the training values on either side.
    A category split lists the levels that it saw at `level_offsets[node]:level_offsets[node + 1]`
    of `levels` and `level_goes_right`, and all others go where missing values go. A multiway split
    is several binary nodes, of which all but the first are a `joint`. `value` is
    `[node, output, class]`.
    """

    schema: Schema
    children_left: NDArray[np.int64]
    children_right: NDArray[np.int64]
    feature: NDArray[np.int64]
    threshold: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]
    missing_go_to_left: NDArray[np.uint8]
    joint: NDArray[np.uint8]
    level_offsets: NDArray[np.int64]
    levels: NDArray[np.int32]
    level_goes_right: NDArray[np.uint8]
    value: NDArray[np.float64]
    impurity: NDArray[np.float64]
    n_node_samples: NDArray[np.int64]
    weighted_n_node_samples: NDArray[np.float64]
    n_classes: NDArray[np.int64]

    def __post_init__(self) -> None:
        self._freeze({name: getattr(self, name) for name in ARRAYS})
        if problem := next(self._problems(), None):
            raise ValueError(f"not a valid tree: {problem}")

    def _freeze(self, arrays: Mapping[str, Any]) -> None:
        for name, given in arrays.items():
            array = self.__dict__[name] = np.ascontiguousarray(given, ARRAYS[name]).view()
            array.setflags(write=False)
        if not math.isfinite(self.value.sum()) and not np.isfinite(self.value).all():
            raise ValueError("not a valid tree: a value is not finite")

    @classmethod
    def unchecked(cls, schema: Schema, arrays: Mapping[str, Any]) -> Self:
        """Return a tree of arrays that the engine has made, without checking their structure."""
        tree = object.__new__(cls)
        tree.__dict__["schema"] = schema
        tree._freeze(arrays)
        return tree

    def _problems(self) -> Iterator[str]:
        """Yield what would lead a kernel astray. Each check relies on those before it."""
        n = self.children_left.size
        shapes = dict.fromkeys(NODE_ARRAYS, (n,)) | {
            "value": (n, self.n_classes.size, int(self.n_classes.max(initial=1))),
            "n_classes": (max(self.n_classes.size, 1),),
            "level_offsets": (n + 1,),
            "levels": (self.levels.size,),
            "level_goes_right": (self.levels.size,),
        }
        yield from (
            f"{name} has the wrong shape"
            for name, shape in shapes.items()
            if getattr(self, name).shape != shape
        )
        if n == 0 or self.n_classes.min() < 1:
            yield "it has no nodes or no classes"
        if problem := check_nodes(self._skeleton()):
            yield PROBLEMS[problem]

    def _skeleton(self) -> Skeleton:
        return Skeleton(
            left=span(self.children_left),
            right=span(self.children_right),
            feature=span(self.feature),
            threshold=span(self.threshold),
            missing_left=span(self.missing_go_to_left),
            joint=span(self.joint),
            level_offsets=span(self.level_offsets),
            levels=span(self.levels),
            level_goes_right=span(self.level_goes_right),
            counts=span(self.n_node_samples),
            weights=span(self.weighted_n_node_samples),
            n_levels=span(self.schema.n_levels),
            reached=span(np.zeros(self.node_count, np.uint8)),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Tree, tuple(getattr(self, field.name) for field in dataclasses.fields(self))

    def __repr__(self) -> str:
        return f"Tree({self.n_leaves:,} leaves, depth {self.max_depth:,})"

    @property
    def node_count(self) -> int:
        """The number of nodes."""
        return len(self.children_left)

    capacity = node_count

    @property
    def n_leaves(self) -> int:
        """The number of leaves."""
        return (self.node_count + 1) // 2

    @property
    def n_features(self) -> int:
        """The number of columns."""
        return self.schema.n_features

    @property
    def n_outputs(self) -> int:
        """The number of outputs."""
        return len(self.n_classes)

    @property
    def max_n_classes(self) -> int:
        """The most classes of any output; 1 for regression."""
        return int(self.value.shape[2])

    @property
    def split_kind(self) -> NDArray[np.int8]:
        """-1 for a leaf, 0 for a threshold and 1 for a subset of levels."""
        by_level = np.diff(self.level_offsets) > 0
        return np.where(self.children_left < 0, -1, by_level).astype(np.int8)

    @cached_property
    def depths(self) -> NDArray[np.int64]:
        """Each node's depth, from 0. A joint is as deep as the split that it continues."""
        return self.count_steps(self.joint)

    @cached_property
    def max_depth(self) -> int:
        """The depth of the deepest leaf."""
        return int(self.depths.max())

    @cached_property
    def splits(self) -> NDArray[np.int64]:
        """The numbers of the nodes that are not leaves."""
        return np.flatnonzero(self.children_left >= 0)

    @cached_property
    def parents(self) -> NDArray[np.int64]:
        """Each node's parent, and -1 for the root."""
        parents = np.full(self.node_count, -1)
        parents[self.children_left[self.splits]] = parents[self.children_right[self.splits]] = (
            self.splits
        )
        return parents

    @cached_property
    def served(self) -> ServedTree:
        """The compact form that prediction walks."""
        return ServedTree(self._skeleton(), self.value)

    def count_steps(self, free: NDArray[np.uint8]) -> NDArray[np.int64]:
        """Return each node's distance from the root, in steps to nodes that are not `free`."""
        steps = np.zeros(self.node_count, np.int64)
        count_depths(span(self.children_left), span(self.children_right), span(free), span(steps))
        return steps

    def nearest(self, marked: NDArray[np.bool_]) -> NDArray[np.int64]:
        """Return for each node the nearest marked one among it and its ancestors, or the root."""
        source = np.zeros(self.node_count, np.int64)
        left, right = span(self.children_left), span(self.children_right)
        inherit_downward(left, right, span(marked.view(np.uint8)), span(source))
        return source

    def sum_upward(self, of_leaves: NDArray[Any]) -> NDArray[np.float64]:
        """Return for each node the sum of an array's rows over the leaves below it."""
        sums = np.array(of_leaves, np.float64, order="C")
        add_upward(span(self.children_left), span(self.children_right), span(sums), sums[0].size)
        return sums

    def read(self, X: Any) -> Table:
        """Return raw data or a `Dataset` as this tree's columns."""
        if isinstance(X, Table):
            return X
        if not isinstance(X, Dataset):
            return self.schema.encode(X)
        if not self.schema.reads_like(X.schema):
            raise ValueError("this Dataset has other columns or levels: make it with reference=")
        return X.table

    def apply(self, X: Any, n_jobs: int | None = None) -> NDArray[np.int64]:
        """Return each row's leaf, for raw data or a `Dataset`."""
        return find_leaves(self.served, self.read(X), n_jobs)

    def predict(self, X: Any, n_jobs: int | None = None) -> NDArray[np.float64]:
        """Return each row's leaf value, without the axes of one output or one class."""
        return predict_many([self], X, n_jobs)

    def decision_path(self, X: Any, n_jobs: int | None = None) -> Any:
        """Return a sparse matrix that marks the nodes on each row's path, without joints."""
        leaves = self.apply(X, n_jobs)
        starts = np.concatenate([[0], np.cumsum(self.depths[leaves] + 1)])
        nodes = np.empty(starts[-1], np.int64)
        trace_paths(
            span(self.nearest(self.joint == 0)[self.parents]),
            span(leaves),
            span(starts),
            span(nodes),
        )
        return scipy.sparse.csr_matrix(
            (np.ones_like(nodes), nodes, starts), (len(leaves), self.node_count)
        )

    def with_values(self, values: Any) -> Self:
        """Return the same tree with other values: one for each node, or an array like `value`."""
        if np.ndim(values) == 0 or len(values) != self.node_count:
            raise ValueError(f"values must have one item for each of the {self.node_count} nodes")
        value = finite_floats(np.reshape(values, (self.node_count, -1)), "values")[0].copy()
        arrays = {name: getattr(self, name) for name in ARRAYS}
        if value.size == self.value.size:
            return self.unchecked(self.schema, arrays | {"value": value.reshape(self.value.shape)})
        outputs = {"value": value[:, :, None], "n_classes": np.ones(value.shape[1], np.int64)}
        return self.unchecked(self.schema, arrays | outputs)

    def save(self, path: Any) -> None:
        """Write the tree to a file for `fasttree.load`."""
        from fasttree.export.modelfile.trees import save

        save(path, self)

    def compute_node_depths(self) -> NDArray[np.int64]:
        """Return each node's depth, from 1 at the root as in scikit-learn."""
        return self.depths + 1

    def compute_feature_importances(self, normalize: bool = True) -> NDArray[np.float64]:
        """Return each feature's share of the fall in impurity, or that fall per unit of weight."""
        weights, splits = self.weighted_n_node_samples, self.splits
        risk = self.impurity * (weights / (weights[0] or 1))
        falls = risk[splits] - risk[self.children_left[splits]] - risk[self.children_right[splits]]
        totals = np.bincount(self.feature[splits], np.maximum(falls, 0), self.n_features).astype(
            float
        )
        return totals / totals.sum() if normalize and totals.any() else totals


def predict_many(trees: Sequence[Tree], X: Any, n_jobs: int | None = None) -> NDArray[np.float64]:
    """Return the sum of the trees' predictions, in one pass over raw data or a `Dataset`."""
    trees = list(trees)
    if not trees or not all(isinstance(tree, Tree) for tree in trees):
        raise ValueError("trees must be one or more fasttree.Tree")
    first, shape = trees[0], trees[0].value.shape[1:]
    if not all(
        tree.value.shape[1:] == shape and first.schema.reads_like(tree.schema) for tree in trees
    ):
        raise ValueError("trees must share their columns, levels and shape of value")
    sums = sum_leaves([tree.served for tree in trees], first.read(X), n_jobs)
    return sums.reshape(len(sums), *(size for size in shape if size > 1))
