"""Draw the rows of a forest's trees."""

import math
import warnings
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.data.checks import is_whole, require
from fasttree.data.limits import MAX_ROWS, check_limit
from fasttree.engine import Target

FEW_DRAWS = 10


class Bootstrap(NamedTuple):
    """How each tree's rows are drawn. `shares` is the running total of uneven weights."""

    n_rows: int
    draws: int | None = None  # None takes every row once
    shares: NDArray[np.float64] | None = None

    def counts(self, seed: int) -> NDArray[np.int64]:
        """Return how often each row is drawn."""
        rng, n = np.random.default_rng(seed), self.n_rows
        if self.draws is None:
            return np.ones(n, np.int64)
        if self.shares is None:
            return np.bincount(rng.integers(n, size=self.draws), minlength=n)
        points = np.sort(rng.random(self.draws)) * self.shares[-1]
        return np.diff(np.searchsorted(points, self.shares), prepend=0)


def plan_bootstrap(target: Target, size: Any) -> Bootstrap:
    """Resolve `max_samples`. Rows are drawn in proportion to their weights."""
    valid = size is None or (isinstance(size, Real) and 0 < float(size) < math.inf)
    require("max_samples", size, valid, "None, a count, or a share of the total weight")
    n_rows, even = target.n_rows, target.weight is None and target.counted is None
    shares = None if even else np.cumsum(target.true_weight() / target.unit)
    if size is not None and not is_whole(size):
        size *= target.unit * (n_rows if shares is None else float(shares[-1]))
        if size < FEW_DRAWS <= n_rows:
            message = f"max_samples is a share of the total weight, so it draws {size:g} rows"
            warnings.warn(message, stacklevel=3)
    check_limit("rows drawn by max_samples", size or 0, MAX_ROWS)
    return Bootstrap(n_rows, n_rows if size is None else max(int(size), 1), shares)
