"""Every split is the optimum: seeded comparisons with brute force."""

import numpy as np
import pytest
import scipy.sparse

from fasttree.engine import Dataset, Gradients, Labels, TreeParams, Values, grow, job
from fasttree.kernels.criteria import CRITERIA
from fasttree.kernels.runtime import kernel
from fasttree.kernels.sums import Scan
from tests.brute_force import Problem, shortfalls
from tests.random_data import random_labels, random_signal, random_table, random_weights

CLASS_CRITERIA = ["gini", "entropy", "misclassification", "twoing", "chi_square", "gain_ratio"]
ALL_CRITERIA = [*CLASS_CRITERIA, "squared_error", "poisson", "gradient"]
SEEDS = range(12)


def random_case(criterion, seed, n, depth, prepare=None, outputs=1, **params):
    """Grow a tree on a random problem, and return its nodes that brute force beats."""
    rng = np.random.default_rng(seed)
    X = random_table(rng, n)
    X, given, options = prepare(rng, X) if prepare else (X, X, {})
    w, l2 = random_weights(rng, n), 0.0
    if criterion in CLASS_CRITERIA:
        y = np.column_stack(
            [random_labels(rng, X, [2, 3, 2, 11][seed % 4]) for _ in range(outputs)]
        )
        target = Labels(y, w)
    else:
        y = np.column_stack([random_signal(rng, X) for _ in range(outputs)]).round([1, 9][seed % 2])
        if criterion == "poisson":
            y = rng.poisson(np.exp(y.clip(-3, 3))).astype(float)
        if criterion == "gradient":
            l2 = [0.0, 5.0, 0.1][seed % 3]
            w = w if w is None or seed % 4 else w * (rng.random(n) > 0.1)
        target = Gradients(y[:, 0], w) if criterion == "gradient" else Values(y, w)
    min_leaf, share = int(rng.choice([1, 1, 7, n // 30])), rng.choice([0, 0, 0.01])
    limits = TreeParams(
        criterion=None if criterion == "gradient" else criterion,
        max_depth=depth,
        min_samples_leaf=min_leaf,
        min_weight_fraction_leaf=share,
        l2_regularization=l2,
        **params,
    )
    data = Dataset(given, splitter="best", **options)
    tree, leaves = grow(data, target, limits)
    assert np.array_equal(leaves, tree.apply(data))
    problem = Problem(criterion, y, w, min_leaf, share * (n if w is None else w.sum()), l2)
    encoded = np.column_stack([data.table.column(j) for j in range(data.n_features)])
    return shortfalls(tree, encoded, problem, depth or np.inf, table=data)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("criterion", ALL_CRITERIA)
def test_large_nodes_split_at_the_optimum(criterion, seed):
    assert random_case(criterion, seed, 12_000, 4) == []


@pytest.mark.parametrize("seed", SEEDS[:6])
@pytest.mark.parametrize("criterion", ALL_CRITERIA)
@pytest.mark.parametrize("binned", [False, True])
def test_whole_trees_split_at_the_optimum(criterion, seed, binned, monkeypatch):
    monkeypatch.setattr(Dataset, "needs_bins", lambda *_: binned)
    assert random_case(criterion, seed, 300, None) == []


@pytest.mark.parametrize("seed", SEEDS)
def test_loose_bins_give_the_optimum_and_its_true_neighbours(seed):
    rng, n = np.random.default_rng(seed), 40_000
    X = random_table(rng, n, 5)
    y = random_labels(rng, X, 2)
    tree, _ = grow(Dataset(X, splitter="best"), Labels(y), TreeParams(max_depth=4))
    assert shortfalls(tree, X, Problem("gini", y), 4) == []
    paths = tree.decision_path(X).tocsc()
    for node in tree.splits[tree.threshold[tree.splits] < np.inf]:
        values, threshold = X[paths[:, node].indices, tree.feature[node]], tree.threshold[node]
        assert tree.low[node] == values[values <= threshold].max()
        assert tree.high[node] == values[values > threshold].min()
    other, _ = grow(Dataset(X), Labels(y), TreeParams(max_depth=4))
    assert np.array_equal(tree.threshold, other.threshold)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_noise_in_more_rows_than_are_gathered_at_once(criterion):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600_000, 2)), rng.integers(0, 2, 600_000)
    tree, _ = grow(
        Dataset(X), (Labels if criterion == "gini" else Values)(y), TreeParams(max_depth=2)
    )
    assert shortfalls(tree, X, Problem(criterion, y), 2) == []


@pytest.mark.parametrize("seed", SEEDS[:6])
@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
def test_several_outputs(criterion, seed):
    assert random_case(criterion, seed, 2500, 5, outputs=3) == []


def as_sparse(rng, X):
    X = np.where(rng.random(X.shape) < rng.choice([0.02, 0.3, 0.9], X.shape[1]), X, 0)
    return X, scipy.sparse.csc_array(X), {}


@pytest.mark.parametrize("seed", SEEDS[:8])
@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "gradient"])
def test_sparse_columns(criterion, seed):
    assert random_case(criterion, seed, 1500, 6, as_sparse) == []


@pytest.mark.parametrize("seed", SEEDS)
def test_absolute_error(seed):
    prepare = as_sparse if seed % 4 == 3 else None
    assert random_case("absolute_error", seed, 90, 3, prepare, outputs=1 + (seed % 3 == 2)) == []


def with_categories(rng, X):
    X[:, :2] = np.minimum(
        X[:, :2].argsort(0).argsort(0) * 7 // len(X) * 3 % 7, rng.integers(2, 7, 2)
    )
    X[rng.random(len(X)) < 0.1, 0] = np.nan
    return X, X, {"categorical_features": [0, 1]}


@pytest.mark.parametrize("seed", SEEDS[1::2])
@pytest.mark.parametrize("criterion", ["gini", "entropy", "twoing"])
def test_more_classes_try_every_subset_of_levels(criterion, seed, monkeypatch):
    monkeypatch.setattr(Dataset, "needs_bins", lambda *_: seed > 4)
    assert random_case(criterion, seed, 500, 4, with_categories) == []


@pytest.mark.parametrize("seed", SEEDS[:4])
@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
def test_sorted_levels_hold_the_best_subset(criterion, seed, monkeypatch):
    monkeypatch.setattr(Dataset, "needs_bins", lambda *_: seed > 0)
    rng = np.random.default_rng(seed)
    X, _, options = with_categories(rng, random_table(rng, 500))
    y, w = random_signal(rng, X), random_weights(rng, 500)
    y, kind = (y, Values) if criterion == "squared_error" else (y > 0, Labels)
    data = Dataset(X, **options)
    tree, _ = grow(data, kind(y, w), TreeParams(criterion=criterion, max_depth=4))
    assert shortfalls(tree, X, Problem(criterion, y * 1.0, w), 4, table=data) == []


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_the_check_fails_without_refinement(criterion):
    assert any(random_case(criterion, seed, 12_000, 4, splitter="binned") for seed in SEEDS[:3])


GINI_BOUNDS, SQUARED_BOUNDS = CRITERIA["gini"].bounds, CRITERIA["squared_error"].bounds


@kernel
def shrink(scan: Scan, n: int) -> None:
    for i in range(n):
        edge = max(scan.gains[i], scan.gains[i + 1])
        scan.bounds[i] = edge + (scan.bounds[i] - edge) / 10


@kernel
def tight_gini(scan: Scan, n: int) -> None:
    GINI_BOUNDS(scan, n)
    shrink(scan, n)


@kernel
def tight_squared(scan: Scan, n: int) -> None:
    SQUARED_BOUNDS(scan, n)
    shrink(scan, n)


@pytest.mark.parametrize(
    ("criterion", "bounds"), [("gini", tight_gini), ("squared_error", tight_squared)]
)
def test_the_check_fails_with_a_bound_that_is_too_tight(criterion, bounds, monkeypatch):
    tightened = CRITERIA[criterion]._replace(bounds=bounds)
    monkeypatch.setattr(job, "CRITERIA", CRITERIA | {criterion: tightened})
    assert any(random_case(criterion, seed, 12_000, 4) for seed in SEEDS)
