"""Numbers and targets on which tree libraries are known to go wrong."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import fasttree as ft
from fasttree.kernels.criteria import CRITERIA
from tests.fault_cases import INF, MAX, NAN, X4, Y, any_classifier, column, frame, small_and_large
from tests.models import CLASSIFIERS, REGRESSORS


@small_and_large
@pytest.mark.parametrize(
    "x",
    [
        1.8e9 + np.arange(4),
        1_800_000_000 + np.arange(4),
        2**53 - 4 + np.arange(4),
        np.arange(4, dtype=np.uint64) * 2048 + np.uint64(2**63),
        *(np.arange(1, 5) * scale for scale in (1e-9, 1e-40, 5e-324, -1e-320)),
        [0.1, 0.1, *[np.nextafter(0.1, 1)] * 2],
        [np.nextafter(1, 0), np.nextafter(1, 0), 1, 1],
        np.array([1, 1, 1 + 2**-23, 1 + 2**-23], np.float32),
        [1.2e308, 1.2e308, 1.6e308, 1.6e308],
        [-MAX, -MAX, MAX, MAX],
        [-0.0, 0.0, 5e-324, 1],
        [3, 4, INF, INF],
        [-INF, -INF, INF, INF],
        [-INF, -INF, -MAX, 0],
        [MAX, MAX, INF, INF],
        [INF, INF, NAN, NAN],
        [7, 7, NAN, NAN],
        [0, 0, NAN, NAN],
    ],
    ids=str,
)
def test_values_that_differ_are_told_apart(x, copies):
    X, y = column(x, copies), np.repeat(Y, copies)
    models = [ft.DecisionTreeClassifier(), ft.DecisionTreeRegressor(criterion="absolute_error")]
    for model in [*models, ft.ExtraTreeClassifier(random_state=0), CLASSIFIERS["booster"]()]:
        np.testing.assert_array_equal(model.fit(X, y).predict(X), y)
        assert [model.predict(row[None])[0] for row in X[::copies]] == Y
    low, high = sorted([float(x[1]), float(x[2])])
    assert low <= models[0].tree_.threshold[0] < high or np.isnan(high)
    sparse = scipy.sparse.csr_array(X)
    np.testing.assert_array_equal(models[0].fit(sparse, y).predict(sparse), y)


@small_and_large
@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
@pytest.mark.parametrize(
    ("scale", "offset"),
    [(1e-9, 0), (1e-200, 0), (1e200, 0), (1, 1e9), (1, 1e15), (1e-6, 1e9), (1e300, 0)],
)
def test_targets_of_any_scale_and_offset(scale, offset, criterion, copies):
    X, y = column(range(4), copies), np.repeat([1, 1, 2, 2], copies) * scale + offset
    model = ft.DecisionTreeRegressor(criterion=criterion).fit(X, y)
    np.testing.assert_array_equal(model.predict(X), y)
    assert model.get_n_leaves() == 2 or (criterion == "poisson" and offset > 1e12 * scale)
    assert model.score(X, y) == 1


@pytest.mark.parametrize("outlier", [1e15, -1e15, 1e100])
@pytest.mark.parametrize("at", [0, 2500, 9999])
def test_a_target_outlier_hides_no_step(outlier, at):
    X, y = column(range(10_000)), (np.arange(10_000) >= 5000) * 1.0
    y[at] = outlier
    model = ft.DecisionTreeRegressor().fit(X, y)
    np.testing.assert_array_equal(model.predict(X), y)
    assert model.get_n_leaves() in (3, 4)


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
@pytest.mark.parametrize(("n", "value"), [(50, 123.4), (5000, 0.1), (5000, 1e-300)])
def test_a_constant_target_is_one_node(n, value, criterion):
    for weights in (None, np.random.default_rng(0).random(n)):
        model = ft.DecisionTreeRegressor(criterion=criterion)
        model.fit(column(range(n)), np.full(n, value), weights)
        assert model.tree_.value.ravel().tolist() == [value]
        assert model.feature_importances_.tolist() == [0]


@any_classifier
@small_and_large
def test_being_missing_is_no_number(make, copies):
    model = make().fit(column([1, 2, NAN, NAN], copies), np.repeat(Y, copies))
    assert model.predict(column([1e9, -1e9, INF, -INF, NAN])).tolist() == [0, 0, 0, 0, 1]


@any_classifier
@pytest.mark.parametrize(("y", "wanted"), [([0, 1, 1, 1], 1), ([0, 0, 0, 1], 0), (Y, 1)])
def test_a_new_gap_follows_the_child_with_more_rows(make, y, wanted):
    model = make().fit(X4, y, [9, 1, 1, 9])
    for gap in ([[NAN]], [[None]], np.ma.masked_all((1, 1)), frame([None]), frame([pd.NaT])):
        assert model.predict(gap).tolist() == [wanted]


@pytest.mark.parametrize("sign", [1, -1])
def test_rare_values_survive_binning(sign):
    y = np.zeros(400_008)
    y[np.random.default_rng(0).choice(len(y), 8, replace=False)] = sign * np.arange(1, 9)
    for model in (ft.DecisionTreeRegressor(), REGRESSORS["forest"]()):
        np.testing.assert_array_equal(model.fit(y[:, None], y).predict(y[:, None]), y)


def test_a_thin_tail_is_found():
    X = np.random.default_rng(0).random((1_000_000, 1))
    for y in (X[:, 0] >= np.sort(X[:, 0])[-50], X[:, 0] == X.min()):
        assert ft.DecisionTreeClassifier(max_depth=1).fit(X, y).score(X, y) == 1


@small_and_large
@pytest.mark.parametrize("dtype", [float, str])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_splits_without_gain_are_made(criterion, dtype, copies):
    X = np.repeat(np.indices((2, 2, 2)).reshape(3, -1).T, copies, axis=0)
    y, regression = X.sum(axis=1) % 2 + 1, criterion.endswith(("error", "poisson"))
    model = (REGRESSORS if regression else CLASSIFIERS)["tree"](criterion=criterion)
    np.testing.assert_array_equal(model.fit(X.astype(dtype), y).predict(X.astype(dtype)), y)
