"""The rule that sends a value left or right, in training and in prediction."""

from fasttree.kernels.runtime import inline


@inline
def goes_right(value: float, threshold: float, missing_right: bool) -> bool:
    """Tell whether a value is above the threshold, or is missing where those go right."""
    return (value > threshold) | ((value != value) & missing_right)


@inline
def level_of(value: float, missing: int) -> int:
    """Return the level that a category column's value stands for. Missing is the last."""
    return int(value) if 0 <= value < missing else missing
