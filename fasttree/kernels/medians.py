"""Each node's weighted median and absolute error."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.runtime import I32, Span, Struct, inline, kernel, span
from fasttree.kernels.runtime.intrinsics import copy


class Medians(Struct):
    """Rows in order of value. `order` lists them, and each node's are a stretch of it."""

    left: Span[int]
    right: Span[int]
    counts: Span[int]
    leaves: Span[I32]
    values: Span[float]
    weights: Span[float]
    order: Span[I32]  # twice the rows: the second half is scratch
    starts: Span[int]
    stops: Span[int]
    medians: Span[float]
    losses: Span[float]


@inline
def _measure(state: Medians, node: int, rows: Span[I32], n: int) -> None:
    values, weights = state.values, state.weights
    whole = below = 0.0
    for i in range(n):
        whole += weights[rows[i]]
    at = 0
    while at < n - 1 and below + weights[rows[at]] < whole * (0.5 - 1e-13):
        below += weights[rows[at]]
        at += 1
    median = values[rows[at]]
    if at < n - 1 and below + weights[rows[at]] <= whole * (0.5 + 1e-13):
        median += values[rows[at + 1]] / 2 - median / 2
    state.medians[node] = median
    for i in range(n):
        state.losses[node] += weights[rows[i]] * abs(values[rows[i]] - median)


@kernel
def _find_medians(state: Medians) -> None:
    """Lay the nodes out, then part each node's rows stably, which keeps its children's sorted."""
    left, right, counts, starts, stops = (
        state.left,
        state.right,
        state.counts,
        state.starts,
        state.stops,
    )
    for node in range(left.size):
        stops[node] = starts[node] + counts[node]
        if left[node] >= 0:
            starts[left[node]], starts[right[node]] = (
                starts[node],
                starts[node] + counts[left[node]],
            )
    spare = state.order + state.leaves.size
    for node in range(left.size):
        rows, n = state.order + starts[node], counts[node]
        if n:
            _measure(state, node, rows, n)
        if left[node] >= 0:
            n_left = n_right = 0
            for i in range(n):
                row = rows[n_left] = spare[n_right] = rows[i]
                side = stops[state.leaves[row]] > stops[left[node]]
                n_left, n_right = n_left + 1 - side, n_right + side
            copy(rows + n_left, spare, n_right)


def node_medians(
    links: tuple[Span[int], Span[int]],
    counts: NDArray[np.int64],
    leaves: NDArray[np.int32],
    values: NDArray[np.float64],
    weights: NDArray[np.float64],
    losses: NDArray[np.float64],
) -> NDArray[Any]:
    """Return each node's median of rows sorted by value, and add its absolute error to `losses`."""
    medians = np.zeros(len(counts))
    state = Medians(
        left=links[0],
        right=links[1],
        counts=span(counts),
        leaves=span(leaves),
        values=span(values),
        weights=span(weights),
        order=span(np.tile(np.arange(len(leaves), dtype=np.int32), 2)),
        starts=span(np.zeros_like(counts)),
        stops=span(np.zeros_like(counts)),
        medians=span(medians),
        losses=span(losses),
    )
    _find_medians(state)
    return medians
