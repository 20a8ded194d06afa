"""Programs that could abort or hang, and so run in a process of their own.

usage: python -m tests.scenarios NAME
"""

import contextlib
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numba
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.ensemble
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import fasttree as ft
from fasttree.data import limits
from fasttree.engine import thread_count
from tests.models import assert_same_bits, trees_of
from tests.random_data import random_labels, random_signal, random_table

SECONDS = 400  # enough to compile everything on a busy machine


def run(scenario, **environment):
    """Run a scenario in a new process, which must end well and in time."""
    command = [sys.executable, "-m", __name__, scenario.__name__]
    result = subprocess.run(
        command,
        cwd=Path(__file__).parent.parent,
        env=os.environ | {"OMP_WAIT_POLICY": "passive"} | environment,
        capture_output=True,
        text=True,
        timeout=SECONDS,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def noise(n_rows, width=6):
    rng = np.random.default_rng(0)
    return rng.random((n_rows, width), np.float32), rng.integers(2, size=n_rows)


def small_fit():
    assert ft.DecisionTreeClassifier().fit([[0], [1]], [0, 1]).predict([[1], [0]]).tolist() == [
        1,
        0,
    ]


def fingerprint(which):
    """Fit and predict on enough rows to use threads."""
    X, y = noise(20_000)
    model = [
        ft.DecisionTreeClassifier(max_depth=8),
        ft.RandomForestClassifier(2, max_depth=4, random_state=0),
        ft.GradientBoostingClassifier(n_estimators=2),
    ][which % 3]
    return joblib.hash(model.fit(X, y).predict_proba(X))


def threads_and_children():
    X, y = noise(500)
    sklearn.ensemble.HistGradientBoostingClassifier(max_iter=1).fit(X, y)  # another user of OpenMP
    with multiprocessing.get_context("fork").Pool(1) as pool:
        before = pool.map(fingerprint, range(3))
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(fingerprint, range(18))) == before * 6
    assert list(map(fingerprint, range(3))) == before
    assert thread_count(None) == 1 or numba.threading_layer() == numba.config.THREADING_LAYER
    with ThreadPoolExecutor(2) as busy:  # so that the children are made in the middle of a fit
        running = busy.map(fingerprint, range(12))
        for method in ("fork", "fork", "forkserver", "spawn"):
            with multiprocessing.get_context(method).Pool(1) as pool:
                assert pool.map(fingerprint, range(3)) == before
        assert list(running) == before * 4


def joblibs_processes():
    (X, y), model = noise(20_000), ft.DecisionTreeClassifier(max_depth=5)
    expected = cross_val_score(model, X, y, cv=2)
    assert cross_val_score(model, X, y, cv=2, n_jobs=2).tolist() == expected.tolist()
    counts = joblib.Parallel(2)(joblib.delayed(thread_count)(None) for _ in range(2))
    assert sum(counts) <= max(joblib.cpu_count(), 2)


def any_thread_count():
    joblib.cpu_count = lambda: 5
    assert thread_count(None) == 5
    rng, n = np.random.default_rng(0), 40_000
    matrix = random_table(rng, n, 11)
    frame = pd.DataFrame(matrix).assign(few=rng.integers(5, size=n), many=rng.integers(900, size=n))
    frame = frame.astype({"few": "category", "many": "category"})
    values, weights = random_signal(rng, matrix), rng.lognormal(size=n)
    classes, sparse = random_labels(rng, matrix, 4), scipy.sparse.csr_array(matrix[:, :4])
    for model, X, y, w in [
        (ft.DecisionTreeClassifier(), matrix, values > np.median(values), None),
        (ft.DecisionTreeClassifier(criterion="entropy", max_features=4), frame, classes, weights),
        (ft.DecisionTreeClassifier(multiway=True, max_depth=3), frame, classes, None),
        (ft.DecisionTreeRegressor(min_samples_leaf=5), frame, values, weights),
        (ft.DecisionTreeRegressor(max_leaf_nodes=200), matrix, values, None),
        (ft.DecisionTreeRegressor(max_depth=6), sparse, np.c_[values, classes], None),
        (ft.DecisionTreeRegressor(criterion="absolute_error", max_depth=2), frame, values, None),
        (ft.ExtraTreeRegressor(max_depth=9), frame, values, None),
        (ft.RandomForestClassifier(2, max_depth=9), frame, classes, weights),
        (ft.RandomForestRegressor(6, max_depth=5), matrix, values, None),
        (ft.GradientBoostingClassifier(n_estimators=2, subsample=0.7), frame, classes, weights),
        (ft.GradientBoostingRegressor(n_estimators=3, max_features=0.5), matrix, values, None),
    ]:
        alone, *others = (
            clone(model).set_params(n_jobs=n_jobs, random_state=0).fit(X, y, w)
            for n_jobs in (1, 2, 5)
        )
        for other in others:
            for pair in zip(trees_of(alone), trees_of(other), strict=True):
                assert_same_bits(*pair)
            assert other.predict(X).tobytes() == alone.predict(X).tobytes()


def press_ctrl_c(times):
    times.append(time.monotonic())
    os.kill(os.getpid(), signal.SIGINT)


def interruptions():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    X, y = noise(3_000_000, 8)
    for model, endless in [
        (ft.DecisionTreeClassifier(), {}),
        (ft.DecisionTreeClassifier(n_jobs=1, max_leaf_nodes=10**6), {}),
        (ft.DecisionTreeRegressor(criterion="absolute_error"), {}),
        (ft.RandomForestClassifier(2), {"n_estimators": 10**4}),
        (ft.GradientBoostingClassifier(n_estimators=2), {"n_estimators": 10**6}),
    ]:
        expected, times = model.fit(X[:9000], y[:9000]).predict(X[:9000]), []
        threading.Timer(0.7, press_ctrl_c, [times]).start()
        with pytest.raises(KeyboardInterrupt):
            model.set_params(**endless).fit(X, y)
        assert time.monotonic() - times[0] < 1, model
        np.testing.assert_array_equal(model.predict(X[:9000]), expected)
        while time.process_time() < (time.sleep(0.1) or time.process_time()) - 0.05:
            assert time.monotonic() - times[0] < 1.5, f"{model} is still at work"
    small_fit()


@contextlib.contextmanager
def spare_memory(megabytes):
    """Cap the address space at so much more than is in use."""
    import resource

    pages = int(Path("/proc/self/statm").read_text().split()[0])
    before = resource.getrlimit(resource.RLIMIT_AS)
    cap = pages * resource.getpagesize() + megabytes * 2**20
    resource.setrlimit(resource.RLIMIT_AS, (cap, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def no_memory():
    X, y = noise(2_000_000, 4)
    for model in (ft.DecisionTreeRegressor(), ft.RandomForestRegressor(2)):
        expected = model.fit(X[:50_000], y[:50_000]).predict(X[:50_000])
        for megabytes in (4, 40, 80, 130):  # which run out at different stages
            with spare_memory(megabytes), pytest.raises(MemoryError):
                model.fit(X, y)
            np.testing.assert_array_equal(model.predict(X[:50_000]), expected)
    small_fit()


def refusals():
    rows, columns = limits.MAX_ROWS + 1, limits.MAX_COLUMNS + 1
    levels = pd.Categorical.from_codes(range(limits.MAX_LEVELS + 1), pd.RangeIndex(2**24 + 1))
    count = np.arange(300_000)
    cases = [
        ("rows", np.broadcast_to(0.0, (rows, 1)), np.broadcast_to(0, rows)),
        ("columns", np.broadcast_to(0.0, (2, columns)), [0, 1]),
        ("columns", scipy.sparse.csr_array((2, 2**40)), [0, 1]),
        ("classes", count[:, None], count * 3.0),
        ("continuous", count[:, None], count / 3),
        ("'x'.*levels", pd.DataFrame({"x": levels}), np.broadcast_to(0, len(levels))),
        ("levels.*times classes", pd.DataFrame({"x": levels[:300_000]})[:], count % 5000),
    ]
    ft.DecisionTreeClassifier().fit(pd.DataFrame({"x": levels[:50_000]}), count[:50_000] % 2)
    for model in (ft.DecisionTreeClassifier(), ft.RandomForestClassifier(2)):
        for cause, X, y in cases:
            with spare_memory(400), pytest.raises(ValueError, match=cause):
                model.fit(X, y)
    with spare_memory(400), pytest.raises(ValueError, match="rows"):
        ft.GradientBoostingRegressor().fit(*cases[0][1:])


def many_classes_and_levels():
    rng, y = np.random.default_rng(0), np.arange(20_000) % 5000
    X = np.column_stack([rng.random((20_000, 200), np.float32), y])
    levels = np.tile(np.arange(1_000_000), 2)
    frame = pd.DataFrame({"x": levels}).astype(str)
    ft.DecisionTreeClassifier().fit(frame[:50_000].assign(z=0.0), levels[:50_000] % 20)
    with spare_memory(1000):
        model = ft.DecisionTreeClassifier(criterion="entropy", max_depth=5).fit(X, y)
        assert set(model.tree_.feature) == {-2, 200}
        assert model.predict_proba(X[:9]).shape == (9, 5000)
        assert model.score(X, y) == 32 / 5000
        model = ft.DecisionTreeClassifier().fit(frame, levels % 2)
        assert pickle.loads(pickle.dumps(model)).score(frame[-999:], levels[-999:] % 2) == 1


if __name__ == "__main__":
    globals()[sys.argv[1]]()
