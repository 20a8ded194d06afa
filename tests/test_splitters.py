"""Random splits, drawn features, multiway splits, costs and constraints."""

import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.stats
import sklearn.tree

import fasttree as ft
from tests.brute_force import Problem
from tests.models import assert_same_splits, trees_of
from tests.random_data import random_labels, random_signal, random_table


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("criterion", ["gini", "squared_error", "poisson", "absolute_error"])
def test_random_trees_learn_their_rows_and_follow_their_seed(criterion, form):
    rng = np.random.default_rng(0)
    X = np.column_stack([random_table(rng, 600), rng.normal(size=600)])
    y, kind = random_labels(rng, X, 3) + 1, ft.ExtraTreeRegressor
    kind = ft.ExtraTreeClassifier if criterion == "gini" else kind
    first, again, other = (
        kind(criterion=criterion, random_state=s).fit(form(X), y) for s in (0, 0, 1)
    )
    np.testing.assert_array_equal(first.predict(X), y)
    assert_same_splits(first.tree_, again.tree_)
    assert first.tree_.threshold[0] != other.tree_.threshold[0]
    leafy = kind(criterion=criterion, min_samples_leaf=9, random_state=0).fit(form(X), y)
    assert leafy.tree_.n_node_samples.min() >= 9


def roots(model, X, y, seeds=300):
    trees = [model.set_params(random_state=seed).fit(X, y).tree_ for seed in range(seeds)]
    return np.array([tree.feature[0] for tree in trees]), [tree.threshold[0] for tree in trees]


def test_random_thresholds_are_uniform_over_the_range():
    x = np.linspace(1, 2, 50) ** 4
    _, thresholds = roots(ft.ExtraTreeRegressor(max_depth=1), x[:, None], x)
    assert scipy.stats.kstest(thresholds, scipy.stats.uniform(1, 15).cdf).pvalue > 0.001


@pytest.mark.parametrize(
    ("name", "max_features"), [("ExtraTreeRegressor", None), ("DecisionTreeRegressor", 2)]
)
def test_drawn_splits_win_as_often_as_in_scikit_learn(name, max_features):
    X = np.random.default_rng(0).normal(size=(200, 4))
    models = (
        getattr(lib, name)(max_depth=1, max_features=max_features) for lib in (ft, sklearn.tree)
    )
    wins = np.array([np.bincount(roots(m, X, X @ [1, 2, 3, 4])[0], minlength=4) for m in models])
    assert scipy.stats.chi2_contingency(wins[:, wins.any(axis=0)]).pvalue > 0.001


@pytest.mark.parametrize("splitter", ["best", "binned", "random"])
def test_constant_features_do_not_use_up_the_draw(splitter):
    X = np.zeros((400, 30))
    X[:, 17] = y = np.arange(400) % 7
    model = ft.DecisionTreeClassifier(splitter=splitter, max_features=1, random_state=0)
    assert model.fit(X, y).score(X, y) == 1


def multiway_score(criterion, y, w, branches):
    """Score a split by the textbook, as a total over the node's weight."""
    if criterion == "squared_error":
        means = np.bincount(branches, y * w) / np.bincount(branches, w)
        return w @ (means[branches] - np.average(y, weights=w)) ** 2
    table = pd.crosstab(branches, y, w, aggfunc="sum").fillna(0).to_numpy()
    sizes = table.sum(axis=1)
    if criterion == "chi_square":
        return scipy.stats.chi2_contingency(table, correction=False).statistic
    impurity = {
        "gini": lambda counts: 1 - np.square(counts / counts.sum()).sum(),
        "misclassification": lambda counts: 1 - counts.max() / counts.sum(),
    }.get(criterion, lambda counts: scipy.stats.entropy(counts, base=2))
    gain = w.sum() * impurity(table.sum(axis=0)) - sizes @ [impurity(row) for row in table]
    return gain / impurity(sizes) if criterion == "gain_ratio" else gain


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "criterion",
    ["gini", "entropy", "misclassification", "chi_square", "gain_ratio", "squared_error"],
)
def test_multiway_splits_equal_brute_force(criterion, seed):
    rng, n = np.random.default_rng(seed), 700
    X = np.column_stack([rng.integers([3, 4, 6], size=(n, 3)), rng.normal(size=n)])
    y = random_signal(rng, X) if criterion == "squared_error" else random_labels(rng, X, 2 + seed)
    X[rng.random(X.shape) < 0.1], w = np.nan, rng.uniform(1, 1 + seed, n)
    kind = ft.DecisionTreeRegressor if criterion == "squared_error" else ft.DecisionTreeClassifier
    model = kind(criterion=criterion, multiway=True, max_depth=2, categorical_features=[0, 1, 2])
    paths = model.fit(X, y, w).decision_path(X).tolil().rows
    assert model.get_depth() == 2
    for node, depth in {(node, at) for path in paths for at, node in enumerate(path[:-1])}:
        rows = np.flatnonzero([node in path for path in paths])
        levels = [pd.factorize(x, use_na_sentinel=False)[0] for x in X[rows, :3].T]
        scores = [multiway_score(criterion, y[rows], w[rows], own) for own in levels if own.any()]
        best = max(*scores, Problem(criterion, y, w).best_threshold(X[:, 3], rows))
        made = pd.factorize(np.array([path[depth + 1] for path in paths[rows]]))[0]
        assert multiway_score(criterion, y[rows], w[rows], made) == pytest.approx(best)


@pytest.mark.parametrize(
    ("sizes", "groups"),
    [
        ([5, 9, 2, 2], [0, 1, 2, 2, 1]),
        ([5, 9, 1, 1], [0, 1, 1, 1, 1]),
        ([9, 5, 3, 4], [0, 1, 2, 3, 0]),
    ],
)
def test_small_levels_share_a_branch_and_unseen_ones_take_the_largest(sizes, groups):
    X, y = np.repeat(list("abcd"), sizes)[:, None], np.repeat(range(4), sizes)
    model = ft.DecisionTreeClassifier(multiway=True, min_samples_leaf=3).fit(X, y)
    assert pd.factorize(model.apply([[level] for level in "abcdz"]))[0].tolist() == groups


def test_an_unseen_level_takes_the_branch_of_missing_values():
    model = ft.DecisionTreeClassifier(multiway=True)
    model.fit([["a"], ["a"], ["b"], [None]], [0, 0, 1, 2])
    assert model.predict([["z"], [None]]).tolist() == [2, 2]


@pytest.mark.parametrize("seed", range(4))
def test_costs_weigh_the_splits_and_choose_the_class(seed):
    rng = np.random.default_rng(seed)
    X, costs = random_table(rng, 900), rng.integers(1, 9, (3, 3)) * (1 - np.eye(3))
    y, w = random_labels(rng, X, 3), rng.uniform(1, 1 + seed, 900)
    model = ft.DecisionTreeClassifier(max_depth=4, cost_matrix=costs).fit(X, y, w)
    weighed = ft.DecisionTreeClassifier(max_depth=4).fit(X, y, w * costs.sum(axis=1)[y])
    assert_same_splits(model.tree_, weighed.tree_)
    leaves = model.apply(X)
    shares = pd.crosstab(leaves, y, w, aggfunc="sum", normalize="index").loc[leaves].to_numpy()
    np.testing.assert_allclose(model.predict_proba(X), shares)
    expected = shares @ costs
    np.testing.assert_allclose(expected[np.arange(900), model.predict(X)], expected.min(axis=1))
    assert [model.predict(X[i : i + 1])[0] for i in range(50)] == model.predict(X)[:50].tolist()


@pytest.mark.parametrize(
    "costs", [np.ones((3, 3)), [1, 2], [[0, -1], [1, 0]], [[0, np.nan], [1, 0]]]
)
def test_bad_costs_are_named(costs):
    with pytest.raises(ValueError, match="cost_matrix"):
        ft.DecisionTreeClassifier(cost_matrix=costs).fit([[0], [1]], [0, 1])


FEW = {"n_estimators": 8, "random_state": 0}
CONSTRAINED = [
    ft.DecisionTreeClassifier(),
    ft.DecisionTreeClassifier(criterion="gain_ratio", max_leaf_nodes=60),
    ft.DecisionTreeClassifier(multiway=True, cost_matrix=[[0, 1], [4, 0]]),
    ft.DecisionTreeRegressor(),
    ft.DecisionTreeRegressor(criterion="poisson", ccp_alpha=1e-4),
    ft.DecisionTreeRegressor(criterion="absolute_error"),
    ft.ExtraTreeRegressor(random_state=0),
    ft.RandomForestClassifier(**FEW),
    ft.RandomForestRegressor(**FEW),
    ft.GradientBoostingClassifier(**FEW),
    ft.GradientBoostingRegressor(l2_regularization=3, subsample=0.5, splitter="best", **FEW),
    ft.GradientBoostingRegressor(loss="poisson", **FEW),
    ft.GradientBoostingRegressor(loss="quantile", quantile=0.8, **FEW),
]


def fitted(model, **constraints):
    rng, n = np.random.default_rng(0), 2500
    X = pd.DataFrame(rng.random((n, 3)), columns=["up", "down", "free"])
    X["kind"] = rng.integers(4, size=n)
    signal = X @ [2, -2, 0, 0] + np.sin(9 * X).prod(axis=1) + X["kind"] % 2 + rng.normal(size=n) / 2
    y = signal > 0.5 if sklearn.base.is_classifier(model) else np.exp(signal / 2)
    model = sklearn.clone(model).set_params(categorical_features=["kind"], **constraints)
    return model.fit(X.mask(rng.random(X.shape) < 0.05), y, rng.uniform(1, 2, n))


@pytest.mark.parametrize("model", CONSTRAINED, ids=range(len(CONSTRAINED)))
def test_monotonic_constraints_hold_on_a_dense_grid(model):
    model, dense = fitted(model, monotonic_cst={"up": 1, "down": -1}), np.linspace(-0.01, 1.01, 90)
    axes = [*dense, np.nan], [*dense, np.nan], [0.1, 0.4, 0.6, 0.9, np.nan], [0, 1, 2, 3, np.nan]
    grid = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    predict = getattr(model, "predict_proba", model.predict)
    values = predict(grid.reshape(-1, 4)).reshape(*grid.shape[:-1], -1)[..., -1]
    for steps in (np.diff(values[:-1], axis=0), -np.diff(values[:, :-1], axis=1)):
        assert steps.min() >= 0 < steps.max()


@pytest.mark.parametrize("model", CONSTRAINED, ids=range(len(CONSTRAINED)))
@pytest.mark.parametrize(
    ("given", "groups"),
    [
        ([["up", "down"], ["down", "kind"]], [{0, 1}, {1, 3}, {2}]),
        ("no_interactions", [{0}, {1}, {2}, {3}]),
        ("pairwise", list(map(set, itertools.combinations(range(4), 2)))),
    ],
)
def test_interaction_constraints_hold_on_every_path(model, given, groups):
    sizes = set()
    for tree in trees_of(fitted(model, interaction_cst=given)):
        used = [set()] * tree.node_count
        for node in tree.splits:
            path = used[node] | {tree.feature[node]}
            used[tree.children_left[node]] = used[tree.children_right[node]] = path
            assert any(path <= group for group in groups)
            sizes.add(len(path))
    assert max(sizes) == max(map(len, groups))


def test_within_its_group_a_split_is_the_best():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4))
    y = X @ [3, 1, 2, 2] + rng.normal(size=3000)
    model = ft.DecisionTreeRegressor(max_depth=6, interaction_cst=[[0, 1]]).fit(X, y)
    alone = ft.DecisionTreeRegressor(max_depth=6).fit(X[:, :2], y)
    assert_same_splits(model.tree_, alone.tree_)


@pytest.mark.parametrize(
    ("y", "given"),
    [([0, 1, 1], [1]), ([0, 1, 1], [2, 0]), ([0, 1, 1], [0, 1]), ([0, 1, 2], [1, 0])],
)
def test_bad_monotonic_constraints_are_named(y, given):
    with pytest.raises(ValueError, match="monotonic_cst"):
        ft.DecisionTreeClassifier(monotonic_cst=given).fit([[0, "a"], [1, "b"], [2, "c"]], y)
