"""Peak memory, scaling with rows and threads, and the wait for the first fit."""

import resource
import sys

import numpy as np

import fasttree as ft
from benchmarks import Slow
from benchmarks.data import generate

IMPORTS = "import numpy as np; from fasttree import DecisionTreeClassifier; DecisionTreeClassifier"
EMPTY_CACHE = """
import os, tempfile
cache = tempfile.TemporaryDirectory()
os.environ["NUMBA_CACHE_DIR"] = cache.name
"""
FIRST_FIT = """
X = np.random.default_rng(0).standard_normal((20_000, 10), np.float32)
DecisionTreeClassifier(max_depth=10).fit(X, X[:, 0] * X[:, 1] > X[:, 2]).predict(X)
"""


def warm_model(n_jobs=None):
    """Return the tree of the main workload, with its kernels loaded."""
    model = ft.DecisionTreeClassifier(max_depth=10, min_samples_leaf=20, n_jobs=n_jobs)
    return model.fit(*generate(50_000, 28))


def peak_bytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


class Memory:
    """A fit on 10M x 28 float32 should add at most 0.75 times the size of X."""

    unit = "times the size of X"

    def setup_cache(self):
        """Make the data in another process, so that making it sets no peak here."""
        X, y = generate(10_000_000, 28)
        np.savez("rows", X=X, y=y)

    def track_peak_beyond_the_input(self):
        model = warm_model()
        with np.load("rows.npz") as rows:
            X, y = rows["X"], rows["y"]
        before = peak_bytes()
        model.fit(X, y)
        return (peak_bytes() - before) / X.nbytes


class Scaling(Slow):
    """Ten times the rows should take at most 12 times as long, and two threads gain 1.7 times."""

    params, param_names = ([200_000, 2_000_000], [1, 2]), ("rows", "threads")

    def setup(self, rows, threads):
        self.model, self.data = warm_model(threads), generate(rows, 28)

    def time_fit(self, rows, threads):
        self.model.fit(*self.data)


class FirstFit(Slow):
    """Each sample is a new process. The first fit ever may take 20 s, and a later one 1 s."""

    def setup(self):
        exec(IMPORTS + FIRST_FIT, {})  # fills the usual cache

    def timeraw_import(self):
        return IMPORTS

    def timeraw_with_an_empty_cache(self):
        return FIRST_FIT, EMPTY_CACHE + IMPORTS

    def timeraw_in_a_later_process(self):
        return FIRST_FIT, IMPORTS
