"""The booster of docs/engine.md, and the loss that LightGBM is given too."""

import numpy as np


def derivatives(raw, y):
    p = 1 / (1 + np.exp(-raw))
    return p - y, p * (1 - p)


def boost(X, y, rounds, depth, rate=0.1):
    from fasttree.engine import Dataset, Gradients, TreeParams, grow

    data = Dataset(X)
    params = TreeParams(splitter="binned", max_depth=depth, min_samples_leaf=20)
    raw, trees = np.zeros(len(y)), []
    for _ in range(rounds):
        tree, leaves = grow(data, Gradients(*derivatives(raw, y)), params)
        steps = rate * tree.value[:, 0, 0]
        raw += steps.take(leaves)
        trees.append(tree.with_values(steps))
    return trees
