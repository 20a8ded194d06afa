"""SHAP values against their definition, the `shap` package, and the predictions."""

import dataclasses
import itertools
import math

import numpy as np
import pytest
import scipy.sparse
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError

import fasttree as ft
from tests.shipping_cases import CASES, case, mixed_frame


def goes_left(tree, node, x):
    listed = slice(*tree.level_offsets[node : node + 2])
    if listed.stop > listed.start:
        sides = dict(zip(tree.levels[listed], tree.level_goes_right[listed], strict=True))
        return not sides[x] if x in sides else tree.missing_go_to_left[node]
    return tree.missing_go_to_left[node] if np.isnan(x) else x <= tree.threshold[node]


def expectation(tree, row, known, node=0):
    left, right = tree.children_left[node], tree.children_right[node]
    if left < 0:
        return tree.value[node].ravel()
    if (feature := tree.feature[node]) in known:
        return expectation(tree, row, known, left if goes_left(tree, node, row[feature]) else right)
    weights = tree.weighted_n_node_samples[[left, right]]
    below = [expectation(tree, row, known, child) for child in (left, right)]
    return np.average(below, axis=0, weights=weights if weights.any() else None)


def shapley(tree, row):
    n = len(row)
    subsets = [frozenset(s) for k in range(n + 1) for s in itertools.combinations(range(n), k)]
    worth = {known: expectation(tree, row, known) for known in subsets}
    return [
        sum(
            (worth[known | {j}] - worth[known]) / (n * math.comb(n - 1, len(known)))
            for known in subsets
            if j not in known
        )
        for j in range(n)
    ]


def assert_is_shapley(model, X):
    table, found = model.tree_.read(X), model.shap_values(X)
    wanted = [shapley(model.tree_, table.row(i)) for i in range(len(X))]
    np.testing.assert_allclose(found, np.reshape(wanted, found.shape), atol=1e-13)


@pytest.mark.parametrize("multiway", [False, True])
@pytest.mark.parametrize("classes", [0, 2, 11])
def test_values_are_the_shapley_sum(classes, multiway):
    X, score = mixed_frame(300)
    X = X[["number", "count", "word", "size", "code"]]
    kind = ft.DecisionTreeClassifier if classes else ft.DecisionTreeRegressor
    y = score.argsort().argsort() * classes // len(score) if classes else score
    model = kind(max_leaf_nodes=25, multiway=multiway).fit(X, y, 1 + np.arange(300) % 3)
    assert_is_shapley(model, X[:8].assign(word=["new", None, *X["word"][:6]]))


def test_nodes_without_weight_count_for_nothing_or_share_evenly():
    model, X = case("matrix")
    model = clone(model).set_params(max_depth=4).fit(X, model.predict(X))
    tree = model.tree_
    below_left = tree.nearest(np.arange(tree.node_count) == tree.children_left[0]) > 0
    for kept in (~below_left, np.zeros(tree.node_count)):
        weights = tree.sum_upward(tree.weighted_n_node_samples * kept)
        model.tree_ = dataclasses.replace(tree, weighted_n_node_samples=weights)
        assert_is_shapley(model, X[:6])
        np.testing.assert_allclose(model.expected_value_, expectation(model.tree_, X[0], ()))


def test_values_are_those_of_the_shap_package():
    import shap

    rng = np.random.default_rng(0)
    X = rng.integers(1000, size=(3000, 24)).astype(float)
    model = ft.DecisionTreeRegressor(max_depth=18).fit(X, np.sin(X / 200).sum(axis=1))
    tree = model.tree_
    arrays = {
        "children_left": tree.children_left,
        "children_right": tree.children_right,
        "children_default": tree.children_left,
        "features": tree.feature,
        "thresholds": tree.threshold,
        "values": tree.value[:, 0],
        "node_sample_weight": tree.weighted_n_node_samples,
    }
    explainer = shap.TreeExplainer({"trees": [{k: v.copy() for k, v in arrays.items()}]})
    np.testing.assert_allclose(model.shap_values(X[:40]), explainer.shap_values(X[:40]), atol=1e-10)
    np.testing.assert_allclose(model.expected_value_, explainer.expected_value)


@pytest.mark.parametrize("name", CASES)
def test_values_add_up_to_the_prediction(name):
    model, X = case(name)
    if hasattr(model, "decision_function"):
        wanted = model.decision_function(X)
    else:
        wanted = model.predict_proba(X) if is_classifier(model) else model.predict(X)
    parts = (
        model.shap_values(X),
        model.expected_value_,
        np.log(wanted) if name == "poisson" else wanted,
    )
    for values, base, total in zip(*parts, strict=True) if isinstance(wanted, list) else [parts]:
        assert values.shape == (len(X), X.shape[1], *total.shape[1:])
        assert np.shape(base) == total.shape[1:]
        np.testing.assert_allclose(values.sum(axis=1) + base, total, rtol=1e-11, atol=1e-11)


def test_a_path_of_hundreds_of_features_loses_no_digits():
    n = 300
    X = np.vstack([np.eye(n), np.zeros((n, n))])
    model = ft.DecisionTreeRegressor().fit(X, X.any(axis=1))
    assert model.get_depth() == n
    # For the row of zeros, knowing feature j only removes row j, wherever it is tested.
    values = model.shap_values(np.vstack([X[-1], X[:3], np.ones(n)]))
    np.testing.assert_allclose(values.sum(axis=1), [-0.5, 0.5, 0.5, 0.5, 0.5], atol=1e-11)
    passing = (2 * n - 1 - np.arange(n)) / (2 * n - np.arange(n))
    for depth in (0, n // 2, n - 1):
        sums = np.ones(1)  # the mean product of k of the other shares, for each k
        for m, share in enumerate(np.delete(passing, depth), 1):
            k = np.arange(m + 1)
            sums = (np.append(sums, 0) * (m - k) + np.append(0, sums) * share * k) / m
        feature = model.tree_.feature[model.tree_.splits[depth]]
        assert values[0, feature] == pytest.approx(-(1 - passing[depth]) * sums.mean(), rel=1e-10)


def test_bits_depend_on_neither_threads_nor_other_rows_nor_layout():
    model, X = case("forest regression")
    X = np.nan_to_num(X)
    wanted = model.shap_values(X)
    serial = clone(model)
    vars(serial).update(vars(model), n_jobs=1)
    assert np.array_equal(serial.shap_values(X), wanted)
    assert np.array_equal(model.shap_values(X[5:8]), wanted[5:8])
    assert np.array_equal(model.shap_values(scipy.sparse.csr_array(X)), wanted)
    assert model.shap_values(X[:0]).shape == (0, 5)


def test_errors():
    with pytest.raises(NotFittedError):
        ft.DecisionTreeClassifier().shap_values([[1]])
    with pytest.raises(NotFittedError):
        _ = ft.RandomForestRegressor().expected_value_
    model, X = case("mixed")
    with pytest.raises(ValueError, match="word"):
        model.shap_values(X.drop(columns="word"))
