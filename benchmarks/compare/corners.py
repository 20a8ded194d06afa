"""Awkward inputs, each made from the usual features and labels. All are held to twice the peers."""

import numpy as np
import pandas as pd


def _frame(X):
    return pd.DataFrame(X).add_prefix("x")


def _polars(X):
    import polars

    return polars.from_pandas(_frame(X))


def _arrow(X):
    import pyarrow

    return pyarrow.Table.from_pandas(_frame(X))


def _noise(X):
    return np.random.default_rng(1).random(X.shape)


def _one_hot(X):
    levels = np.digitize(X[:, :8], np.linspace(-2, 2, 11))
    return (levels[:, :, None] == np.arange(12)).reshape(len(X), -1).astype(np.float32)


def _strings(X):
    frame = _frame(X[:, :10])
    for name, levels in (("x0", 20), ("x1", 200), ("x2", 20_000)):
        frame[name] = "level " + pd.qcut(frame[name], levels, labels=False).astype(str)
    return frame


def _of_features(change):
    return lambda X, y: (change(X), y)


def _sorted(X, y):
    order = np.argsort(X[:, 0])
    return X[order], y[order]


def _rare_class(X, y):
    return X, (y & (X[:, 0] > 2.5) & (X[:, 1] < 0)).astype(int)


def _staircase(X, y):
    """Each split can only peel off the top of one column."""
    return X, (np.log(np.argsort(np.argsort(-X[:, 0])) + 1.0) * 12).astype(int) % 2


CHANGES = {
    "Fortran order": _of_features(np.asfortranarray),
    "float64": _of_features(lambda X: X.astype(float)),
    "integers": _of_features(lambda X: (X * 1000).astype(np.int64)),
    "bytes": _of_features(lambda X: (X * 20 + 100).clip(0, 255).astype(np.uint8)),
    "pandas": _of_features(_frame),
    "Polars": _of_features(_polars),
    "Arrow": _of_features(_arrow),
    "sorted": _sorted,
    "constant": _of_features(lambda X: X * (np.arange(X.shape[1]) < 6)),
    "duplicated": _of_features(lambda X: np.tile(X[:, :4], 7)),
    "mostly missing": _of_features(lambda X: np.where(_noise(X) < 0.8, np.nan, X)),
    "half zeros": _of_features(lambda X: X * (_noise(X) < 0.5)),
    "uniform": _of_features(lambda X: X.argsort(0).argsort(0) / np.float32(len(X))),
    "skewed": _of_features(lambda X: np.exp(8 * X.clip(-5, 5))),
    "one-hot": _of_features(_one_hot),
    "strings": _of_features(_strings),
    "rare class": _rare_class,
    "unbalanced": _staircase,
}
