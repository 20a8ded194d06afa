"""The distributed tree against the one-machine tree, on Dask's local scheduler."""

import dask
import numpy as np
import pytest

from fasttree.dask import (
    DecisionTreeClassifier,
    finishing,
    growing,
    searching,
    steps,
    tables,
    tasks,
)
from tests.dask_cases import CLASSIFIER, REGRESSOR, classes_of, fit_both, mixed_frame, spread
from tests.random_data import random_labels, random_signal, random_table


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    """Cut small tables into several shards, and send a node away only once it is very small."""
    monkeypatch.setattr(tasks, "thread_count", lambda n_jobs: 5)
    monkeypatch.setattr(growing, "ALWAYS_SMALL", 1)
    monkeypatch.setattr(tables, "FEWEST_STACKED_ROWS", 250)
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def calls(monkeypatch):
    """Return a function that starts to record the arguments of a module's function."""

    def record(module, name):
        seen, function = [], getattr(module, name)

        def recorded(*args, **kwargs):
            seen.append((args, kwargs))
            return function(*args, **kwargs)

        monkeypatch.setattr(module, name, recorded)
        return seen

    return record


@pytest.mark.parametrize("seed", range(12))
def test_hard_columns(seed):
    rng = np.random.default_rng(seed)
    X = random_table(rng, int(rng.integers(1000, 6000)))
    n_classes = (0, 2, 4)[seed % 3]
    y = random_labels(rng, X, n_classes) if n_classes else random_signal(rng, X)
    weight = rng.integers(0, 4, len(y)).astype(float) if seed % 4 == 3 else None
    order = np.argsort(X[:, 0] if seed % 2 else y)  # so that no shard is like the whole
    kind = CLASSIFIER if n_classes else REGRESSOR
    fit_both(
        kind,
        X[order],
        y[order],
        weight,
        n_parts=int(rng.integers(1, 12)),
        max_depth=6,
        min_samples_leaf=int(rng.integers(1, 9)),
    )


@pytest.mark.parametrize(
    ("n_classes", "params"),
    [
        (2, {}),
        (12, {"max_depth": 5}),
        (3, {"criterion": "entropy", "multiway": True, "max_depth": 3}),
        (3, {"criterion": "gain_ratio", "min_impurity_decrease": 0.004}),
        (2, {"max_features": 2, "random_state": 3, "min_samples_leaf": 0.004}),
        (2, {"interaction_cst": [["a", "b"], ["b", "c", "of 6"]], "min_samples_split": 0.01}),
        (3, {"class_weight": "balanced", "min_weight_fraction_leaf": 0.01}),
        (2, {"class_weight": {0: 3, 1: 1}, "cost_matrix": [[0, 1], [4, 0]], "ccp_alpha": 0.001}),
        (3, {"max_leaf_nodes": 25}),
        (0, {"min_samples_leaf": 5}),
        (0, {"monotonic_cst": {"a": 1, "b": -1}, "min_samples_leaf": 5}),
        (0, {"max_leaf_nodes": 12, "max_depth": 4}),
        (0, {"min_samples_split": 4000}),
    ],
    ids=str,
)
def test_parameters(n_classes, params):
    X, y = mixed_frame(n_classes)
    kind = CLASSIFIER if n_classes else REGRESSOR
    fit_both(kind, X, classes_of(y, n_classes) if n_classes else y, **params)


def test_poisson():
    X, y = mixed_frame(1)
    fit_both(REGRESSOR, X, np.exp(y / 3), criterion="poisson", min_samples_leaf=20)


def test_several_outputs():
    X, y = mixed_frame(2)
    Y = np.column_stack([y, X["c"].fillna(0) + y / 4])
    fit_both(REGRESSOR, X, Y, min_samples_leaf=20)
    labels = np.column_stack([classes_of(Y[:, 0], 2), classes_of(Y[:, 1], 3)])
    fit_both(
        CLASSIFIER, X, labels, np.arange(len(X)) % 4, min_samples_leaf=20, class_weight="balanced"
    )


@pytest.mark.parametrize("scale", [1e-12, 1, 1e200])
def test_real_weights(scale):
    X, y = mixed_frame(3)
    weight = np.random.default_rng(0).lognormal(0, 2, len(y)) * scale
    weight[:700] = 0  # more than a partition
    fit_both(REGRESSOR, X, y, weight, max_depth=4, min_samples_leaf=10)


def test_levels_count_as_many_only_among_rows_with_weight():
    X, y = mixed_frame(4)
    weight = X["of 40"].isin([f"level {code}" for code in range(30)]).to_numpy(float) * 3
    fit_both(REGRESSOR, X, y, weight, max_depth=5, min_samples_leaf=5)


def test_outlier_and_pure_nodes():
    x = np.random.default_rng(0).permutation(10_000).astype(float)
    y = np.where(x == 7000, 1e15, x > 3000)
    np.testing.assert_array_equal(fit_both(REGRESSOR, x[:, None], y).predict(x[:, None]), y)
    assert fit_both(REGRESSOR, x[:, None], np.full(len(x), 123.4)).tree_.value.item() == 123.4


def test_draws_more_features_where_the_first_hold_no_split():
    X = np.zeros((2000, 8))
    X[:, 5] = np.random.default_rng(0).normal(size=2000)
    model = fit_both(CLASSIFIER, X, np.sin(3 * X[:, 5]) > 0, max_features=1, random_state=0)
    assert model.score(X, np.sin(3 * X[:, 5]) > 0) == 1


@pytest.mark.parametrize("kind", [CLASSIFIER, REGRESSOR])
def test_large_buckets_are_asked_for_finer_histograms(kind, monkeypatch, calls):
    monkeypatch.setattr(searching, "FEW_VALUES", 0)
    monkeypatch.setattr(searching, "ROWS_PER_PART", 1)
    answers, rng = calls(steps, "answer"), np.random.default_rng(5)
    X = random_table(rng, 30_000)
    y = rng.integers(0, 2, len(X)) if kind == CLASSIFIER else random_signal(rng, X)
    fit_both(kind, X, y, max_depth=3)
    bits = np.concatenate([request["buckets"]["part_bits"] for _, request in answers])
    assert 0 < np.count_nonzero(bits) < len(bits)


def test_little_memory_makes_more_rounds_of_the_same_tree(monkeypatch, calls):
    monkeypatch.setattr(searching, "LARGEST_REPLY", 40_000)
    monkeypatch.setattr(searching, "MOST_BUCKETS", 40)
    orders, rng = calls(steps, "divide"), np.random.default_rng(6)
    fit_both(CLASSIFIER, rng.normal(size=(8000, 4)), rng.integers(0, 2, 8000), max_depth=4)
    assert max(len(request["orders"]) for _, request in orders) == 2


def test_no_task_gathers_more_than_a_small_share(calls):
    parcels, rng = calls(finishing, "grow_subtrees"), np.random.default_rng(7)
    X = rng.normal(size=(10_000, 4))
    fit_both(CLASSIFIER, X, X.sum(axis=1) + rng.normal(size=len(X)) > 0)
    sizes = [sum(own.table.n_rows for shard in args[1:] for own in shard) for args, _ in parcels]
    assert sum(sizes) > len(X) / 2
    assert max(sizes) <= len(X) / 20


def test_more_rows_than_a_narrow_cell_counts(monkeypatch):
    monkeypatch.setattr("fasttree.engine.job.MOST_PACKED_ROW_BITS", 10)
    fit_both(REGRESSOR, *mixed_frame(8), min_samples_leaf=5)


@pytest.fixture
def nothing_is_kept(monkeypatch):
    """Compute everything anew for each round, as if every worker were lost every time."""
    monkeypatch.setattr(tasks, "persist", lambda *handles, **_: handles)


def test_every_task_may_run_again(nothing_is_kept):
    fit_both(REGRESSOR, *mixed_frame(9, 1000), n_parts=2, max_depth=2)


def test_rows_that_differ_when_computed_again_are_refused(nothing_is_kept):
    rng = np.random.default_rng(0)
    X = spread(rng.normal(size=(100, 2)), 2).map_blocks(rng.permutation, dtype=float)
    with pytest.raises(ValueError, match="held other rows when it was computed again"):
        DecisionTreeClassifier().fit(X, np.arange(100) % 2)
