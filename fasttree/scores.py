"""Any criterion by hand, through the table and the kernels that grow the trees."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.checks import check_option, require
from fasttree.data.targets import finite_floats
from fasttree.kernels.criteria import CRITERIA, Criterion
from fasttree.kernels.runtime import span
from fasttree.kernels.sums import Scan, Totals

VARIANCE = "variance", "squared_error"
NAMES = *(name for name, row in CRITERIA.items() if row.impurity is not None), *VARIANCE
SUM_BITS = 60  # the kernels add integers, so numbers are scaled up until their total has so many


def _numbers(given: Any, name: str, ndim: int, counts: bool) -> NDArray[np.float64]:
    try:
        numbers, least, most = finite_floats(given, name)
    except ValueError as error:
        raise ValueError(f"{name} cannot be read: {error}") from error
    if numbers.ndim != ndim:
        raise ValueError(f"{name} must be a {'vector' if ndim == 1 else 'table'} of numbers")
    if counts and (least < 0 or most == 0):
        raise ValueError(f"{name} must have no negative count, and at least one positive")
    return numbers


def _fixed_point(numbers: NDArray[np.float64]) -> tuple[NDArray[np.int64], int]:
    """Return numbers as integers, and the power of two that they were multiplied by."""
    shift = SUM_BITS - math.frexp(np.abs(numbers).max())[1] - numbers.size.bit_length()
    return np.rint(np.ldexp(numbers, shift)).astype(np.int64), shift


def _gain(row: Criterion, sums: NDArray[np.int64], weights: NDArray[np.int64]) -> float:
    """Return the engine's gain per unit of weight, for sums shaped `[child, column]`."""
    n, width = sums.shape
    running, gains = np.cumulative_sum(weights, include_initial=True), np.zeros(n + 1)
    node = Totals(
        weight=int(running[-1]),
        n_columns=width,
        lanes=span(np.arange(width)),
        sums=span(sums.sum(axis=0)),
    )
    prefixes = np.ascontiguousarray(np.cumulative_sum(sums.T, axis=1, include_initial=True))
    scan = Scan(
        node=node, pitch=n + 1, sums=span(prefixes), weights=span(running), gains=span(gains)
    )
    if row.branches is not None:
        return float(row.branches(scan, n) / node.weight)
    row.gains(scan, n)
    return float(gains[1] / node.weight)


def impurity(counts: Any, criterion: str = "gini") -> float:
    """Return the impurity of a node, as `tree_.impurity` has it.

    Parameters
    ----------
    counts : vector
        The rows or the weight of each class. For "variance", the node's target values.
    criterion : str
        A classifier's criterion, or "variance". Twoing and chi-square have no impurity of their
        own and give Gini's, and gain ratio gives the entropy.
    """
    check_option("criterion", criterion, NAMES)
    numbers = _numbers(counts, "counts", 1, criterion not in VARIANCE)
    if criterion in VARIANCE:
        return float(numbers.var())
    of_shares, relative = CRITERIA[criterion].impurity, numbers / numbers.max()
    assert of_shares is not None
    return float(of_shares(relative / relative.sum()))


def _variance_reduction(children: Any) -> float:
    parts = list(children) if isinstance(children, Iterable) else []
    require("children", children, len(parts) > 1, "two or more vectors of values")
    values = [_numbers(part, f"children[{i}]", 1, False) for i, part in enumerate(parts)]
    sums, shift = _fixed_point(np.array([[(part - values[0][0]).sum()] for part in values]))
    sizes = np.array([len(part) for part in values])
    return math.ldexp(_gain(CRITERIA["squared_error"], sums, sizes), -2 * shift)


def split_score(children: Any, criterion: str = "gini") -> float:
    """Return the textbook score of a split into two or more children. The highest wins.

    Parameters
    ----------
    children : table
        Each child's rows or weight of each class. For "variance", each child's target values.
    criterion : str
        A classifier's criterion, or "variance". Twoing takes two children only.
    """
    check_option("criterion", criterion, NAMES)
    if criterion in VARIANCE:
        return _variance_reduction(children)
    table, row = _numbers(children, "children", 2, True), CRITERIA[criterion]
    if len(table) < 2 or (len(table) > 2 and row.branches is None):
        wanted = "two" if row.branches is None else "two or more"
        raise ValueError(f"children must have {wanted} rows under {criterion!r}, not {len(table)}")
    if criterion == "misclassification" and row.measure:
        row = row.measure  # without the bit of Gini's gain that breaks ties in a search
    counts, _ = _fixed_point(table)
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if len(counts) < 2:
        return 0.0
    score = row.textbook(_gain(row, counts, counts.sum(axis=1)))
    return score if row.per_row else score * float(table.sum())
