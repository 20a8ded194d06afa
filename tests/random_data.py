"""Seeded tables and targets with what makes search hard: ties, gaps, tails and noise."""

import numpy as np

COLUMNS = [
    lambda rng, n: rng.normal(size=n),
    lambda rng, n: rng.lognormal(0, 4, n),
    lambda rng, n: rng.standard_cauchy(n),
    lambda rng, n: rng.integers(0, 5, n),
    lambda rng, n: rng.integers(-400, 400, n),
    lambda rng, n: rng.normal(size=n).round(2),
    lambda rng, n: 1.8e9 + rng.integers(0, 10**6, n),
    lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.2),
    lambda rng, n: np.sort(rng.random(n)) * 1e-200,
    lambda rng, n: np.where(rng.random(n) < 0.05, rng.choice([-np.inf, np.inf], n), rng.random(n)),
]


def random_table(rng, n, width=4, gaps=True):
    X = np.column_stack([COLUMNS[k](rng, n) for k in rng.choice(len(COLUMNS), width)]).astype(float)
    if gaps:
        X[rng.random(X.shape) < rng.choice([0, 0, 0.02, 0.5], width)] = np.nan
    return X


def random_signal(rng, X):
    """Return values that depend on the columns' ranks strongly, weakly or not at all."""
    ranks = X.argsort(0).argsort(0) / len(X)
    steps = (ranks > rng.random(X.shape[1]) ** 3) @ rng.normal(size=X.shape[1])
    smooth = np.sin(9 * ranks[:, 0]) + ranks[:, -1]
    noise = rng.normal(size=len(X)) if rng.random() < 0.7 else rng.standard_t(2, len(X))
    return rng.choice([0, 0.2, 3]) * (steps + smooth) + noise


def random_labels(rng, X, n_classes):
    signal = random_signal(rng, X)
    return np.searchsorted(
        np.quantile(signal, np.sort(rng.uniform(0.02, 0.98, n_classes - 1))), signal
    )


def random_weights(rng, n):
    options = [None, rng.integers(1, 4, n).astype(float), rng.lognormal(0, 2, n)]
    return options[rng.integers(3)]
