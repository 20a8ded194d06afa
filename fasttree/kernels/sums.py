"""The statistics that criteria read: a node's totals, and running sums over ordered buckets.

Statistics are fixed-point integers, so sums are exact, whatever their order, and subtraction loses
nothing. A *cell* is the `width` lanes of one bucket of rows; `layouts.py` says what each holds.
A *column* is a lane that criteria score: one class's weight, or one output's weighted sum.
"""

from fasttree.kernels.runtime import Ref, Span, Struct


class Totals(Struct):
    """A node's sums. `lanes` and `sums` list its columns, without the classes that it lacks."""

    count: int
    weight: int
    n_columns: int
    lanes: Span[int]
    sums: Span[int]
    paired: bool  # two classes: the first column, the lighter class, implies the other
    narrow: bool  # all sums are from 0 to 2^52, and there is no ridge
    ridge: float  # the L2 penalty, as a weight
    square_scale: float  # what a square was multiplied by before it was stored
    spread: float  # the total Gini impurity or sum of squares, or 0 where that is unknown
    widest: float  # the most Gini impurity that a unit of weight can have
    scale: float  # what ties are relative to, in the units of the criterion's gain


class Scan(Struct):
    """Candidate splits. Position i sends the first i buckets left, and bucket i lies after it."""

    node: Ref[Totals]
    floor: float  # a bound below this need not be kept
    pitch: int
    sums: Span[int]  # one row of `pitch` positions for each lane
    counts: Span[int]
    weights: Span[int]
    squares: Span[int]
    gains: Span[float]
    bounds: Span[float]
    spare: Span[float]
