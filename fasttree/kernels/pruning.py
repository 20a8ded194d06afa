"""The passes of pruning. A split's *gain* is its risk less that of its two children.

A joint is never cut alone: it stays or goes with the split that it continues.
"""

from fasttree.kernels.runtime import U8, Span, Struct, inline, kernel


class Worth(Struct):
    """A tree's splits with their gains. A sum of gains within a node's `slack` is rounding."""

    left: Span[int]
    right: Span[int]
    joint: Span[U8]
    gains: Span[float]
    slack: Span[float]


class Links(Struct):
    """Weakest links. Cutting one at its alpha undoes `sizes` splits, whose gains it then holds.

    The links of a subtree form a skew heap with the greatest alpha on top. -1 is no link.
    """

    alphas: Span[float]
    sizes: Span[int]
    heaps: Span[int]
    first: Span[int]
    second: Span[int]


@kernel
def mark_cuts(tree: Worth, alpha: float, cut: Span[U8]) -> None:
    """Mark the splits whose best subtree gains at most alpha a split. It consumes the gains."""
    left, right, surplus = tree.left, tree.right, tree.gains
    for node in range(left.size - 1, -1, -1):
        if left[node] >= 0:
            surplus[node] += surplus[left[node]] + surplus[right[node]] - alpha
            cut[node] = tree.joint[node] == 0 and surplus[node] <= tree.slack[node]
        if left[node] < 0 or cut[node]:
            surplus[node] = 0.0


@kernel
def renumber(
    left: Span[int], right: Span[int], cut: Span[U8], numbers: Span[int], kept: Span[int]
) -> int:
    """Number the nodes that stay in preorder, list them in `kept`, and return how many they are.

    A node below a cut gets the number of the leaf that replaces it.
    """
    for node in range(left.size - 1, -1, -1):  # each subtree's size, until its number is known
        splits = left[node] >= 0 and cut[node] == 0
        numbers[node] = 1 + numbers[left[node]] + numbers[right[node]] if splits else 1
    count, numbers[0], kept[0] = numbers[0], 0, 0
    for node in range(left.size):
        a, b, own = left[node], right[node], numbers[node]
        if a >= 0 and kept[own] == node and cut[node] == 0:
            numbers[b] = own + 1 + numbers[a]
            numbers[a] = own + 1
            kept[numbers[a]], kept[numbers[b]] = a, b
        elif a >= 0:
            numbers[a] = numbers[b] = own
    return count


@inline
def _merge(links: Links, a: int, b: int) -> int:
    """Merge two heaps, and return the top."""
    alphas, first, second = links.alphas, links.first, links.second
    if a < 0 or b < 0:
        return max(a, b)
    if alphas[b] > alphas[a]:
        a, b = b, a
    top = tail = a
    while b >= 0:
        a = second[tail]
        if a < 0 or alphas[b] > alphas[a]:
            a, b = b, a
        second[tail], first[tail] = first[tail], a
        tail = a
    return top


@kernel
def find_links(tree: Worth, links: Links) -> None:
    """Give each split the least alpha that removes it, and a size only if it is a weakest link.

    From the leaves up, a split absorbs the links below it that would outlast it.
    """
    left, right, gains = tree.left, tree.right, tree.gains
    alphas, sizes = links.alphas, links.sizes
    for node in range(left.size - 1, -1, -1):
        if left[node] < 0:
            continue
        heap, sizes[node] = _merge(links, links.heaps[left[node]], links.heaps[right[node]]), 1
        for child in (left[node], right[node]):
            if tree.joint[child]:
                gains[node] += gains[child]
                sizes[node], sizes[child] = sizes[node] + sizes[child], 0
        if tree.joint[node] == 0:
            while heap >= 0 and alphas[heap] * sizes[node] >= gains[node] - tree.slack[node]:
                gains[node] += gains[heap]
                sizes[node], sizes[heap] = sizes[node] + sizes[heap], 0
                heap = _merge(links, links.first[heap], links.second[heap])
            alphas[node] = gains[node] / sizes[node] if gains[node] > tree.slack[node] else 0.0
            links.first[node], heap = heap, node
        links.heaps[node] = heap
    for node in range(left.size):
        for child in (left[node], right[node]):
            if child >= 0 and left[child] >= 0:
                alphas[child] = min(alphas[child], alphas[node]) if sizes[child] else alphas[node]


class Residuals(Struct):
    """Rows with their leaves, and for each node the sums of their losses and of those squared."""

    parents: Span[int]
    predictions: Span[float]
    leaves: Span[int]
    values: Span[float]
    weights: Span[float]
    absolute: bool
    sums: Span[float]


@kernel
def sum_residuals(rows: Residuals, n_outputs: int) -> None:
    """Add each row's absolute or squared error to every node on its path."""
    parents, predictions, values, sums = rows.parents, rows.predictions, rows.values, rows.sums
    for row in range(rows.leaves.size):
        node, weight = rows.leaves[row], rows.weights[row]
        while node >= 0:
            loss = 0.0
            for k in range(n_outputs):
                gap = abs(values[row * n_outputs + k] - predictions[node * n_outputs + k])
                loss += gap if rows.absolute else gap * gap
            sums[2 * node] += weight * loss
            sums[2 * node + 1] += weight * loss * loss
            node = parents[node]
