"""Fit one model on Dask and on one machine, and compare the two."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd

import fasttree as ft
import fasttree.dask
from fasttree.tree import STATISTICS, STRUCTURE

CLASSIFIER, REGRESSOR = "DecisionTreeClassifier", "DecisionTreeRegressor"


def assert_same_tree(ours, theirs, exactly=False):
    assert ours.schema_ == theirs.schema_
    for name in STRUCTURE + STATISTICS:
        got, wanted = getattr(ours.tree_, name), getattr(theirs.tree_, name)
        if exactly or name in STRUCTURE:
            np.testing.assert_array_equal(got, wanted, name, strict=True)
        else:
            np.testing.assert_allclose(
                got, wanted, 1e-9, 1e-12 * np.abs(wanted).max(), err_msg=name
            )


def spread(values, n_parts):
    if isinstance(values, np.ndarray):
        return da.from_array(values, (-(-len(values) // n_parts), *values.shape[1:]))
    return None if values is None else dd.from_pandas(values, n_parts, sort=False)


def fit_both(kind, X, y, weight=None, n_parts=8, **params):
    theirs = getattr(ft, kind)(**params).fit(X, y, weight)
    ours = getattr(fasttree.dask, kind)(**params)
    ours.fit(*(spread(values, n_parts) for values in (X, y, weight)))
    plain = weight is None and not {"class_weight", "cost_matrix"} & params.keys()
    assert_same_tree(ours, theirs, exactly=kind == CLASSIFIER and plain)
    return ours


def mixed_frame(seed, n=3000):
    """Return numbers with gaps, and categories of 6, 40 and 400 levels, with a signal in all."""
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(n, 3))
    X, signal = pd.DataFrame(numbers, columns=list("abc")), numbers @ [1, -0.7, 0.3]
    for levels in (6, 40, 400):
        codes = rng.integers(0, levels, n)
        X[f"of {levels}"] = [f"level {code}" for code in codes]
        signal += rng.normal(size=levels)[codes]
    return X.mask(rng.random(X.shape) < 0.03), signal + rng.normal(size=n)


def classes_of(signal, n_classes):
    return np.searchsorted(np.quantile(signal, np.arange(1, n_classes) / n_classes), signal)
