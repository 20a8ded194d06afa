"""Real worker processes, which listen on loopback only."""

import os
import signal

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster

import fasttree as ft
import fasttree.dask
from fasttree.dask import growing, tasks
from tests.dask_cases import (
    CLASSIFIER,
    REGRESSOR,
    assert_same_tree,
    classes_of,
    fit_both,
    mixed_frame,
    spread,
)
from tests.shared import real_data


@pytest.fixture(scope="module")
def client():
    workers = {"n_workers": 2, "threads_per_worker": 1}
    address = {"host": "127.0.0.1", "dashboard_address": None}
    # Even without a dashboard the scheduler serves a health page, which needs a free port.
    pages = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(**workers, **address, scheduler_kwargs=pages, silence_logs=50) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize(
    ("name", "kind", "n_parts", "depth"),
    [
        ("adult", CLASSIFIER, 3, None),
        ("california", REGRESSOR, 2, 8),
        ("california", REGRESSOR, 13, 5),
        ("covertype", CLASSIFIER, 7, 6),
        ("military", CLASSIFIER, 4, None),
        ("nycflights", CLASSIFIER, 16, 5),
        ("soybean", CLASSIFIER, 1, None),
    ],
)
def test_real_data(client, name, kind, n_parts, depth):
    X, y = real_data(name, 30_000)
    ours = fit_both(kind, X, y, n_parts=n_parts, max_depth=depth)
    parts = spread(X, n_parts)
    np.testing.assert_array_equal(ours.predict(parts).compute(), ours.predict(X))
    assert ours.score(parts, spread(y, n_parts)) == pytest.approx(ours.score(X, y))


def test_parquet_in_many_small_shards(client, tmp_path, monkeypatch):
    X, y = mixed_frame(0)
    spread(X.assign(y=y, w=np.arange(len(y)) % 4), 6).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    monkeypatch.setattr(tasks, "LARGEST_SHARD", 20_000)
    ours = fasttree.dask.DecisionTreeRegressor(max_depth=2).fit(frame[list(X)], frame.y, frame.w)
    theirs = ft.DecisionTreeRegressor(max_depth=2).fit(X, y, np.arange(len(y)) % 4)
    assert_same_tree(ours, theirs)


def test_an_error_on_a_worker_reaches_the_caller_and_leaves_the_model(client):
    X, y = np.arange(8.0)[:, None], np.arange(8.0)
    model = fit_both(REGRESSOR, X, y, n_parts=2, max_depth=1)
    with pytest.raises(ValueError, match="y contains NaN"):
        model.fit(spread(X, 2), spread(np.where(y == 6, np.nan, y), 2))
    assert model.get_n_leaves() == 2


def test_a_lost_worker_changes_nothing(client, monkeypatch):
    """It comes last, as it leaves the cluster a worker short for a while."""
    rounds, divide = [], growing.Grower._children

    def dividing(self, cohort, nodes):
        rounds.append(client.run(os.getpid))
        if len(rounds) == 3:
            os.kill(rounds[-1][tasks.Cluster(cohort.held).holders[0]], signal.SIGKILL)
        return divide(self, cohort, nodes)

    monkeypatch.setattr(growing.Grower, "_children", dividing)
    X, y = mixed_frame(1, 20_000)
    labels, parts = classes_of(y, 3), client.persist(spread(X, 6))
    ours = fasttree.dask.DecisionTreeClassifier().fit(parts, da.from_array(labels, 3000))
    assert len(rounds[0].keys() - rounds[-1].keys()) == 1
    assert_same_tree(ours, ft.DecisionTreeClassifier().fit(X, labels), exactly=True)
