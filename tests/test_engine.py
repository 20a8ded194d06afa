"""The public engine: its results, its errors, and the same bits at any thread count."""

import pickle
from concurrent.futures import CancelledError, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.special

import fasttree as ft
from fasttree import engine
from fasttree.engine import Dataset, Gradients, Labels, TreeParams, Values, grow, predict_many
from tests.models import assert_same_bits, assert_same_splits
from tests.random_data import random_signal, random_table

RNG = np.random.default_rng(0)
X = random_table(RNG, 3000, 5)
Y = random_signal(RNG, X)
Y -= np.median(Y)
H = RNG.uniform(0.1, 2, 3000)
DEPTH = TreeParams(max_depth=5)
TARGETS = {
    "labels": lambda rows: Labels(Y[rows] > 0),
    "values": lambda rows: Values(Y[rows], H[rows]),
    "gradients": lambda rows: Gradients(Y[rows], H[rows]),
}
ALL = slice(None)


@pytest.fixture(scope="module")
def data():
    return Dataset(X)


@pytest.mark.parametrize("splitter", ["best", "binned", "random"])
@pytest.mark.parametrize("l2", [0.0, 3.0])
@pytest.mark.parametrize(
    "h", [None, np.full(3000, 0.25), H * (H > 0.5)], ids=["1", "even", "some 0"]
)
def test_a_gradient_leaf_is_a_newton_step(data, splitter, l2, h):
    params = TreeParams(max_depth=5, splitter=splitter, l2_regularization=l2, random_state=0)
    tree, leaves = grow(data, Gradients(Y, h), params)
    assert tree.n_leaves > 4
    np.testing.assert_array_equal(leaves, tree.apply(X))
    steps = -np.bincount(leaves, Y)[leaves] / (np.bincount(leaves, h)[leaves] + l2)
    for table in (X, data, Dataset(X, reference=data)):
        np.testing.assert_allclose(tree.predict(table), steps, strict=True)


def test_a_leaf_without_curvature_holds_zero(data):
    assert not grow(data, Gradients(Y, np.zeros(3000)))[0].predict(X).any()
    tree, _ = grow(data, Gradients(np.ones(3000), np.zeros(3000)), TreeParams(l2_regularization=2))
    assert set(tree.predict(X)) == {-1500}


@pytest.mark.parametrize("h", [np.full(3000, 0.25), H])
def test_the_least_weight_of_a_leaf(data, h):
    tree, leaves = grow(data, Gradients(Y, h), TreeParams(min_weight_leaf=40))
    assert 40 <= np.bincount(leaves, h)[leaves].min() < 45
    assert tree.n_leaves > 5


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
@pytest.mark.parametrize(
    "rows", [RNG.integers(3000, size=4000), H > 1, [5, 5, Y.argmin(), Y.argmax()]], ids=len
)
def test_some_rows_give_the_tree_of_their_copy(data, target, rows):
    params = TreeParams(max_depth=6, min_samples_leaf=1 + (len(rows) > 4))
    tree, leaves = grow(data, target(ALL), params, rows)
    expected, _ = grow(Dataset(X[rows]), target(rows), params)
    assert_same_splits(tree, expected)
    np.testing.assert_array_equal(tree.n_node_samples, expected.n_node_samples)
    np.testing.assert_allclose(tree.value, expected.value)
    np.testing.assert_array_equal(leaves, tree.apply(X))


@pytest.mark.parametrize("features", [[3, 1, 1], np.arange(5) % 2 == 1])
def test_some_features_give_the_tree_of_their_copy(data, features):
    tree, leaves = grow(data, Values(Y), DEPTH, features=features)
    np.testing.assert_array_equal(leaves, grow(Dataset(X[:, [1, 3]]), Values(Y), DEPTH)[1])
    assert set(tree.feature) == {-2, 1, 3}


def test_the_defaults_are_the_single_trees(data):
    assert_same_bits(grow(data, Values(Y))[0], ft.DecisionTreeRegressor().fit(X, Y).tree_)
    tree, leaves = grow(data, Labels(Y > 0), TreeParams(ccp_alpha=0.002))
    assert_same_bits(tree, ft.DecisionTreeClassifier(ccp_alpha=0.002).fit(X, Y > 0).tree_)
    np.testing.assert_array_equal(leaves, tree.apply(X))


def test_with_values_makes_a_new_tree(data):
    tree, leaves = grow(data, Labels(Y > 0), DEPTH)
    before, values = tree.predict(X), np.arange(tree.node_count) / 2
    other = tree.with_values(values)
    values[:] = 0
    np.testing.assert_array_equal(other.predict(X), leaves / 2)
    np.testing.assert_array_equal(tree.predict(X), before)
    for bad in (values[1:], values + np.nan, 1.0):
        with pytest.raises(ValueError, match="values"):
            tree.with_values(bad)
    with pytest.raises(ValueError, match="read-only"):
        tree.children_left[0] = 99


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_predict_many_sums_the_trees(data, target):
    trees = [grow(data, target(ALL), TreeParams(max_depth=depth))[0] for depth in (1, 4, None)]
    expected = sum(tree.value[tree.apply(X)] for tree in trees).squeeze()
    for table in (X, data, pd.DataFrame(X), scipy.sparse.csr_array(X)):
        np.testing.assert_allclose(predict_many(trees, table), expected, strict=True)
    assert predict_many(trees, X[:0]).shape == (0, *expected.shape[1:])


def test_validation_data_is_read_like_the_training_data():
    train = Dataset(pd.DataFrame({"a": list("xxyz"), "b": 0}))
    tree, _ = grow(train, Values([1, 1, 2, 3]))
    new = pd.DataFrame({"b": 0, "a": list("zy")})
    assert tree.predict(Dataset(new, reference=train)).tolist() == [3, 2]
    with pytest.raises(ValueError, match="reference"):
        tree.predict(Dataset(new[["a", "b"]]))


def test_many_threads_grow_on_one_dataset():
    shared = pickle.loads(pickle.dumps(Dataset(np.tile(X, (5, 1)))))

    def grown(seed):
        target = Values(np.roll(np.tile(Y, 5), seed))
        return grow(shared, target, TreeParams(max_depth=6, splitter=["best", "binned"][seed % 2]))[
            0
        ]

    with ThreadPoolExecutor(6) as pool:
        for seed, tree in enumerate(pool.map(grown, range(24))):
            assert_same_bits(tree, grown(seed))


@pytest.mark.parametrize("categories", [None, [0, 1]])
@pytest.mark.parametrize("n", [100, 20_000])
def test_a_table_that_changes_crashes_nothing(categories, n):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(n, 3)).round(2)
    changed, y = Dataset(table, categorical_features=categories), rng.normal(size=n)
    for values in (rng.standard_cauchy(table.shape), np.nan, -np.inf, 0):
        table[:] = values
        for target in (Values(y), Labels(y > 0)):
            tree, leaves = grow(changed, target, TreeParams(max_depth=12))
            assert (tree.children_left[leaves] < 0).all()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda d: grow(d, Gradients(Y[1:])), "lengths differ"),
        (lambda d: Gradients(Y, H[1:]), "lengths differ"),
        (lambda d: Gradients(Y + np.nan), "gradient g contains NaN"),
        (lambda d: Gradients(Y + np.inf), "gradient g contains infinity"),
        (lambda d: Gradients(np.c_[Y, Y]), "gradient g must be a vector"),
        (lambda d: Gradients(Y, -H), "Hessian h contains a negative"),
        (lambda d: Gradients(Y, H * np.inf), "Hessian h contains infinity"),
        (lambda d: grow(d, Values(Y), rows=[3000]), "rows.*out of range"),
        (lambda d: grow(d, Values(Y), rows=[-1]), "rows.*out of range"),
        (lambda d: grow(d, Values(Y), rows=[2**32]), "rows.*out of range"),
        (lambda d: grow(d, Values(Y), rows=[]), "rows"),
        (lambda d: grow(d, Values(Y), rows=[0.5]), "rows"),
        (lambda d: grow(d, Values(Y), rows=[True]), "rows"),
        (lambda d: grow(d, Values(Y, H > 1), rows=H < 1), "zero weight"),
        (lambda d: grow(d, Values(Y), features=[5]), "features.*out of range"),
        (lambda d: grow(d, Values(Y), features=[]), "features"),
        (lambda d: grow(d, Values(Y), TreeParams(criterion="gini")), "criterion"),
        (lambda d: grow(d, Gradients(Y), TreeParams(criterion="poisson")), "criterion"),
        (lambda d: grow(d, Labels(Y > 0), TreeParams(l2_regularization=1)), "l2_regularization"),
        (lambda d: TreeParams(max_depth=0), "max_depth"),
        (lambda d: Dataset(X, splitter="exact"), "splitter"),
        (lambda d: Dataset(X[:, 1:], reference=d), "4 features"),
        (lambda d: Dataset(X, reference=X), "reference"),
        (lambda d: grow(X, Values(Y)), "data must be a Dataset"),
        (lambda d: grow(d, Y), "target must be"),
        (lambda d: grow(d, Values(Y), {}), "params must be"),
        (lambda d: predict_many([], X), "trees"),
        (lambda d: predict_many([grow(d, t(ALL))[0] for t in TARGETS.values()], X), "trees"),
        (lambda d: grow(d, Values(Y))[0].predict(X[:, 1:]), "4 features"),
        (lambda d: grow(d, Values(Y))[0].predict(Dataset(X[:, 1:])), "other columns"),
    ],
)
def test_misuse_is_named(data, call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call(data)


@pytest.mark.parametrize(("n_classes", "n_scores"), [(1, 1), (2, 1), (2, 2), (5, 5)])
@pytest.mark.parametrize("weighted", [False, True])
def test_cross_entropy_has_the_textbook_derivatives(n_classes, n_scores, weighted):
    rng, n = np.random.default_rng(0), 70_001
    y, w = rng.integers(n_classes, size=n), rng.integers(3, size=n) * 1.5 if weighted else None
    raw = rng.normal(size=(n_scores, n)) * rng.choice([1e-9, 1, 30, 1e4], n)
    full = np.vstack([np.zeros((n_classes - n_scores, n)), raw])
    shares, factor = scipy.special.softmax(full, axis=0), 1 if w is None else w
    damping = n_scores / max(n_scores - 1, 1)
    for k, found in enumerate(engine.cross_entropy(raw, Labels(y, w)), n_classes - n_scores):
        g, h = shares[k] - (y == k), damping * shares[k] * (1 - shares[k])
        np.testing.assert_allclose(found.values[:, 0], g * factor, rtol=1e-13, atol=2e-15)
        if n_classes > 1:
            np.testing.assert_allclose(found.true_weight(), h * factor, rtol=1e-13, atol=4e-15)


def test_steps_are_added_in_place():
    rng = np.random.default_rng(0)
    raw, steps, leaves = rng.random(200_003), rng.random(9), rng.integers(9, size=200_003)
    expected = raw + steps[leaves]
    engine.add_steps(raw, steps, leaves)
    np.testing.assert_array_equal(raw, expected)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: engine.add_steps(np.zeros(2), [1.0], [0, 1]), "leaves holds an index out of"),
        (lambda: engine.add_steps(np.zeros(3), [1.0], [0, 0]), "lengths differ"),
        (lambda: engine.add_steps(np.zeros(2), [np.nan], [0, 0]), "steps contains NaN"),
        (lambda: engine.add_steps(np.zeros(4)[::2], [1.0], [0, 0]), "raw must be"),
        (lambda: engine.add_steps([0.0], [1.0], [0]), "raw must be"),
        (lambda: engine.cross_entropy([[0, np.nan]], Labels([0, 1])), "raw contains NaN"),
        (lambda: engine.cross_entropy([[0, 0, 0]], Labels([0, 1, 2])), "raw must be of shape"),
        (lambda: engine.cross_entropy([[0, 0]], Values([0, 1])), "labels must be"),
    ],
)
def test_a_rounds_bad_input_is_named(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call()


def test_leaves_summed_in_parts_keep_their_digits():
    rng, n = np.random.default_rng(0), 600_000
    x = np.sort(rng.integers(3, size=n))
    y = np.where(x == 1, 0.1, 1e9 + x + rng.normal(size=n))
    tree, leaves = grow(Dataset(x[:, None]), Values(y))
    for level in range(3):
        leaf, own = leaves[x == level][0], y[x == level]
        assert tree.value[leaf, 0, 0] == pytest.approx(own.mean(), rel=1e-15)
        assert tree.impurity[leaf] == pytest.approx((own - own[0]).var(), rel=1e-7, abs=0)


def test_a_stop_ends_growth_and_leaves_the_data_usable():
    data, target, stop = (
        Dataset(np.arange(5000.0)[:, None]),
        Labels(np.arange(5000) % 2),
        engine.Stop(),
    )
    assert grow(data, target, TreeParams(max_depth=1), stop=stop)[0].n_leaves == 2
    stop.set()
    with pytest.raises(CancelledError):
        grow(data, target, stop=stop)
    assert grow(data, target, TreeParams(max_depth=2))[0].n_leaves == 3
