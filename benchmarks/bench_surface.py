"""The rest of scikit-learn's trees. Each case should fit at least twice as fast as there."""

import functools

import numpy as np
import scipy.sparse
import sklearn.tree

import fasttree as ft
from benchmarks import Slow
from benchmarks.data import generate

LIBRARIES = {"fasttree": ft, "sklearn": sklearn.tree}
CASES = {
    "multi-output": {},
    "sparse": {},
    "poisson": {"criterion": "poisson"},
    "absolute error": {"criterion": "absolute_error"},
    "random splits": {"splitter": "random"},
}


def sparse_rows(rows, columns=100_000, per_row=10):
    """Return rows whose columns are as unevenly common as words, and a noisy linear target."""
    rng = np.random.default_rng(0)
    places = (columns ** rng.random(rows * per_row)).astype(np.int32)
    starts = np.arange(rows + 1, dtype=np.int32) * per_row
    X = scipy.sparse.csr_array(
        (rng.random(len(places), np.float32), places, starts), (rows, columns)
    )
    X.sum_duplicates()
    return X, X @ rng.normal(size=columns) + 0.3 * rng.normal(size=rows)


@functools.cache
def data(case, rows):
    if case == "sparse":
        return sparse_rows(rows)
    X, y = generate(rows, 10, classes=0)
    if case == "multi-output":
        return X, np.column_stack([y, y * X[:, 1], X[:, 8] - y])
    return X, np.random.default_rng(0).poisson(np.exp(y / 3)) if case == "poisson" else y


class Surface(Slow):
    params = list(CASES), [100_000, 1_000_000], list(LIBRARIES)
    param_names = "case", "rows", "library"
    repeat = 1, 3, 20  # one to three samples, for at most so many seconds

    def setup(self, case, rows, library):
        kind = LIBRARIES[library].DecisionTreeRegressor
        self.model = kind(max_depth=10, min_samples_leaf=20, random_state=0, **CASES[case])
        self.model.fit(*data(case, 10_000))
        self.data = data(case, rows)

    def time_fit(self, *_):
        self.model.fit(*self.data)
