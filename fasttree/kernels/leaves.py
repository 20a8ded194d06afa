"""Passes over rows that know their leaves. A task takes one of `n_parts` equal stretches."""

from fasttree.kernels.runtime import I32, Span, Struct, inline, kernel


class LeafRows(Struct):
    """Some rows, or all if `rows` is empty, their target, and `sums[part, node, width]`."""

    leaves: Span[I32]
    rows: Span[I32]
    slots: Span[I32]
    values: Span[float]
    weights: Span[float]
    gradients: bool
    n_outputs: int
    n_parts: int
    width: int
    sums: Span[float]


@inline
def _stretch(state: LeafRows, part: int) -> tuple[int, int, Span[float]]:
    n, n_parts = state.rows.size or state.leaves.size, state.n_parts
    sums = state.sums + state.sums.size // n_parts * part
    return n * part // n_parts, n * (part + 1) // n_parts, sums


@kernel
def count_classes(state: LeafRows, _: int, part: int) -> None:
    """Sum each leaf as its count, and then each class's weight."""
    leaves, rows, slots, weights = state.leaves, state.rows, state.slots, state.weights
    n_outputs, width, (start, stop, sums) = state.n_outputs, state.width, _stretch(state, part)
    for i in range(start, stop):
        row = rows[i] if rows.size else i
        own, weight = sums + leaves[row] * width, weights[row] if weights.size else 1.0
        own[0] += 1
        own[1 + slots[row * n_outputs]] += weight
        for output in range(1, n_outputs):
            own[1 + slots[row * n_outputs + output]] += weight


@kernel
def sum_values(state: LeafRows, _: int, part: int) -> None:
    """Sum each leaf as count, weight, squares, and then a pivot and a sum for each output.

    Sums are of distances from the leaf's first value, so an offset costs no digits and a pure
    leaf's mean is exact. Gradients are summed as they are.
    """
    leaves, rows, values, weights = state.leaves, state.rows, state.values, state.weights
    n_outputs, width, (start, stop, sums) = state.n_outputs, state.width, _stretch(state, part)
    gradients = state.gradients
    for i in range(start, stop):
        row = rows[i] if rows.size else i
        own, weight = sums + leaves[row] * width, weights[row] if weights.size else 1.0
        if gradients:
            own[4] -= values[row]
        for output in range(0 if gradients else n_outputs):
            value = values[row * n_outputs + output]
            if own[0] == 0:
                own[3 + 2 * output] = value
            distance = value - own[3 + 2 * output]
            own[4 + 2 * output] += weight * distance
            own[2] += weight * distance * distance
        own[0] += 1
        own[1] += weight
