"""Read several tables as one, without copying them together."""

from fasttree.kernels.columns import Columns
from fasttree.kernels.lookup import bin_of
from fasttree.kernels.runtime import I32, Span, Struct, kernel


class Stack(Struct):
    """Tables on top of one another. `columns` comes first, so that its address is the stack's."""

    columns: Columns
    parts: Span[Columns]
    last_rows: Span[float]


@kernel
def read_stacked(
    stack: Stack, feature: int, first: int, rows: Span[I32], n: int, out: Span[float]
) -> None:
    """Serve as `Columns.read`: pass each run of rows on to the table that holds it."""
    at = 0
    while at < n:
        place = bin_of(stack.last_rows, stack.parts.size, first + (rows[at] if rows.size else at))
        part, stop = stack.parts[place], int(stack.last_rows[place]) + 1 - first
        start = stop - part.n_rows
        if rows.size:
            end = at + 1
            while end < n and start <= rows[end] < stop:
                end += 1
            part.read(part, feature, -start, rows + at, end - at, out + at)
        else:
            end = min(n, stop)
            part.read(part, feature, at - start, rows, end - at, out + at)
        at = end
