"""CHAID's merging of one column's categories. p-values are natural logarithms throughout."""

import math

from fasttree.kernels.runtime import Span, Struct, inline, kernel

ERFC_LIMIT = 600.0  # erfc(sqrt(x)) underflows soon after, and its series is then good to 1e-10


class Merger(Struct):
    """Categories on their way to groups. A group lives in the first of its categories."""

    table: Span[float]  # [category, class]
    n_classes: int
    rows: Span[int]
    owners: Span[int]  # each category's own number at first
    after: Span[int]  # each group's neighbour: its number plus one at first
    partners: Span[int]  # each group's most similar one, or -1
    likeness: Span[float]  # the p-value of that pair
    ordered: bool
    floating: int  # the missing category of an ordered column, which is the last, or else -1
    ratio: bool  # test by the likelihood ratio, not by Pearson's statistic
    log_alpha: float
    min_rows: int


@inline
def _log_sum(a: float, b: float) -> float:
    high = max(a, b)
    return high if high == -math.inf else high + math.log1p(math.exp(min(a, b) - high))


@kernel
def log_tail(statistic: float, dof: int) -> float:
    """Return the upper tail of chi-square, a finite sum for whole degrees of freedom."""
    x = statistic / 2
    if dof < 1 or x <= 0:
        return 0.0
    total, power, term = -math.inf, 0.0, -x
    if dof % 2:
        power, term = 0.5, math.log(4 * x / math.pi) / 2 - x
        if x < ERFC_LIMIT:
            total = math.log(math.erfc(math.sqrt(x)))
        else:
            series = (-1 + (1.5 - 3.75 / x) / x) / (2 * x)
            total = math.log1p(series) - x - math.log(math.pi * x) / 2
    for _ in range(dof // 2):
        total = _log_sum(total, term)
        power += 1
        term += math.log(x / power)
    return min(total, 0.0)


@kernel
def log_stirling(n: int, row: Span[float]) -> float:
    """Count the ways to part n items into `row.size - 1` groups. `row` is scratch."""
    for groups in range(row.size):
        row[groups] = -math.inf if groups else 0.0
    for _ in range(n):
        for groups in range(row.size - 1, 0, -1):
            row[groups] = _log_sum(row[groups] + math.log(groups), row[groups - 1])
        row[0] = -math.inf
    return row[row.size - 1]


@inline
def _discrepancy(observed: float, expected: float, ratio: bool) -> float:
    if ratio:
        return 2 * observed * math.log(observed / expected) if observed else 0.0
    return (observed - expected) * ((observed - expected) / expected)


@kernel
def statistic_of(table: Span[float], expected: Span[float], ratio: bool) -> float:
    """Return the test statistic of a table."""
    total = 0.0
    for i in range(table.size):
        total += _discrepancy(table[i], expected[i], ratio) if expected[i] else 0.0
    return total


@kernel
def _compare(merger: Merger, a: int, b: int) -> float:
    """Test two groups on the classes that they hold. A pair that may not merge gets -inf."""
    a, b = min(a, b), max(a, b)
    if a == b or (merger.ordered and merger.after[a] != b and b != merger.floating):
        return -math.inf
    one, other = merger.table + a * merger.n_classes, merger.table + b * merger.n_classes
    own = rest = statistic = 0.0
    for k in range(merger.n_classes):
        own, rest = own + one[k], rest + other[k]
    whole, dof = own + rest, -1
    for k in range(merger.n_classes):
        both = one[k] + other[k]
        if both:
            dof += 1
            statistic += _discrepancy(one[k], both * (own / whole), merger.ratio)
            statistic += _discrepancy(other[k], both * (rest / whole), merger.ratio)
    return log_tail(statistic, dof)


@inline
def _offer(merger: Merger, group: int, other: int) -> None:
    likeness = _compare(merger, group, other)
    if likeness > merger.likeness[group]:
        merger.partners[group], merger.likeness[group] = other, likeness


@kernel
def _find_partner(merger: Merger, group: int, start: int, stop: int) -> int:
    merger.partners[group], merger.likeness[group] = -1, -math.inf
    for other in range(start, stop):
        if merger.owners[other] == other:
            _offer(merger, group, other)
    return merger.partners[group]


@kernel
def _join(merger: Merger, a: int, b: int) -> None:
    a, b, width = min(a, b), max(a, b), merger.n_classes
    for k in range(width):
        merger.table[a * width + k] += merger.table[b * width + k]
    merger.rows[a] += merger.rows[b]
    merger.owners[b] = a
    if merger.after[a] == b:
        merger.after[a] = merger.after[b]


@inline
def _merge_alike(merger: Merger, stop: int, groups: int) -> int:
    """Merge the most similar pair before `stop`, again and again. Return the groups left.

    Each group remembers its best partner among the later ones, so a merge costs few tests.
    """
    owners, partners, likeness = merger.owners, merger.partners, merger.likeness
    for group in range(stop):
        _find_partner(merger, group, group + 1, stop)
    while groups > 2:
        a = 0
        for group in range(stop):
            if owners[group] == group and likeness[group] > likeness[a]:
                a = group
        if not likeness[a] > merger.log_alpha:
            break
        b = partners[a]
        _join(merger, a, b)
        groups -= 1
        for group in range(b):
            if owners[group] == group and (partners[group] == a or partners[group] == b):
                _find_partner(merger, group, group + 1, stop)
            elif owners[group] == group and group < a:
                _offer(merger, group, a)
    return groups


@kernel
def merge(merger: Merger) -> None:
    """Merge alike categories, then the floating one, then groups that are too small.

    It leaves each category's group in `owners`, and each group's sums in its row of `table`.
    """
    owners, rows, n, floating = merger.owners, merger.rows, merger.owners.size, merger.floating
    groups = _merge_alike(merger, n - (floating >= 0), n)
    if floating >= 0 and groups > 2:
        partner = _find_partner(merger, floating, 0, n)
        if merger.likeness[floating] > merger.log_alpha:
            _join(merger, partner, floating)
    while True:
        smallest = 0
        for group in range(n):
            if owners[group] == group and rows[group] < rows[smallest]:
                smallest = group
        if rows[smallest] >= merger.min_rows or _find_partner(merger, smallest, 0, n) < 0:
            break
        _join(merger, smallest, merger.partners[smallest])
    for category in range(n):
        owners[category] = owners[owners[category]]
