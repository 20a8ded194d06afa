"""Pruning, from a tree's arrays to a smaller tree's. A multiway split stays or goes as one."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.data.checks import check_option, check_real
from fasttree.kernels import pruning as kernels
from fasttree.kernels.criteria import CRITERIA
from fasttree.kernels.runtime import span
from fasttree.tree import LEAF, NODE_ARRAYS, UNDEFINED, Tree

TIE = 1e-12  # a gain this small, relative to the node's risk, is rounding
SHARE_ROUNDING = 1e-14  # what `1 - share` may be off by, however pure the node
AS_LEAF = frozendict(
    children_left=LEAF,
    children_right=LEAF,
    feature=UNDEFINED,
    threshold=UNDEFINED,
    low=UNDEFINED,
    high=UNDEFINED,
    missing_go_to_left=0,
)


class Pruned(NamedTuple):
    """A pruned tree. `nodes[old]` is an old node's new number, or that of the leaf in its place."""

    tree: Tree
    nodes: NDArray[np.int64]


class Path(NamedTuple):
    """The whole tree, and then the tree after each weakest link is cut."""

    alphas: NDArray[np.float64]
    risks: NDArray[np.float64]
    n_leaves: NDArray[np.int64]


def collapse(tree: Tree, cut: NDArray[np.bool_]) -> Pruned:
    """Make leaves of the marked nodes, none of them a joint, and number the rest in preorder."""
    numbers, kept = np.empty((2, tree.node_count), np.int64)
    links = span(tree.children_left), span(tree.children_right)
    kept = kept[: kernels.renumber(*links, span(cut.view(np.uint8)), span(numbers), span(kept))]
    arrays: dict[str, Any] = {name: getattr(tree, name).take(kept, axis=0) for name in NODE_ARRAYS}
    leaves = np.flatnonzero(cut.take(kept) | (arrays["children_left"] < 0))
    for name in ("children_left", "children_right"):
        arrays[name] = numbers.take(arrays[name])
    for name, blank in AS_LEAF.items():
        arrays[name][leaves] = blank
    offsets, listed = np.zeros(len(kept) + 1, np.int64), np.empty(0, np.int64)
    if tree.levels.size:
        starts = tree.level_offsets[kept]
        sizes = tree.level_offsets[kept + 1] - starts
        sizes[leaves] = 0
        np.cumsum(sizes, out=offsets[1:])
        listed = np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])
    pruned = Tree(
        tree.schema,
        **arrays,
        level_offsets=offsets,
        levels=tree.levels[listed],
        level_goes_right=tree.level_goes_right[listed],
        n_classes=tree.n_classes.copy(),
    )
    return Pruned(pruned, numbers)


def gains_of(tree: Tree, risks: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return each split's risk less its children's. What it returns for a leaf means nothing."""
    with np.errstate(invalid="ignore"):
        return risks - risks.take(tree.children_left) - risks.take(tree.children_right)


def _worth(tree: Tree, gains: NDArray[Any], slack: NDArray[np.float64]) -> kernels.Worth:
    return kernels.Worth(
        left=span(tree.children_left),
        right=span(tree.children_right),
        joint=span(tree.joint),
        gains=span(np.asarray(gains, np.float64)),
        slack=span(np.minimum(slack, np.finfo(float).max)),
    )


def _cut_worthless(tree: Tree, worth: kernels.Worth, alpha: float = 0.0) -> Pruned:
    cut = np.zeros(tree.node_count, bool)
    kernels.mark_cuts(worth, alpha, span(cut.view(np.uint8)))
    return collapse(tree, cut)


def _keep_only(tree: Tree, needed: NDArray[np.bool_]) -> Pruned:
    """Cut every subtree in which no split is needed."""
    return _cut_worthless(tree, _worth(tree, needed, np.zeros(tree.node_count)))


def weight_shares(tree: Tree) -> NDArray[np.float64]:
    """Return each node's share of the training weight, or refuse a tree that has seen no data."""
    weights = tree.weighted_n_node_samples
    if not weights[0]:
        raise ValueError("this tree has no counts to prune by: call fill(X, y) first")
    return weights / weights[0]


def _training_worth(
    tree: Tree, risk: str, costs: NDArray[np.float64] | None
) -> tuple[NDArray[np.float64], kernels.Worth]:
    """Return each node's risk per unit of training weight, and what each split takes off it."""
    check_option("risk", risk, ("impurity", "error"))
    shares, rates, classes = weight_shares(tree), tree.impurity, tree.max_n_classes > 1
    if risk == "error" and costs is not None:
        rates, classes = _least(tree.value[:, 0] @ costs), False
    elif risk == "error" and classes:
        rates = 1 + _least(-tree.value).mean(axis=1)
    risks = shares * rates
    slack = TIE * risks + SHARE_ROUNDING * classes * shares
    return risks, _worth(tree, gains_of(tree, risks), slack)


def _least(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the minimum along the last axis, which NumPy is slow to take over a short one."""
    return np.ascontiguousarray(np.moveaxis(values, -1, 0)).min(axis=0)


def cost_complexity(
    tree: Tree, alpha: float, risk: str = "impurity", costs: NDArray[np.float64] | None = None
) -> Pruned:
    """Return the smallest subtree of least `risk + alpha * leaves`.

    "error" is the misclassified share, or the mean of `costs`. A regression's error is its
    impurity. An alpha of 0 cuts the subtrees that gain nothing, which `ccp_alpha=0` leaves.
    """
    check_real("alpha", alpha)
    return _cut_worthless(tree, _training_worth(tree, risk, costs)[1], float(alpha))


def prune_cost_complexity(
    tree: Tree, alpha: float, risk: str = "impurity", costs: NDArray[np.float64] | None = None
) -> Tree:
    """Return the tree of `cost_complexity` alone."""
    return cost_complexity(tree, alpha, risk, costs).tree


def _links(tree: Tree, worth: kernels.Worth) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    alphas, sizes = np.zeros(tree.node_count), np.zeros(tree.node_count, np.int64)
    heaps, first, second = map(span, np.full((3, tree.node_count), -1))
    links = kernels.Links(
        alphas=span(alphas), sizes=span(sizes), heaps=heaps, first=first, second=second
    )
    kernels.find_links(worth, links)
    return alphas, sizes


def removal_alphas(tree: Tree) -> NDArray[np.float64]:
    """Return the least `ccp_alpha` that removes each of `tree.splits`."""
    return _links(tree, _training_worth(tree, "impurity", None)[1])[0][tree.splits]


def cost_complexity_path(
    tree: Tree, risk: str = "impurity", costs: NDArray[np.float64] | None = None
) -> Path:
    """Return every step of weakest-link pruning, in O(nodes log nodes)."""
    risks, worth = _training_worth(tree, risk, costs)
    alphas, sizes = _links(tree, worth)
    steps = np.flatnonzero(sizes)[::-1]  # so that of equal alphas, a node follows those below it
    steps = steps[np.argsort(alphas[steps], kind="stable")]
    whole = risks[tree.children_left < 0].sum()
    return Path(
        np.append(0.0, alphas[steps]),
        np.cumsum(np.append(whole, np.maximum(worth.gains.array[steps], 0))),
        tree.n_leaves - np.cumsum(np.append(0, sizes[steps])),
    )


def reduced_error(tree: Tree, errors: NDArray[np.float64]) -> Pruned:
    """Return the smallest subtree of least error, given each node's error if it were a leaf."""
    weight_shares(tree)
    return _cut_worthless(tree, _worth(tree, gains_of(tree, errors), TIE * errors))


def entropy_merge(tree: Tree, threshold: float) -> Pruned:
    """Merge sibling leaves, from below, while that adds fewer bits of entropy than a threshold."""
    check_real("threshold", threshold)
    shares, entropy = weight_shares(tree), CRITERIA["entropy"].impurity
    assert entropy is not None
    gains = gains_of(tree, shares * entropy(tree.value).mean(axis=1))
    if tree.joint.any():
        owners = tree.nearest(tree.joint == 0)[tree.splits]
        gains = np.bincount(owners, gains[tree.splits], tree.node_count).astype(np.float64)
    bits = np.maximum(gains, 0) / np.where(shares > 0, shares, 1)
    return _keep_only(tree, (bits >= threshold * (1 - TIE)) & (tree.joint == 0))


def redundant(tree: Tree, chosen: NDArray[np.int64]) -> Pruned:
    """Merge the subtrees that predict one class, given each node's choice for each output."""
    left, right = (chosen.take(side, axis=0) for side in (tree.children_left, tree.children_right))
    return _keep_only(tree, ((left != chosen) | (right != chosen)).any(axis=1))


def class_losses(
    tree: Tree,
    chosen: NDArray[np.int64],
    leaves: NDArray[Any],
    labels: NDArray[Any],
    weights: NDArray[np.float64],
    costs: NDArray[np.float64] | None = None,
) -> NDArray[np.float64]:
    """Return for each node the weighted sums of its rows' losses and of their squares.

    `chosen` is each node's class, and `labels` each row's, for one output.
    """
    size, width = tree.node_count, tree.max_n_classes
    cells = np.bincount(leaves.astype(np.int64) * width + labels, weights, size * width)
    counts = tree.sum_upward(cells.reshape(size, width))
    if costs is None:
        counts.ravel()[np.arange(size) * width + chosen] = 0
        return np.stack([np.einsum("nk->n", counts)] * 2)
    prices = costs.T.take(chosen, axis=0)
    return np.stack([np.einsum("nk,nk->n", counts, price) for price in (prices, prices * prices)])


def value_losses(
    tree: Tree,
    leaves: NDArray[Any],
    values: NDArray[np.float64],
    weights: NDArray[np.float64],
    absolute: bool = False,
) -> NDArray[np.float64]:
    """Return `class_losses` for a regression: of squared or absolute errors, over all outputs."""
    sums = np.zeros((tree.node_count, 2))
    order = np.argsort(leaves)  # neighbours share most of their path, which then stays in cache
    rows = kernels.Residuals(
        parents=span(tree.parents),
        predictions=span(tree.value),
        leaves=span(leaves.take(order).astype(np.int64)),
        values=span(values.take(order, axis=0)),
        weights=span(weights.take(order)),
        absolute=absolute,
        sums=span(sums),
    )
    kernels.sum_residuals(rows, tree.n_outputs)
    return np.ascontiguousarray(sums.T)
