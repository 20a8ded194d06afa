"""Each kind of pruning against its definition, on trees small enough to try every subtree."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import fasttree as ft
from fasttree import pruning
from fasttree.export.conditions import branches
from fasttree.tree import ARRAYS

COSTS = np.array([[0, 1, 4], [2, 0, 1], [1, 3, 0]])
MODELS = {
    "binary": lambda: ft.DecisionTreeClassifier(max_depth=4),
    "best first": lambda: ft.DecisionTreeClassifier(max_leaf_nodes=12),
    "multiway": lambda: ft.DecisionTreeClassifier(max_depth=3, multiway=True, min_samples_leaf=4),
    "costs": lambda: ft.DecisionTreeClassifier(max_depth=4, cost_matrix=COSTS),
    "regression": lambda: ft.DecisionTreeRegressor(max_depth=4),
    "medians": lambda: ft.DecisionTreeRegressor(max_depth=3, criterion="absolute_error"),
}
every_model = pytest.mark.parametrize(("kind", "seed"), list(itertools.product(MODELS, range(3))))


def sample(seed, n=120):
    rng = np.random.default_rng(seed)
    level, x = rng.integers(0, 4, n), rng.normal(size=n)
    X = pd.DataFrame({"c": np.array(list("abcd"))[level], "x": x, "z": rng.normal(size=n)})
    return X, np.where(rng.random(n) < 0.4, rng.integers(0, 3, n), (level + (x > 1)) % 3)


def subtrees(tree, node=0):
    """Return the leaves of every subtree."""
    if tree.children_left[node] < 0:
        return [[node]]
    below = [subtrees(tree, child) for _, child in branches(tree, node)]
    return [[node], *(list(itertools.chain(*parts)) for parts in itertools.product(*below))]


def smallest_best(tree, of_nodes):
    """Return the least total over any subtree's leaves, and the fewest leaves that reach it."""
    found = [(of_nodes[leaves].sum(), len(leaves)) for leaves in subtrees(tree)]
    least = min(found)[0]
    return least, min(size for total, size in found if total <= least + 1e-9)


def losses(kind, y, predicted):
    if kind in ("regression", "medians"):
        return np.abs(y - predicted) ** (1 if kind == "medians" else 2)
    return (COSTS if kind == "costs" else 1 - np.eye(3))[y, predicted]


def node_errors(kind, model, X, y, weights):
    paths, predictions = model.decision_path(X).toarray().T, model._decide(model.tree_.value)
    return np.array(
        [p * weights @ losses(kind, y, v) for p, v in zip(paths, predictions, strict=True)]
    )


@every_model
def test_reduced_error_finds_the_smallest_best_subtree(kind, seed):
    model, (X, y) = MODELS[kind]().fit(*sample(seed)), sample(seed + 10, 60)
    weights = np.random.default_rng(seed).integers(0, 3, 60) / 10
    least, size = smallest_best(model.tree_, node_errors(kind, model, X, y, weights))
    pruned = model.prune_reduced_error(X, y, weights)
    assert weights @ losses(kind, y, pruned.predict(X)) == pytest.approx(least)
    assert pruned.get_n_leaves() == size


@every_model
@pytest.mark.parametrize("risk", ["impurity", "error"])
def test_cost_complexity_and_its_path_find_the_smallest_best_subtree(kind, seed, risk):
    X, y = sample(seed)
    model = MODELS[kind]().fit(X, y)
    tree, path = model.tree_, model.cost_complexity_pruning_path(X, y, risk=risk)
    risks = (
        tree.impurity * tree.n_node_samples
        if risk == "impurity"
        else node_errors(kind, model, X, y, 1)
    )
    for alpha in [*path.ccp_alphas, *path.ccp_alphas * 0.99, 10]:
        least, size = smallest_best(tree, risks / len(y) + alpha)
        step = np.searchsorted(path.ccp_alphas, alpha + 1e-13) - 1
        assert (
            model.prune_cost_complexity(alpha, risk).get_n_leaves() == size == path.n_leaves[step]
        )
        assert path.impurities[step] + alpha * size == pytest.approx(least)


@every_model
def test_ccp_alpha_prunes_as_the_method_does(kind, seed):
    X, y = sample(seed)
    whole = MODELS[kind]().fit(X, y)
    fitted = MODELS[kind]().set_params(ccp_alpha=0.015).fit(X, y)
    pruned = pruning.cost_complexity(whole.tree_, 0.015)
    for name in ARRAYS:
        np.testing.assert_array_equal(getattr(fitted.tree_, name), getattr(pruned.tree, name))
    np.testing.assert_array_equal(pruned.nodes[whole.apply(X)], fitted.apply(X))


def leaves_after_merging(tree, node, threshold):
    if tree.children_left[node] < 0:
        return 1
    children = [child for _, child in branches(tree, node)]
    size = sum(leaves_after_merging(tree, child, threshold) for child in children)
    gain = ft.split_score(tree.value[children, 0] * tree.n_node_samples[children, None], "entropy")
    return 1 if size == len(children) and gain < threshold else size


@pytest.mark.parametrize("kind", ["binary", "multiway"])
@pytest.mark.parametrize("threshold", [0, 0.1, 0.25, 0.4, 0.7, 2])
def test_entropy_merges_sibling_leaves_from_below(kind, threshold):
    model = MODELS[kind]().fit(*sample(0))
    expected = leaves_after_merging(model.tree_, 0, threshold)
    assert model.prune_entropy(threshold).get_n_leaves() == expected


def test_a_gain_equal_to_the_threshold_stays():
    model = ft.DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    assert [model.prune_entropy(bits).get_n_leaves() for bits in (1, 1.001)] == [2, 1]


@pytest.mark.parametrize("kind", ["binary", "multiway", "costs"])
def test_redundant_splits_go_and_predictions_stay(kind):
    model, X = MODELS[kind]().fit(*sample(1)), pd.concat([sample(1)[0], sample(2, 2000)[0]])
    pruned, y = model.prune_redundant(), model.predict(X)
    np.testing.assert_array_equal(pruned.predict(X), y)
    assert pruned.get_n_leaves() < model.get_n_leaves()
    assert pruned.get_n_leaves() == smallest_best(model.tree_, node_errors(kind, model, X, y, 1))[1]


def test_rounding_does_not_keep_a_useless_split_of_a_large_node():
    x = np.arange(200_000)[:, None]
    model = ft.DecisionTreeClassifier(max_depth=1).fit(x, x[:, 0] == 70_001)
    assert model.prune_cost_complexity(0, "error").get_n_leaves() == 1


def test_an_unseen_validation_label_is_wrong_in_every_subtree():
    model, (X, y) = MODELS["costs"]().fit(*sample(0)), sample(1)
    with_unseen = model.prune_reduced_error(X, np.where(np.arange(120) < 20, 7, y))
    assert with_unseen.to_dict() == model.prune_reduced_error(X[20:], y[20:]).to_dict()


def test_several_outputs_add_their_errors():
    (X, y), (X_val, y_val) = sample(0), sample(1)
    for model in (ft.DecisionTreeClassifier(max_depth=4), ft.DecisionTreeRegressor(max_depth=4)):
        once = model.fit(X, y).prune_reduced_error(X_val, y_val)
        twice = model.fit(X, np.c_[y, y]).prune_reduced_error(X_val, np.c_[y_val, y_val])
        np.testing.assert_allclose(twice.predict(X)[:, 1], once.predict(X))


def test_a_pruned_model_shares_nothing_with_the_original():
    model = MODELS["costs"]().fit(*sample(0))
    before, pruned = model.to_dict(), model.prune_entropy(0)
    for name in ARRAYS:
        assert not np.shares_memory(getattr(model.tree_, name), getattr(pruned.tree_, name))
    pruned.classes_[0] = pruned.cost_matrix_[0, 1] = pruned.cost_matrix[0, 1] = 9
    assert model.to_dict() == before


def test_a_deep_tree_prunes():
    x, y = np.arange(1500)[:, None], np.arange(1500) % 2
    model = ft.DecisionTreeClassifier().fit(x, y)
    assert (
        model.prune_reduced_error(x, y).get_depth() == model.prune_redundant().get_depth() == 1499
    )
    assert model.cost_complexity_pruning_path(x, y).n_leaves[-1] == 1


def test_bad_arguments_are_named():
    X, y = sample(0)
    model, regressor = MODELS["binary"]().fit(X, y), MODELS["regression"]().fit(X, y)
    for call, error, message in [
        (lambda: model.prune_cost_complexity(-1), ValueError, "alpha"),
        (lambda: model.prune_cost_complexity(np.nan), ValueError, "alpha"),
        (lambda: model.prune_cost_complexity(0, "loss"), ValueError, "risk"),
        (lambda: model.prune_entropy(-1), ValueError, "threshold"),
        (lambda: model.prune_reduced_error(X, y[1:]), ValueError, "lengths differ"),
        (lambda: regressor.prune_entropy(0.1), TypeError, "classifier"),
        (regressor.prune_redundant, TypeError, "classifier"),
        (ft.DecisionTreeClassifier().prune_redundant, NotFittedError, "not fitted"),
    ]:
        with pytest.raises(error, match=message):
            call()
