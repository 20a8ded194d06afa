"""Checks of single arguments, with errors that name them."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def is_whole(value: Any) -> bool:
    """Tell whether a value is an integer, and not a boolean."""
    return isinstance(value, Integral) and not isinstance(value, bool)


def require(name: str, value: Any, valid: bool, wanted: str) -> None:
    """Refuse an argument that is not valid."""
    if not valid:
        raise ValueError(f"{name} must be {wanted}, not {value!r}")


def check_whole(name: str, value: Any, least: int, optional: bool = False) -> None:
    """Require an integer of at least some size, or None if it is optional."""
    valid = (optional and value is None) or (is_whole(value) and value >= least)
    require(name, value, valid, f"an integer of at least {least}" + " or None" * optional)


def check_real(name: str, value: Any, least: float = 0.0, most: float = math.inf) -> None:
    """Require a number in a closed range."""
    valid = isinstance(value, Real) and least <= float(value) <= most
    require(name, value, valid, f"a number from {least:g} to {most:g}")


def check_share(name: str, value: Any) -> None:
    """Require a number above 0 and at most 1."""
    require(name, value, isinstance(value, Real) and 0 < float(value) <= 1, "above 0 and at most 1")


def check_option(name: str, value: Any, options: Collection[Any]) -> None:
    """Require one of some strings."""
    valid = (value is None or isinstance(value, str)) and value in options
    require(name, value, valid, "one of " + ", ".join(map(repr, options)))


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
