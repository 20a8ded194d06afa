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
def _at(term: Any, part: int, total: int, weight: int, whole: int, ridge: float) -> Any:
    left, right = to_float(weight) + ridge, to_float(whole - weight) + ridge
    return term(to_float(part), to_float(total - part), left, right)


@inline
def _pair_at(term: Any, part: int, total: int, weight: int, whole: int) -> Any:
    a, b = to_float(part), to_float(total - part)
    left, right = to_float(weight), to_float(whole - weight)
    return term(a, b, left, right) + term(left - a, right - b, left, right)


@inline
def gains_of(term: Any, scan: Scan, n: int, out: Span[float]) -> None:
    node, weights = scan.node, scan.weights
    whole, ridge = node.weight, node.ridge
    for k in range(1 if node.paired else node.n_columns):
        parts, total = column_sums(scan, k), node.sums[k]
        if node.paired:
            for i in range(n):
                out[i] = _pair_at(term, parts[i], total, weights[i], whole)
        else:
            for i in range(n):
                out[i] = (out[i] if k else 0.0) + _at(
                    term, parts[i], total, weights[i], whole, ridge
                )


@inline
def class_bounds(term: Any, scan: Scan, n: int, start: int) -> None:
    """Bound each class's term by its corners: only its rows go left, only the others, none, all."""
    node, weights, out, edges = scan.node, scan.weights + start, scan.bounds + start, scan.spare
    whole = node.weight
    if node.paired:
        parts, total, edges = column_sums(scan, 0) + start, node.sums[0], scan.gains + start
        for i in range(n):
            own = parts[i + 1] - parts[i]
            ahead = _pair_at(term, parts[i + 1], total, weights[i] + own, whole)
            behind = _pair_at(term, parts[i], total, weights[i + 1] - own, whole)
            out[i] = greater(greater(ahead, behind), greater(edges[i], edges[i + 1]))
        return
    for k in range(node.n_columns):
        parts, total = column_sums(scan, k) + start, node.sums[k]
        for i in range(n + 1):
            edges[i] = _at(term, parts[i], total, weights[i], whole, 0.0)
        for i in range(n):
            own = parts[i + 1] - parts[i]
            ahead = _at(term, parts[i + 1], total, weights[i] + own, whole, 0.0)
            behind = _at(term, parts[i], total, weights[i + 1] - own, whole, 0.0)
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
        score += _at(term, own, rest, weights[i + 1] - weights[i], node.weight - weights[i], 0.0)
    return score


@inline
def branch_score(term: Any, scan: Scan, n: int) -> float:
    score = 0.0
    for k in range(scan.node.n_columns):
        score += chain_score(term, scan, k, n)
    return score
