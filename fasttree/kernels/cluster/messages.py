"""What the client asks of every shard, in structs without addresses, and what it gets back.

A node's *place* is its number among the nodes whose entries a shard keeps side by side.
"""

from fasttree.kernels.runtime import I32, Ref, Span, Struct

NEITHER = -1


class Order(Struct):
    """Divide a node. The children of the i-th order get the places 2i and 2i + 1."""

    place: int
    feature: int
    low: float
    high: float
    missing_left: bool
    default_branch: int
    n_levels: int  # how many it takes of the levels that come with the orders
    built: int  # the side whose histogram is wanted, or NEITHER


class Bucket(Struct):
    """Describe a node's rows between two values, which could hold its best threshold.

    The buckets of one node and feature lie side by side, in rising order.
    """

    node: int  # its number in the client's cohort
    place: int
    feature: int
    code: int  # of the bin that it lies in
    origin: int  # that bin's number among those that were gathered together
    low: float
    high: float
    count: int
    bound: float
    part_bits: int  # 0 asks for the rows, and more for a histogram of so many bits
    first_part: int


class Gathered(Struct):
    """Rows' values and entries, and the number of the bin or the bucket that owns each."""

    n: int
    owners: Span[I32]
    keys: Span[float]
    entries: Span[int]


class Answer(Struct):
    """The rows of some buckets, and the cells and ranges of the parts of the others."""

    rows: Ref[Gathered]
    cells: Span[int]
    low: Span[float]
    high: Span[float]
