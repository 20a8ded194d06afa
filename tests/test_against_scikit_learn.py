"""A seeded differential test: scikit-learn grows the same tree, unless a tie decides."""

import inspect
import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.ensemble
import sklearn.tree

import fasttree as ft
from tests.random_data import random_labels, random_signal
from tests.shared import shared_file

CLASS_CRITERIA = ["gini", "entropy", "log_loss"]
CRITERIA = [*CLASS_CRITERIA, "squared_error", "squared_error", "poisson", "absolute_error"]
OPTIONS = {
    "max_depth": [1, 3, 6],
    "min_samples_split": [5, 30, 0.1],
    "min_samples_leaf": [3, 10, 0.04],
    "min_weight_fraction_leaf": [0.011, 0.103],
    "max_leaf_nodes": [2, 7, 20],
    "min_impurity_decrease": [0.0013, 0.021],
    "ccp_alpha": [0.0017, 0.019],
}


def pick(rng, options):
    return options[rng.integers(len(options))]


def random_problem(seed):
    """Return parameters, X, y and weights that both libraries take and read alike."""
    rng = np.random.default_rng(seed)
    n, criterion = pick(rng, [40, 200, 900]), pick(rng, CRITERIA)
    form = pick(rng, ["plain", "gaps", "sparse", "categories", "monotonic", "outputs"])
    # These are exact in float32, and further apart than the 1e-7 that scikit-learn overlooks.
    X = np.round(rng.normal(size=(n, 4)) * rng.choice([2, 30, 4000], 4)) / 8
    params = {name: pick(rng, values) for name, values in OPTIONS.items() if rng.random() < 0.3}
    if form == "gaps":
        X[rng.random(X.shape) < [0, 0.05, 0.3, 0.6]] = np.nan
    elif form == "sparse":
        X *= rng.random(X.shape) < 0.3
    elif form == "monotonic":
        params["monotonic_cst"] = rng.integers(-1, 2, 4)
    elif form == "categories" and criterion != "absolute_error":
        X[:, 1] = np.where(rng.random(n) < 0.1, np.nan, rng.integers(9, size=n) * 10)
        # Under a limit on leaves, the two libraries try different subsets.
        params |= {
            "categorical_features": [1],
            "min_samples_leaf": 1,
            "min_weight_fraction_leaf": 0,
        }
    outputs = range(3 if form == "outputs" else 1)
    if criterion in CLASS_CRITERIA:
        count = 2 if form in ("categories", "monotonic") else pick(rng, [2, 3, 6])
        y = np.column_stack([random_labels(rng, X, count) for _ in outputs])
        by_label = [{0: 2.5}, {0: 0.75}, {}]
        params["class_weight"] = pick(
            rng, [None, "balanced", by_label if outputs[1:] else {0: 2.5}]
        )
    else:
        y = np.column_stack([random_signal(rng, X) for _ in outputs])
        if criterion == "poisson":  # with exact sums, or scikit-learn misses that one is 0
            y = np.round(64 * np.exp(y.clip(-3, 3))) / 64 * (rng.random(y.shape) < 0.9)
    weights = pick(rng, [None, rng.integers(1, 2**12, n) / 2**10, rng.integers(1, 4, n)])
    X = scipy.sparse.csr_array(X.astype(np.float32)) if form == "sparse" else X
    return params | {"criterion": criterion}, X, y if outputs[1:] else y[:, 0], weights


def children(tree, node):
    return [tree.children_left[node], tree.children_right[node]] if tree.feature[node] >= 0 else []


def risk(tree, nodes):
    return tree.impurity[nodes] @ tree.weighted_n_node_samples[nodes]


def ties_between(ours, theirs, X):
    """Compare two trees from the root, down to where they part ways on a tie. Count those."""
    a, b = ours.tree_, theirs.tree_
    rows_a, rows_b = (model.decision_path(X).toarray().T for model in (ours, theirs))
    pairs, ties, lopsided = [(0, 0)], 0, 0
    for i, j in pairs:
        assert a.n_node_samples[i] == b.n_node_samples[j]
        assert a.weighted_n_node_samples[i] == pytest.approx(b.weighted_n_node_samples[j])
        assert a.impurity[i] == pytest.approx(b.impurity[j], abs=1e-9)
        np.testing.assert_allclose(a.value[i], b.value[j], atol=1e-9)
        own, other = children(a, i), children(b, j)
        if own and other and np.array_equal(rows_a[own], rows_b[other[::-1]]):
            other = other[::-1]
        if own and other and np.array_equal(rows_a[own], rows_b[other]):
            pairs += zip(own, other, strict=True)
            if a.feature[i] == b.feature[j] and b.split_kind[j] == 0:
                assert a.threshold[i] == b.threshold[j]
                assert a.missing_go_to_left[i] == b.missing_go_to_left[j]
            ties += a.feature[i] != b.feature[j]
        elif own or other:
            ties += 1
            same = risk(a, own or [i]) == pytest.approx(risk(b, other or [j]), abs=1e-9)
            assert same or not (own and other)
            lopsided += not same
    # Pruning and a budget of leaves carry a tie's effect to other nodes.
    assert not lopsided or (ties > lopsided and (ours.ccp_alpha or ours.max_leaf_nodes))
    return ties


@pytest.mark.parametrize("seed", range(400))
def test_random_trees_differ_only_by_ties(seed):
    params, X, y, weights = random_problem(seed)
    name = "Classifier" if params["criterion"] in CLASS_CRITERIA else "Regressor"
    ours, theirs = (
        getattr(library, f"DecisionTree{name}")(random_state=0, **params).fit(X, y, weights)
        for library in (ft, sklearn.tree)
    )
    for attribute in (name for name in vars(theirs) if name[-1] == "_" and name != "tree_"):
        np.testing.assert_equal(getattr(ours, attribute), getattr(theirs, attribute), attribute)
    if ties_between(ours, theirs, X):
        return
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    for method in ("predict_proba",) if name == "Classifier" else ("predict",):
        got, expected = (getattr(model, method)(X) for model in (ours, theirs))
        for pair in zip(got, expected, strict=True) if y.ndim > 1 else [(got, expected)]:
            np.testing.assert_allclose(*pair, atol=1e-9, strict=True)


@pytest.mark.parametrize("max_leaf_nodes", [None, 12])
@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
def test_without_ties_every_array_is_scikit_learns(name, max_leaf_nodes):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2000, 3)).astype(np.float32), columns=list("abc"))
    y = np.digitize(X["a"] * X["b"] + X["c"] + rng.normal(size=2000), [-1, 1])
    params = {"min_samples_leaf": 60, "max_leaf_nodes": max_leaf_nodes, "random_state": 0}
    X["c"] = X["c"].mask(rng.random(2000) < 0.2)
    ours, theirs = (getattr(lib, name)(**params).fit(X, y) for lib in (ft, sklearn.tree))
    for key in dir(theirs.tree_):
        expected = getattr(theirs.tree_, key)
        if key in ("split_kind", "missing_go_to_left"):  # best-first growth leaves these in leaves
            expected = np.where(theirs.tree_.feature < 0, getattr(ours.tree_, key), expected)
        if key[0] != "_" and key != "capacity" and not callable(expected):
            np.testing.assert_allclose(getattr(ours.tree_, key), expected, err_msg=key, strict=True)
    assert (ours.decision_path(X) != theirs.decision_path(X)).nnz == 0
    assert type(ours.decision_path(X)) is type(theirs.decision_path(X))
    for method in ("apply", "predict", "predict_log_proba"):
        if hasattr(theirs, method):
            got, expected = (getattr(model, method)(X) for model in (ours, theirs))
            np.testing.assert_allclose(got, expected, strict=True)
    np.testing.assert_equal(ours.tree_.compute_node_depths(), theirs.tree_.compute_node_depths())
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y))


@pytest.mark.parametrize(
    "name", [*sklearn.tree.__all__, "RandomForestClassifier", "RandomForestRegressor"]
)
def test_every_name_and_default_is_kept(name):
    theirs = getattr(sklearn.tree, name, None) or getattr(sklearn.ensemble, name)
    ours = getattr(ft, name)
    assert [key for key in dir(theirs) if key[0] != "_" and not hasattr(ours, key)] == []
    if name != "BaseDecisionTree":
        own, expected = (inspect.signature(each).parameters for each in (ours, theirs))
        changed = {key for key in expected if own[key].default != expected[key].default}
        assert changed <= {"categorical_features"}


def test_friedman_mse_is_squared_error():
    _, X, y, _ = random_problem(0)
    first, second = (
        ft.DecisionTreeRegressor(criterion=name, max_depth=3).fit(X, y).to_text()
        for name in ("friedman_mse", "squared_error")
    )
    assert first == second


@pytest.mark.parametrize("name", ["kyphosis", "cu_summary", "car_test_frame", "servo", "soybean"])
def test_unambiguous_trees_are_rparts(name):
    oracle = json.loads(shared_file(f"oracle/rpart_{name}.json").read_text())
    as_text = dict.fromkeys(oracle["categorical"], str)
    frame = pd.read_csv(shared_file(f"oracle/rpart_{name}.csv"), dtype=as_text)
    X, y = frame[oracle["features"]], frame["target"]
    for key, fit in oracle["fits"].items():
        if not key.endswith("grown"):
            continue
        criterion = {"anova": "squared_error", "gini": "gini"}.get(key.split("_")[0], "entropy")
        kind = ft.DecisionTreeRegressor if key.startswith("anova") else ft.DecisionTreeClassifier
        split, leaf, depth = (6, 2, 4) if "small" in key else (20, 7, 30)
        model = kind(criterion=criterion, min_samples_split=split, min_samples_leaf=leaf)
        model.set_params(max_depth=depth if fit["unambiguous"] else 1).fit(X, y)
        expected = np.array(fit["row_leaf"])
        while not fit["unambiguous"] and expected.max() > 3:  # the children of rpart's root
            expected = np.where(expected > 3, expected // 2, expected)
        if fit["unambiguous"] or fit["nodes"][0]["tied_partitions"] == 1:
            np.testing.assert_equal(pd.factorize(model.apply(X))[0], pd.factorize(expected)[0], key)
