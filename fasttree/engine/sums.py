"""Sum a target by leaf, in floating point, and pool the sums of several sets of rows."""

import functools
import operator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.data.targets import Gradients, Labels, Target, Values
from fasttree.kernels.leaves import LeafRows, count_classes, sum_values
from fasttree.kernels.nodes import pool_upward
from fasttree.kernels.runtime import span
from fasttree.kernels.runtime.threads import run_tasks, team_for

NO_SQUARES = np.empty(0)
# The parts do not depend on the threads, so neither does the rounding.
MOST_PARTS, PART_ROWS, PART_ROWS_PER_SUM = 8, 1 << 17, 8


class Sums(NamedTuple):
    """Per node: rows, weight, class weights or means, and the sum of squares about the means."""

    counts: NDArray[Any]
    weights: NDArray[np.float64]
    values: NDArray[np.float64]
    squares: NDArray[np.float64]


def pooled(a: Sums, b: Sums) -> Sums:
    """Return the sums of two sets of rows together, as if they were two children of each node."""
    if not a.squares.size:
        return Sums(*map(operator.add, a, b, strict=True))
    n = len(a.counts)
    both = Sums(*(np.concatenate([x + y, x, y]) for x, y in zip(a, b, strict=True)))
    links = np.full((2, 3 * n), -1)
    links[:, :n] = np.arange(n, 3 * n).reshape(2, n)
    pool_upward(span(links[0]), span(links[1]), *map(span, both[1:]))
    return Sums(*(field[:n] for field in both))


def _read(sums: NDArray[np.float64], target: Target) -> Sums:
    """Interpret one part's output of the kernels."""
    if isinstance(target, Labels):
        first = sums[:, 1 : 1 + len(target.classes[0])]
        return Sums(sums[:, 0], np.einsum("nk->n", first), sums[:, 1:], NO_SQUARES)
    weight, distances = sums[:, 1].copy(), sums[:, 4::2]
    if isinstance(target, Gradients):
        return Sums(sums[:, 0], weight, distances / target.unit, NO_SQUARES)
    with np.errstate(over="ignore", invalid="ignore"):
        shifts = distances / np.where(weight > 0, weight, 1)[:, None]
        squares = np.fmax(sums[:, 2] - np.einsum("nk,nk->n", shifts, distances), 0)
    return Sums(sums[:, 0], weight, sums[:, 3::2] + shifts, squares)


def sum_by_leaf(
    n_nodes: int,
    leaves: NDArray[np.int32],
    target: Target,
    rows: NDArray[np.int32] | None = None,
    n_jobs: int | None = 1,
) -> Sums:
    """Sum some rows, or all, into their leaves."""
    state, n = LeafRows(leaves=span(leaves), n_outputs=target.n_outputs), len(leaves)
    if rows is not None:
        state.rows, n = span(rows), len(rows)
    if target.weight is not None:
        state.weights = span(target.weight)
    if isinstance(target, Labels):
        task, width, state.slots = count_classes, 1 + target.n_slots, span(target.slots)
    else:
        assert isinstance(target, Values | Gradients)
        task, width, state.values = sum_values, 3 + 2 * target.n_outputs, span(target.values)
        state.gradients = isinstance(target, Gradients)
    n_parts = min(max(n // max(PART_ROWS, PART_ROWS_PER_SUM * n_nodes * width), 1), MOST_PARTS)
    sums = np.zeros((n_parts, n_nodes, width))
    state.set(n_parts=n_parts, width=width, sums=span(sums))
    with team_for(n * (n_parts > 1), n_jobs) as team:
        run_tasks(team, task, state, n_parts, n)
    return functools.reduce(pooled, (_read(part, target) for part in sums))
