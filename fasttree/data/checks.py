"""Checks of single arguments, with errors that name them."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray


def is_whole(value: Any) -> bool:
    """Tell whether a value is an integer, and not a boolean."""
    return isinstance(value, (int, Integral)) and not isinstance(value, bool)


def refuse(name: str, value: Any, wanted: str) -> NoReturn:
    """Say what an argument should have been."""
    raise ValueError(f"{name} must be {wanted}, not {value!r}")


def require(name: str, value: Any, valid: bool, wanted: str) -> None:
    """Refuse an argument that is not valid."""
    if not valid:
        refuse(name, value, wanted)


def check_whole(name: str, value: Any, least: int, optional: bool = False) -> None:
    """Require an integer of at least some size, or None if it is optional."""
    if not (optional if value is None else is_whole(value) and value >= least):
        refuse(name, value, f"an integer of at least {least}" + " or None" * optional)


def check_real(name: str, value: Any, least: float = 0.0, most: float = math.inf) -> None:
    """Require a number in a closed range."""
    if not (isinstance(value, (float, Real)) and least <= float(value) <= most):
        refuse(name, value, f"a number from {least:g} to {most:g}")


def check_share(name: str, value: Any) -> None:
    """Require a number above 0 and at most 1."""
    require(name, value, isinstance(value, Real) and 0 < float(value) <= 1, "above 0 and at most 1")


def check_option(name: str, value: Any, options: Collection[Any]) -> None:
    """Require one of some strings."""
    if not ((value is None or isinstance(value, str)) and value in options):
        refuse(name, value, "one of " + ", ".join(map(repr, options)))


def check_flag(name: str, value: Any) -> None:
    """Require a boolean."""
    require(name, value, isinstance(value, bool | np.bool_), "True or False")


def check_n_jobs(value: Any) -> None:
    """Require None or a number of threads."""
    require(
        "n_jobs",
        value,
        value is None or (is_whole(value) and value != 0),
        "None or a non-zero integer",
    )


def check_indices(given: Any, size: int, name: str) -> NDArray[Any]:
    """Return indices or a mask as checked indices."""
    indices = np.asarray(given)
    if indices.dtype == bool and indices.shape == (size,):
        indices = np.flatnonzero(indices)
    if indices.ndim != 1 or not indices.size or indices.dtype.kind not in "iu":
        raise ValueError(f"{name} must be one or more integer indices, or a mask of {size} items")
    if indices.min() < 0 or indices.max() >= size:
        raise ValueError(f"{name} holds an index out of range: they run from 0 to {size - 1}")
    return indices
