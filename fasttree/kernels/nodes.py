"""Passes over a tree's node arrays. A child's number is always above its parent's."""

from fasttree.kernels.runtime import I32, U8, Span, kernel


@kernel
def count_depths(left: Span[int], right: Span[int], free: Span[U8], depths: Span[int]) -> None:
    """Set each node's depth. A step to a `free` node does not count."""
    for node in range(left.size):
        if left[node] >= 0:
            depths[left[node]] = depths[node] + 1 - free[left[node]]
            depths[right[node]] = depths[node] + 1 - free[right[node]]


@kernel
def add_upward(left: Span[int], right: Span[int], values: Span[float], width: int) -> None:
    """Make each inner node's `width` values the sum of its children's."""
    for node in range(left.size - 1, -1, -1):
        for k in range(width if left[node] >= 0 else 0):
            values[node * width + k] = (
                values[left[node] * width + k] + values[right[node] * width + k]
            )


@kernel
def count_classes(
    leaves: Span[I32],
    rows: Span[I32],
    slots: Span[I32],
    weights: Span[float],
    counts: Span[int],
    sums: Span[float],
) -> None:
    """Add each row (all, if `rows` is empty) to its leaf's count and its class's weight."""
    n_outputs, width = slots.size // leaves.size, sums.size // counts.size
    for i in range(rows.size or leaves.size):
        row = rows[i] if rows.size else i
        leaf, weight = leaves[row], weights[row] if weights.size else 1.0
        counts[leaf] += 1
        for output in range(n_outputs):
            sums[leaf * width + slots[row * n_outputs + output]] += weight


@kernel
def sum_values(
    leaves: Span[I32],
    rows: Span[I32],
    values: Span[float],
    weights: Span[float],
    gradients: bool,
    sums: Span[float],
    n_outputs: int,
) -> None:
    """Sum each leaf as count, weight, squares, and then a pivot and a sum for each output.

    Sums are of distances from the leaf's first value, so an offset costs no digits and a pure
    leaf's mean is exact. Gradients are summed as they are.
    """
    width = 3 + 2 * n_outputs
    for i in range(rows.size or leaves.size):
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


@kernel
def pool_upward(
    left: Span[int],
    right: Span[int],
    weights: Span[float],
    means: Span[float],
    squares: Span[float],
) -> None:
    """Give each inner node the mean and the sum of squares of its children together."""
    width = means.size // left.size
    for node in range(left.size - 1, -1, -1):
        a, b = left[node], right[node]
        if a >= 0:
            share = weights[b] / weights[node] if weights[node] else 0.0
            squares[node] = squares[a] + squares[b]
            for k in range(width):
                gap = means[b * width + k] - means[a * width + k]
                means[node * width + k] = means[(b if share > 0.5 else a) * width + k] + gap * (
                    share - (share > 0.5)
                )
                squares[node] += weights[a] * share * gap * gap


@kernel
def clip_downward(
    left: Span[int],
    right: Span[int],
    directions: Span[int],
    values: Span[float],
    limits: Span[float],
) -> None:
    """Clip node values so that each node's children keep its direction, whatever lies below them.

    `limits` holds a lower and an upper one for each node, and starts unlimited.
    """
    for node in range(left.size):
        lower, upper = limits[2 * node], limits[2 * node + 1]
        values[node] = min(max(values[node], lower), upper)
        a, b = (left[node], right[node]) if directions[node] >= 0 else (right[node], left[node])
        if a >= 0:
            middle = min(max(values[a] / 2 + values[b] / 2, lower), upper)
            limits[2 * a], limits[2 * a + 1] = lower, middle if directions[node] else upper
            limits[2 * b], limits[2 * b + 1] = middle if directions[node] else lower, upper


@kernel
def inherit_downward(left: Span[int], right: Span[int], keeps: Span[U8], source: Span[int]) -> None:
    """Set each node's source to itself where `keeps`, and else to its parent's source."""
    for node in range(left.size):
        for child in (left[node], right[node]):
            if child >= 0:
                source[child] = child if keeps[child] else source[node]


@kernel
def trace_paths(parents: Span[int], leaves: Span[int], starts: Span[int], nodes: Span[int]) -> None:
    """Write each row's path from the root to its leaf to `nodes[starts[row]:starts[row + 1]]`."""
    for row in range(leaves.size):
        node = leaves[row]
        for at in range(starts[row + 1] - 1, starts[row] - 1, -1):
            nodes[at] = node
            node = parents[node]
