"""Passes over a tree's node arrays. A child's number is always above its parent's."""

from fasttree.kernels.runtime import U8, Span, kernel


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
