"""The largest inputs that fasttree takes."""

MAX_ROWS = 2**31 - 2**16  # row numbers are int32, and loops step past the last by a chunk
MAX_COLUMNS = 2**28
MAX_CLASSES = 2**15
MAX_LEVELS = 2**24  # a level's number is held in a float32
MAX_LEVELS_BY_CLASSES = 2**28  # the cells of one column's sums per level


def check_limit(what: str, size: int, limit: int) -> None:
    """Refuse a size past its limit."""
    if size > limit:
        raise ValueError(f"too many {what}: {size:,} is past fasttree's limit of {limit:,}")
