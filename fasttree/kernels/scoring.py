"""From a criterion's term to the gains, bounds and multiway scores of a scan."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fasttree.kernels.runtime import Span, Struct, inline
from fasttree.kernels.runtime.intrinsics import float_bits, from_bits, greater, lesser, to_float
from fasttree.kernels.sums import Scan, Totals

ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
ONE_BITS = 0x3FF0000000000000
TWO_TO_52_BITS = 0x4330000000000000
MANTISSA = (1 << 52) - 1


class Scorer(Struct):
    """A criterion's kernels. `bounds` may read the n + 1 gains around its n buckets."""

    gains: Callable[[Scan, int], None]
    bounds: Callable[[Scan, int], None]
    branches: Callable[[Scan, int], float]
    scale: Callable[[Totals], float]
    power: int  # of the target's unit in a gain


@inline
def log2(x: float) -> float:
    """Return a logarithm that vectorises, exact to rounding, and finite at 0."""
    shifted = float_bits(x) + (ONE_BITS - ROOT_HALF_BITS)
    mantissa = from_bits((shifted & MANTISSA) + ROOT_HALF_BITS)
    s = (mantissa - 1) / (mantissa + 1)
    z = s * s
    z2 = z * z
    even = 1 + z2 * (1 / 5 + z2 * (1 / 9 + z2 * (1 / 13 + z2 * (1 / 17))))
    odd = 1 / 3 + z2 * (1 / 7 + z2 * (1 / 11 + z2 * (1 / 15 + z2 * (1 / 19))))
    return float(np.int32(shifted >> 52) - 1023.0 + (2 / math.log(2)) * s * (even + z * odd))


@inline
def column_sums(scan: Scan, k: int) -> Span[int]:
    return scan.sums + scan.node.lanes[k] * scan.pitch


@inline
def as_float(value: int, narrow: bool) -> float:
    """Convert a sum. A `narrow` one fits a mantissa, which saves most of the instructions."""
    return float(from_bits(value | TWO_TO_52_BITS) - 2.0**52 if narrow else to_float(value))


@inline
def sides(part: int, total: int, narrow: bool) -> tuple[float, float]:
    """Return a part and the rest."""
    left = as_float(part, narrow)
    return left, total - left if narrow else to_float(total - part)


@inline
def _at(term: Any, part: int, total: int, weight: int, node: Any, narrow: bool) -> Any:
    """Return a column's term. `node` is its weight and its ridge."""
    (a, b), (left, right) = sides(part, total, narrow), sides(weight, node[0], narrow)
    return term(a, b, left, right) if narrow else term(a, b, left + node[1], right + node[1])


@inline
def _pair_at(term: Any, part: int, total: int, weight: int, whole: int, narrow: bool) -> Any:
    (a, b), (left, right) = sides(part, total, narrow), sides(weight, whole, narrow)
    return term(a, b, left, right) + term(left - a, right - b, left, right)


@inline
def _gains(term: Any, scan: Scan, n: int, out: Span[float], narrow: bool) -> None:
    totals, weights = scan.node, scan.weights
    node, parts, total = (totals.weight, totals.ridge), column_sums(scan, 0), totals.sums[0]
    if totals.paired:
        for i in range(n):
            out[i] = _pair_at(term, parts[i], total, weights[i], node[0], narrow)
        return
    for i in range(n):
        out[i] = _at(term, parts[i], total, weights[i], node, narrow)
    for k in range(1, totals.n_columns, 2):  # two at a time, which share their division
        last = min(k + 1, totals.n_columns - 1)
        parts, total = column_sums(scan, k), totals.sums[k]
        others, other_total = column_sums(scan, last), totals.sums[last]
        for i in range(n):
            first = _at(term, parts[i], total, weights[i], node, narrow)
            second = _at(term, others[i], other_total, weights[i], node, narrow)
            out[i] = out[i] + first + (second if last > k else 0.0)


@inline
def gains_of(term: Any, scan: Scan, n: int, out: Span[float]) -> None:
    """Add the columns' terms up for each of n positions."""
    if scan.node.narrow:  # as a constant, it leaves one kind of conversion in the loops
        _gains(term, scan, n, out, True)
    else:
        _gains(term, scan, n, out, False)


@inline
def class_bounds(term: Any, scan: Scan, n: int, start: int) -> None:
    """Bound each class's term by its corners: only its rows go left, only the others, none, all."""
    node, weights, out, edges = scan.node, scan.weights + start, scan.bounds + start, scan.spare
    whole, plain = node.weight, (node.weight, 0.0)
    if node.paired:
        parts, total, edges = column_sums(scan, 0) + start, node.sums[0], scan.gains + start
        for i in range(n):
            own = parts[i + 1] - parts[i]
            ahead = _pair_at(term, parts[i + 1], total, weights[i] + own, whole, False)
            behind = _pair_at(term, parts[i], total, weights[i + 1] - own, whole, False)
            out[i] = greater(greater(ahead, behind), greater(edges[i], edges[i + 1]))
        return
    for k in range(node.n_columns):
        parts, total = column_sums(scan, k) + start, node.sums[k]
        for i in range(n + 1):
            edges[i] = _at(term, parts[i], total, weights[i], plain, False)
        for i in range(n):
            own = parts[i + 1] - parts[i]
            ahead = _at(term, parts[i + 1], total, weights[i] + own, plain, False)
            behind = _at(term, parts[i], total, weights[i + 1] - own, plain, False)
            peak = greater(greater(ahead, behind), greater(edges[i], edges[i + 1]))
            out[i] = (out[i] if k else 0.0) + peak


@inline
def variance_bounds(scan: Scan, n: int, edges: Span[float]) -> None:
    """Bound the gain's root by its edges' plus the most that a prefix strays from its share."""
    node, weights, squares, out = scan.node, scan.weights, scan.squares, scan.bounds
    whole, ridge, unscale = node.weight, node.ridge, (1 + 1e-12) / node.square_scale
    for k in range(node.n_columns):
        parts = column_sums(scan, k)
        for i in range(n):
            own = to_float(parts[i + 1] - parts[i])
            mean_part = own * own / greater(to_float(weights[i + 1] - weights[i]), 1.0)
            out[i] = (out[i] if k else to_float(squares[i + 1] - squares[i]) * unscale) - mean_part
    for i in range(n):
        before = (to_float(weights[i]) + ridge) * (to_float(whole - weights[i]) + ridge)
        after = (to_float(weights[i + 1]) + ridge) * (to_float(whole - weights[i + 1]) + ridge)
        own = to_float(weights[i + 1] - weights[i])
        reach = own * (whole / 4 + ridge / 2) / lesser(before, after)
        stray = math.sqrt(greater(out[i], 0.0) * lesser(reach, 1.0))
        root = math.sqrt(greater(edges[i], edges[i + 1])) + stray
        out[i] = root * root


@inline
def chain_score(term: Any, scan: Scan, k: int, n: int) -> float:
    """Score one column over n branches, as each branch against those after it."""
    node, weights, parts, score = scan.node, scan.weights, column_sums(scan, k), 0.0
    for i in range(n - 1):
        own, rest = parts[i + 1] - parts[i], node.sums[k] - parts[i]
        after = node.weight - weights[i], 0.0
        score += _at(term, own, rest, weights[i + 1] - weights[i], after, False)
    return score


@inline
def branch_score(term: Any, scan: Scan, n: int) -> float:
    score = 0.0
    for k in range(scan.node.n_columns):
        score += chain_score(term, scan, k, n)
    return score
