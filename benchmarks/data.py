"""Seeded data for the benchmarks. It needs NumPy and pandas only, as some peers run without us."""

from pathlib import Path

import numpy as np
import pandas as pd

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


def generate(rows, columns, classes=2, dtype="float32", random_share=0.0, seed=0):
    """Return normal features, every fourth exponentiated, and a target; real if `classes` is 0.

    The target has a linear part, a product, a sine, a step and noise. A `random_share` of it is
    then shuffled.
    """
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns), dtype=np.dtype(dtype))
    at = [X[:, j % columns].astype(float) for j in range(9)]
    y = at[0] - 0.7 * at[1] + 0.5 * at[2] + 0.3 * at[3] + at[4] * at[5] + np.sin(2 * at[6])
    y += (at[7] > 0.5) + 0.2 * at[8] + 0.7 * rng.standard_normal(rows)
    np.exp(X[:, 3::4], out=X[:, 3::4])
    if random_share:
        y = np.where(rng.random(rows) < random_share, rng.permutation(y), y)
    if classes:
        y = np.searchsorted(np.quantile(y, np.arange(1, classes) / classes), y)
    return X, y


def real(name):
    """Return a real data set from beside the checkout. asv skips on NotImplementedError."""
    if not (SHARED / f"{name}.parquet").exists():
        raise NotImplementedError(f"../shared/data/{name}.parquet is not on this machine")
    frame = pd.read_parquet(SHARED / f"{name}.parquet")
    return frame.drop(columns="target"), frame["target"].to_numpy()
