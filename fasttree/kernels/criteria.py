"""Every criterion: its gain, its bound, its multiway score and its impurity.

A gain is a sum over columns of a *term* `(left sum, right sum, left weight, right weight)`. Each
term is quasi-convex, so over all the prefixes of a bucket it peaks at a corner of the polygon that
encloses them. docs/exact-search.md has the proofs. To add a criterion, write its term, three
one-line kernels and a row of `CRITERIA`.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.runtime import inline, kernel
from fasttree.kernels.runtime.intrinsics import float_bits, greater, lesser, to_float
from fasttree.kernels.scoring import (
    branch_score,
    chain_score,
    class_bounds,
    column_sums,
    gains_of,
    log2,
    sides,
    variance_bounds,
)
from fasttree.kernels.sums import Scan, Totals

TINY = 1e-30  # stands in for a weight of 0 as a divisor; true weights are at least 1
STRETCH = 16  # buckets whose corners are taken or skipped together


# Terms


@inline
def _variance(a: float, b: float, left: float, right: float) -> float:
    difference = a * right - b * left
    return float(difference * difference * (1 / greater((left + right) * left * right, TINY)))


@inline
def _information(a: float, b: float, left: float, right: float) -> float:
    rate = (left + right) / greater(a + b, TINY)
    to_left, to_right = a * rate * (1 / greater(left, TINY)), b * rate * (1 / greater(right, TINY))
    return float(greater(a * log2(to_left) + b * log2(to_right), 0.0))


@inline
def _split_entropy(left: float, right: float) -> float:
    whole = left + right
    return -left * log2(left / whole) - right * log2(right / whole)


@inline
def _ratio(a: float, b: float, left: float, right: float) -> float:
    per_entropy = (left + right) / greater(_split_entropy(left, right), TINY)
    return float(_information(a, b, left, right) * per_entropy) if left * right else 0.0


@inline
def _pearson(a: float, b: float, left: float, right: float) -> float:
    return _variance(a, b, left, right) * (left + right) / (a + b)


@inline
def _twoing(a: float, b: float, left: float, right: float) -> float:
    """These terms add up to 2n times the root of Breiman's measure, so they rank splits alike."""
    return math.sqrt(_variance(a, b, left, right) * (left + right))


@inline
def _deviance(a: float, b: float, left: float, right: float) -> float:
    """A side whose sum is 0 would predict 0, which the Poisson deviance forbids."""
    return _information(a, b, left, right) * math.log(2) if a * b > 0 else -math.inf


@kernel
def _spread(node: Totals) -> float:
    return node.spread


@kernel
def _variance_gains(scan: Scan, n: int) -> None:
    gains_of(_variance, scan, n, scan.gains)


@kernel
def _variance_branches(scan: Scan, n: int) -> float:
    return branch_score(_variance, scan, n)


@kernel
def _gini_corners(scan: Scan, n: int, start: int) -> None:
    class_bounds(_variance, scan, n, start)


@inline
def _screen_gini(scan: Scan, n: int, narrow: bool) -> None:
    """Make a bucket's bound negative if squared error's bound is below `scan.floor`.

    Multiplied out, that test needs no root, no division and no pass over the classes.
    """
    weights, gains, counts, out = scan.weights, scan.gains, scan.counts, scan.bounds
    whole, floor, widest = scan.node.weight, scan.floor, scan.node.widest
    for i in range(n):
        before, after = sides(weights[i], whole, narrow), sides(weights[i + 1], whole, narrow)
        own = after[0] - before[0] if narrow else to_float(weights[i + 1] - weights[i])
        product = greater(lesser(before[0] * before[1], after[0] * after[1]), 1.0)
        stray = widest * own * lesser(own * (whole / 4), product)
        stray = stray if counts[i + 1] - counts[i] > 1 else 0.0
        edge = greater(gains[i], gains[i + 1])
        gap = (floor - edge) * product - stray
        out[i] = 0.0 if gap * abs(gap) <= 4 * edge * stray * product else -1.0


@kernel
def _gini_bounds(scan: Scan, n: int) -> None:
    """Take corners only in the stretches that pass the screen."""
    if scan.node.narrow:
        _screen_gini(scan, n, True)
    else:
        _screen_gini(scan, n, False)
    out = scan.bounds
    start = 0
    for first in range(0, n + STRETCH, STRETCH):
        signs = -1
        if first + STRETCH <= n:
            for i in range(STRETCH):  # a constant limit, so that the loop unrolls
                signs &= float_bits(out[first + i])
        else:
            for i in range(first, n):
                signs &= float_bits(out[i])
        if signs < 0:
            if start < min(first, n):
                _gini_corners(scan, min(first, n) - start, start)
            start = first + STRETCH


@kernel
def _squared_bounds(scan: Scan, n: int) -> None:
    variance_bounds(scan, n, scan.gains)


@kernel
def _entropy_gains(scan: Scan, n: int) -> None:
    gains_of(_information, scan, n, scan.gains)


@kernel
def _entropy_bounds(scan: Scan, n: int) -> None:
    class_bounds(_information, scan, n, 0)


@kernel
def _entropy_branches(scan: Scan, n: int) -> float:
    return branch_score(_information, scan, n)


@kernel
def _ratio_gains(scan: Scan, n: int) -> None:
    gains_of(_ratio, scan, n, scan.gains)


@kernel
def _ratio_bounds(scan: Scan, n: int) -> None:
    class_bounds(_ratio, scan, n, 0)


@kernel
def _ratio_branches(scan: Scan, n: int) -> float:
    weights, entropy = scan.weights, 0.0
    for i in range(n - 1):
        own = float(weights[i + 1] - weights[i])
        entropy += _split_entropy(own, float(scan.node.weight - weights[i + 1]))
    return _entropy_branches(scan, n) * scan.node.weight / max(entropy, TINY)


@kernel
def _pearson_gains(scan: Scan, n: int) -> None:
    gains_of(_pearson, scan, n, scan.gains)


@kernel
def _pearson_bounds(scan: Scan, n: int) -> None:
    class_bounds(_pearson, scan, n, 0)


@kernel
def _pearson_branches(scan: Scan, n: int) -> float:
    score = 0.0
    for k in range(scan.node.n_columns):
        score += chain_score(_variance, scan, k, n) * scan.node.weight / scan.node.sums[k]
    return score


@kernel
def _twoing_gains(scan: Scan, n: int) -> None:
    gains_of(_twoing, scan, n, scan.gains)


@kernel
def _twoing_bounds(scan: Scan, n: int) -> None:
    class_bounds(_twoing, scan, n, 0)


@kernel
def _poisson_gains(scan: Scan, n: int) -> None:
    gains_of(_deviance, scan, n, scan.gains)


@inline
def _least_mean(node: Totals) -> float:
    least = node.sums[0]
    for k in range(node.n_columns):
        least = min(least, node.sums[k])
    return max(least, 1) / node.weight


@kernel
def _poisson_bounds(scan: Scan, n: int) -> None:
    """The deviance that a split removes is at most the squared error it removes, over the mean."""
    gains_of(_variance, scan, n + 1, scan.spare)
    variance_bounds(scan, n, scan.spare)
    bounds, mean = scan.bounds, _least_mean(scan.node)
    for i in range(n):
        bounds[i] /= mean


@kernel
def _poisson_branches(scan: Scan, n: int) -> float:
    for k in range(scan.node.n_columns):
        for i in range(n):
            if column_sums(scan, k)[i + 1] == column_sums(scan, k)[i]:
                return -1.0
    return _entropy_branches(scan, n) * math.log(2)


@kernel
def _poisson_scale(node: Totals) -> float:
    return lesser(node.spread / _least_mean(node), float(node.sums[0]))


# Misclassification is a maximum, not a sum, and a small multiple of Gini's gain breaks its ties.


@inline
def _corrected(scan: Scan, left_at: int, right_at: int) -> int:
    """Return the most weight put right by predicting a different class on each side."""
    node = scan.node
    left = right = majority = paired = 0
    for k in range(node.n_columns):
        own_left, own_right = (
            column_sums(scan, k)[left_at],
            node.sums[k] - column_sums(scan, k)[right_at],
        )
        if k:
            paired = max(paired, own_left + right, own_right + left)
        left, right = max(left, own_left), max(right, own_right)
        majority = max(majority, node.sums[k])
    return max(paired - majority, 0)


@inline
def _tie_share(node: Totals) -> float:
    """Return a factor that keeps any Gini gain below one row's weight."""
    return 0.5 / max(node.count, min(node.weight, 1 << 23))


@kernel
def _error_gains(scan: Scan, n: int) -> None:
    for i in range(n):
        scan.gains[i] = _corrected(scan, i, i)


@kernel
def _error_branches(scan: Scan, n: int) -> float:
    node, right, majority = scan.node, 0, 0
    for i in range(n):
        most = 0
        for k in range(node.n_columns):
            most = max(most, column_sums(scan, k)[i + 1] - column_sums(scan, k)[i])
            majority = max(majority, node.sums[k])
        right += most
    return float(right - majority)


@kernel
def _misclassification_gains(scan: Scan, n: int) -> None:
    _variance_gains(scan, n)
    gains, share = scan.gains, _tie_share(scan.node)
    for i in range(n):
        gains[i] = gains[i] * share + _corrected(scan, i, i)


@kernel
def _misclassification_bounds(scan: Scan, n: int) -> None:
    _variance_gains(scan, n + 1)
    _gini_corners(scan, n, 0)
    bounds, share = scan.bounds, _tie_share(scan.node)
    for i in range(n):
        bounds[i] = bounds[i] * share + _corrected(scan, i + 1, i)
    _misclassification_gains(scan, n + 1)


@kernel
def _misclassification_branches(scan: Scan, n: int) -> float:
    return _error_branches(scan, n) + _variance_branches(scan, n) * _tie_share(scan.node)


@kernel
def _misclassification_scale(node: Totals) -> float:
    return node.spread * _tie_share(node)


# Impurities, from class shares along the last axis


def _gini(shares: NDArray[Any]) -> Any:
    return np.maximum(1 - np.einsum("...k,...k", shares, shares), 0)


def _entropy(shares: NDArray[Any]) -> Any:
    logs = np.log2(shares, out=np.zeros_like(shares), where=shares > 0)
    return 0.0 - np.einsum("...k,...k", shares, logs)


def _error(shares: NDArray[Any]) -> Any:
    return 1 - shares.max(axis=-1)


class Criterion(NamedTuple):
    """A row of the criterion table."""

    gains: Any
    bounds: Any
    branches: Any  # None where a multiway split has no score
    impurity: Callable[[NDArray[Any]], Any] | None  # None for regression
    measure: Criterion | None = None  # whose gain is the fall in impurity, if not its own
    textbook: Callable[[float], float] = (
        float  # from the gain per unit of weight to the usual score
    )
    scale: Any = _spread
    power: int = 1
    multi_output: bool = True
    per_row: bool = True  # False where the textbook's score grows with the weight


_GINI = Criterion(_variance_gains, _gini_bounds, _variance_branches, _gini)
_ENTROPY = Criterion(_entropy_gains, _entropy_bounds, _entropy_branches, _entropy)
_SQUARED = Criterion(_variance_gains, _squared_bounds, _variance_branches, None, power=2)
CRITERIA = frozendict(
    gini=_GINI,
    entropy=_ENTROPY,
    log_loss=_ENTROPY,
    misclassification=Criterion(
        _misclassification_gains,
        _misclassification_bounds,
        _misclassification_branches,
        _error,
        measure=Criterion(_error_gains, None, _error_branches, _error),
        scale=_misclassification_scale,
        multi_output=False,
    ),
    twoing=Criterion(
        _twoing_gains,
        _twoing_bounds,
        None,
        _gini,
        measure=_GINI,
        textbook=lambda gain: gain * gain / 4,
        multi_output=False,
    ),
    chi_square=Criterion(
        _pearson_gains, _pearson_bounds, _pearson_branches, _gini, measure=_GINI, per_row=False
    ),
    gain_ratio=Criterion(_ratio_gains, _ratio_bounds, _ratio_branches, _entropy, measure=_ENTROPY),
    squared_error=_SQUARED,
    poisson=Criterion(
        _poisson_gains, _poisson_bounds, _poisson_branches, None, scale=_poisson_scale
    ),
    # It has no sum per bucket, so `search/absolute.py` scores it in place of these kernels.
    absolute_error=Criterion(None, None, None, None),
)
