"""Group one column's categories in one node, and test the groups. p-values are logarithms."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.data.checks import check_flag, check_option, check_real, check_share, check_whole
from fasttree.kernels import merging
from fasttree.kernels.runtime import span

FEW_CATEGORIES = 64  # up to so many, testing all pairs is quicker than looking for equals


@dataclass(frozen=True, kw_only=True)
class ChaidParams:
    """The parameters of `CHAIDClassifier` that shape its tree, checked."""

    alpha_merge: float
    alpha_split: float
    max_depth: int | None
    min_samples_split: int
    min_samples_leaf: int
    max_bins: int
    statistic: str
    bonferroni: bool

    def __post_init__(self) -> None:
        check_real("alpha_merge", self.alpha_merge, 0, 1)
        check_share("alpha_split", self.alpha_split)
        check_whole("max_depth", self.max_depth, 1, optional=True)
        check_whole("min_samples_split", self.min_samples_split, 2)
        check_whole("min_samples_leaf", self.min_samples_leaf, 1)
        check_whole("max_bins", self.max_bins, 2)
        check_option("statistic", self.statistic, ("pearson", "likelihood_ratio"))
        check_flag("bonferroni", self.bonferroni)


class Grouping(NamedTuple):
    """Each category's group, numbered in the order of their first categories, and their test."""

    groups: NDArray[np.int64]
    statistic: float
    dof: int
    log_p: float
    log_p_adjusted: float  # may be above 0, so that such columns still rank


def _log_choose(n: int, k: int) -> float:
    if not 0 <= k <= n:
        return -math.inf
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def log_bonferroni(categories: int, groups: int, ordered: bool, floating: bool) -> float:
    """Count the ways in which so many categories could have become so many groups."""
    if not ordered:
        return merging.log_stirling(categories, span(np.empty(groups + 1)))
    if not floating:
        return _log_choose(categories - 1, groups - 1)
    apart, joined = (_log_choose(categories - 2, groups - less) for less in (2, 1))
    return float(np.logaddexp(apart, joined + math.log(groups)))


def _pool_equals(
    table: NDArray[np.float64], rows: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.int64]]:
    """Pool the categories of equal class shares, which would merge first, with p = 1.

    That spares an identifier column a test of every pair of rows.
    """
    shares = table / table.sum(axis=1, keepdims=True)
    keys = shares.view(np.dtype((np.void, shares[0].nbytes))).ravel()
    _, firsts, pools = np.unique(keys, return_index=True, return_inverse=True)
    pools = np.argsort(np.argsort(firsts))[pools]
    pooled = np.column_stack([np.bincount(pools, column) for column in table.T])
    return pools, pooled, np.bincount(pools, rows).astype(np.int64)


def group_categories(
    table: NDArray[Any], rows: NDArray[np.int64], ordered: bool, floating: bool, params: ChaidParams
) -> Grouping | None:
    """Merge a table of `[category, class]` weights, or return None if one group is left.

    Every category has `rows`. A `floating` one is the last, and may join any ordered group.
    """
    table, rows, pools = np.array(table, np.float64), rows.copy(), np.arange(len(table))
    if not ordered and len(table) > FEW_CATEGORIES and params.alpha_merge < 1:
        pools, table, rows = _pool_equals(table, rows)
    owners, ratio = np.arange(len(table)), params.statistic == "likelihood_ratio"
    merger = merging.Merger(
        table=span(table),
        n_classes=table.shape[1],
        rows=span(rows),
        owners=span(owners),
        after=span(owners + 1),
        partners=span(np.full(len(table), -1)),
        likeness=span(np.full(len(table), -np.inf)),
        ordered=ordered,
        floating=len(table) - 1 if floating else -1,
        ratio=ratio,
        log_alpha=math.log(params.alpha_merge) if params.alpha_merge else -math.inf,
        min_rows=min(params.min_samples_leaf, int(rows.sum())),
    )
    merging.merge(merger)
    kept, groups = np.unique(owners, return_inverse=True)
    if len(kept) < 2:
        return None
    observed = table[kept]
    classes = observed.sum(axis=0)
    expected = np.outer(observed.sum(axis=1), classes / classes.sum())
    statistic = merging.statistic_of(span(observed), span(expected), ratio)
    dof = (len(kept) - 1) * (int(np.count_nonzero(classes)) - 1)
    log_p = merging.log_tail(statistic, dof)
    ways = log_bonferroni(len(pools), len(kept), ordered, floating) if params.bonferroni else 0.0
    return Grouping(groups[pools], statistic, dof, log_p, log_p + ways)
