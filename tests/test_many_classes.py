"""With many classes, sweeping the sorted rows gives the tree that the histograms give."""

import numpy as np
import pytest

from fasttree.engine import Dataset, Labels, TreeParams, grow, growing, job
from tests.brute_force import Problem, shortfalls
from tests.models import assert_same_bits
from tests.random_data import random_labels, random_table, random_weights


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_sweeps_find_the_same_splits_and_break_ties_alike(criterion, seed, monkeypatch):
    rng, n = np.random.default_rng(seed), 400
    X, w = random_table(rng, n), random_weights(rng, n)
    y = np.column_stack([random_labels(rng, X, [3, 40][seed % 2]) for _ in range(1 + seed // 12)])
    y = np.arange(n) // (seed - 7) if seed in (8, 9) else y  # where nearly all thresholds tie
    w = np.where(np.arange(n), 1, 1e9) if seed == 10 else w
    params = TreeParams(
        criterion=criterion,
        max_depth=12,
        min_samples_leaf=int(rng.choice([1, 1, 9])),
        min_weight_fraction_leaf=rng.choice([0, 0, 0.02]) * (seed != 10),
    )
    trees = []
    monkeypatch.setattr(Dataset, "needs_bins", lambda *_: True)
    for sweeps in (True, False):
        monkeypatch.setattr(growing, "sweeping_pays", lambda *_, sweeps=sweeps: sweeps)
        trees.append(grow(Dataset(X), Labels(y, w), params)[0])
    monkeypatch.setattr(job, "SWEPT_CLASSES", 10**6)
    trees.append(grow(Dataset(X), Labels(y, w), params)[0])
    assert_same_bits(trees[0], trees[2])
    assert_same_bits(trees[1], trees[2])


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_300_classes_split_at_the_optimum(criterion):
    rng = np.random.default_rng(0)
    X = random_table(rng, 2000)
    y = random_labels(rng, X, 300)
    tree, _ = grow(Dataset(X), Labels(y), TreeParams(criterion=criterion, max_depth=3))
    assert shortfalls(tree, X, Problem(criterion, y), 3) == []


@pytest.mark.parametrize("seed", range(8))
def test_swept_nodes_leave_the_bins_and_their_siblings_histograms_alone(seed):
    rng, n = np.random.default_rng(seed), 6000
    X = random_table(rng, n)
    y, data = random_labels(rng, X, 17 + 4 * seed), Dataset(X)
    first, second = (grow(data, Labels(y), TreeParams(max_depth=7))[0] for _ in range(2))
    assert shortfalls(first, X, Problem("gini", y), 7) == []
    assert_same_bits(first, second)
