"""Cost-complexity pruning against scikit-learn and rpart, and its cross-validation."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.tree
from sklearn.base import clone
from sklearn.model_selection import KFold, StratifiedKFold

import fasttree as ft
from tests.shared import shared_file

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 3)).astype(np.float32)
VALUES = 2.0 * (X[:, 0] > 0) + (X[:, 1] > 0) + RNG.normal(size=400) / 2
CLASSES = np.digitize(VALUES, [0.8, 2.2])
# Their sums are exact: scikit-learn splits a pure node whose impurity rounds to more than 0.
WEIGHTS = RNG.integers(2**11, 3 * 2**11, 400) / 2**12


@pytest.mark.parametrize(
    ("name", "y", "params"),
    [
        ("DecisionTreeRegressor", VALUES, {}),
        ("DecisionTreeRegressor", VALUES, {"max_leaf_nodes": 20}),
        ("DecisionTreeClassifier", CLASSES, {}),
        ("DecisionTreeClassifier", CLASSES, {"criterion": "entropy"}),
    ],
)
def test_ccp_alpha_and_its_path_equal_scikit_learns(name, y, params):
    ours, theirs = (getattr(lib, name)(min_samples_leaf=8, **params) for lib in (ft, sklearn.tree))
    theirs.set_params(random_state=0)
    path, expected = (model.cost_complexity_pruning_path(X, y, WEIGHTS) for model in (ours, theirs))
    assert not hasattr(ours, "tree_")
    np.testing.assert_allclose(path.ccp_alphas, expected.ccp_alphas, atol=1e-12)
    np.testing.assert_allclose(path.impurities, expected.impurities)
    for alpha in expected.ccp_alphas[1:]:
        ours.set_params(ccp_alpha=alpha).fit(X, y, WEIGHTS)
        theirs.set_params(ccp_alpha=alpha * (1 + 1e-9)).fit(X, y, WEIGHTS)
        np.testing.assert_array_equal(ours.apply(X), theirs.apply(X))


@pytest.mark.parametrize("name", ["kyphosis", "cu_summary", "car_test_frame", "servo"])
def test_pruning_by_error_gives_rparts_trees(name):
    oracle = json.loads(shared_file(f"oracle/rpart_{name}.json").read_text())
    as_text = dict.fromkeys(oracle["categorical"], str)
    frame = pd.read_csv(shared_file(f"oracle/rpart_{name}.csv"), dtype=as_text)
    X, y = frame[oracle["features"]], frame["target"]
    fits = {key: fit for key, fit in oracle["fits"].items() if key.endswith("_cp01")}
    for key, fit in fits.items():
        assert fit["unambiguous"]
        method = key.partition("_")[0]
        model = ft.DecisionTreeRegressor() if method == "anova" else ft.DecisionTreeClassifier()
        model.set_params(min_samples_split=20, min_samples_leaf=7)
        if method == "information":
            model.set_params(criterion="entropy")
        alpha = 0.01 * fit["nodes"][0]["risk"] / len(y)
        leaves = model.fit(X, y).prune_cost_complexity(alpha, risk="error").apply(X)
        np.testing.assert_array_equal(
            pd.factorize(leaves)[0], pd.Series(fit["row_leaf"]).factorize()[0]
        )


@pytest.mark.parametrize("weights", [np.ones(400), WEIGHTS])
@pytest.mark.parametrize("kind", ["classes", "costs", "values"])
def test_cross_validation_equals_a_refit_for_each_alpha_and_fold(kind, weights):
    costs = np.array([[0, 1, 4], [2, 0, 1], [1, 3, 0]]) if kind == "costs" else None
    model, y, folds = ft.DecisionTreeClassifier(cost_matrix=costs), CLASSES, StratifiedKFold(4)
    if kind == "values":
        model, y, folds = ft.DecisionTreeRegressor(), VALUES, KFold(4)
    table = model.set_params(max_depth=4, ccp_alpha="cv", cv=4).fit(X, y, weights).cv_table_
    for row in table.itertuples():
        other, predicted = clone(model).set_params(ccp_alpha=row.alpha), np.empty_like(y)
        for train, test in folds.split(X, y):
            predicted[test] = other.fit(X[train], y[train], weights[train]).predict(X[test])
        losses = (y - predicted) ** 2 if kind == "values" else y != predicted
        losses = losses if costs is None else costs[y, predicted]
        variance = np.average((losses - row.error) ** 2, weights=weights)
        assert row.error == pytest.approx(np.average(losses, weights=weights))
        assert row.std_error**2 == pytest.approx(
            variance * (weights @ weights) / weights.sum() ** 2
        )
        assert row.n_leaves == other.fit(X, y, weights).get_n_leaves()
    best = table.loc[table["error"].idxmin()]
    chosen = table[table["error"] <= best["error"] + best["std_error"]].iloc[-1]
    assert (model.ccp_alpha_, model.get_n_leaves()) == (chosen["alpha"], chosen["n_leaves"])


@pytest.mark.parametrize("wrap", [scipy.sparse.csr_array, np.ma.masked_invalid, np.asfortranarray])
def test_cross_validation_reads_any_table(wrap):
    model = ft.DecisionTreeClassifier(ccp_alpha="cv", cv=3, max_depth=3)
    expected = model.fit(pd.DataFrame(X), CLASSES).cv_table_
    pd.testing.assert_frame_equal(model.fit(wrap(X), CLASSES).cv_table_, expected)


def test_cross_validation_keeps_the_signal_and_drops_the_noise():
    model = ft.DecisionTreeRegressor(ccp_alpha="cv", cv=KFold(5, shuffle=True, random_state=0))
    assert model.fit(X, VALUES).get_n_leaves() == 4
    assert model.fit(X, np.random.default_rng(1).normal(size=400)).get_n_leaves() == 1
    assert model.fit(X, X[:, 0] > 0).get_n_leaves() == 2
    assert model.fit(X, np.ones(400)).ccp_alpha_ == 0
    assert not hasattr(model.set_params(ccp_alpha=0).fit(X, VALUES), "cv_table_")


@pytest.mark.parametrize(
    "params",
    [{"ccp_alpha": -1}, {"ccp_alpha": "auto"}, {"cv": 1}, {"cv": 401}, {"cv": "ten"}, {"cv": []}],
)
def test_bad_parameters_are_named_and_leave_the_model(params):
    model = ft.DecisionTreeClassifier(ccp_alpha="cv", cv=2).fit(X, CLASSES)
    tree = model.tree_
    with pytest.raises(ValueError, match=next(iter(params))):
        model.set_params(**params).fit(X, CLASSES)
    assert model.tree_ is tree
