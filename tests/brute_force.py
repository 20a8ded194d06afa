"""Naive answers to check the engine against: every threshold, every subset, textbook formulas."""

import itertools

import numpy as np


def _xlogx(x):
    return x * np.log2(np.where(x > 0, x, 1))


def class_scores(criterion, left, right):
    """Score splits from their class weights, `[split, class]`, as a total over the node."""
    whole = left + right
    wl, wr, w = left.sum(1), right.sum(1), whole.sum(1)
    total = {
        "gini": lambda c, n: n - (c * c).sum(1) / n,
        "entropy": lambda c, n: _xlogx(n) - _xlogx(c).sum(1),
        "misclassification": lambda c, n: n - c.max(1),
    }
    if criterion in total:
        return total[criterion](whole, w) - total[criterion](left, wl) - total[criterion](right, wr)
    if criterion == "gain_ratio":
        return w * class_scores("entropy", left, right) / (_xlogx(w) - _xlogx(wl) - _xlogx(wr))
    if criterion == "twoing":
        return wl * wr / w / 4 * np.abs(left / wl[:, None] - right / wr[:, None]).sum(1) ** 2
    present = whole[0] > 0
    expected = [side[:, None] * whole[:, present] / w[:, None] for side in (wl, wr)]
    seen = [left[:, present], right[:, present]]
    return sum(((o - e) ** 2 / e).sum(1) for o, e in zip(seen, expected, strict=True))


def absolute_loss(y, w):
    """Return the least weighted absolute error of one constant for each output."""
    return sum((np.abs(v[:, None] - v) @ w).min() for v in y.T)


class Problem:
    """A criterion, a target and leaf limits. For "gradient", y is g and w is h."""

    def __init__(self, criterion, y, w=None, min_leaf=1, min_weight=0.0, l2=0.0):
        self.criterion, self.y = criterion, y.reshape(len(y), -1)
        self.w = np.ones(len(y)) if w is None else w
        self.min_leaf, self.min_weight, self.l2 = min_leaf, min_weight, l2

    def _columns(self, rows):
        y, w = self.y[rows], self.w[rows, None]
        if self.criterion == "gradient":
            return y
        if self.criterion == "squared_error":
            return (y - np.median(y, axis=0)) * w
        if self.criterion == "poisson":
            return y * w
        return np.hstack([(v[:, None] == np.unique(v)) * w for v in y.T])

    def prefix_scores(self, rows, sizes):
        """Score sending the first `sizes` of some rows left; -inf where a limit forbids it."""
        w = self.w[rows]
        wl, wr = np.cumsum(w)[sizes - 1], np.cumsum(w[::-1])[::-1][sizes]
        allowed = (np.minimum(sizes, len(rows) - sizes) >= self.min_leaf) & (
            np.minimum(wl, wr) >= self.min_weight * (1 - 1e-12)
        )
        allowed &= np.minimum(wl, wr) + self.l2 > 0
        with np.errstate(all="ignore"):
            return np.where(allowed, self._scores(rows, sizes, wl[:, None], wr[:, None]), -np.inf)

    def _scores(self, rows, sizes, wl, wr):
        if self.criterion == "absolute_error":
            y, w = self.y[rows], self.w[rows]
            parts = [absolute_loss(y[:k], w[:k]) + absolute_loss(y[k:], w[k:]) for k in sizes]
            return absolute_loss(y, w) - np.array(parts)
        columns = self._columns(rows)
        left, right = np.cumsum(columns, 0)[sizes - 1], np.cumsum(columns[::-1], 0)[::-1][sizes]
        if self.criterion in ("squared_error", "gradient"):
            sides = left**2 / (wl + self.l2) + right**2 / (wr + self.l2)
            return (sides - (left + right) ** 2 / (wl + wr + self.l2)).sum(1)
        if self.criterion == "poisson":
            sides = left * np.log(left / wl) + right * np.log(right / wr)
            gains = (sides - (left + right) * np.log((left + right) / (wl + wr))).sum(1)
            return np.where((left * right > 0).all(1), gains, -np.inf)
        edges = np.cumsum([0, *(len(np.unique(v)) for v in self.y[rows].T)])
        parts = itertools.pairwise(edges)
        return sum(class_scores(self.criterion, left[:, a:b], right[:, a:b]) for a, b in parts)

    def score(self, left, right):
        """Score one split of rows."""
        return self.prefix_scores(np.concatenate([left, right]), np.array([len(left)]))[0]

    def best_threshold(self, x, rows):
        """Return the best score of any threshold, with missing values on either side."""
        rows = rows[np.argsort(x[rows], kind="stable")]
        values = x[rows][~np.isnan(x[rows])]
        sizes, n_missing = np.flatnonzero(values[1:] > values[:-1]) + 1, len(rows) - len(values)
        options = [(rows, sizes)]
        if n_missing and len(values):
            options += [
                (rows, np.array([len(values)])),
                (np.roll(rows, n_missing), sizes + n_missing),
            ]
        return max((self.prefix_scores(*o).max() for o in options if len(o[1])), default=-np.inf)

    def best_subset(self, codes, rows):
        """Return the best score of any subset of levels, with missing as one more."""
        levels = np.nan_to_num(codes[rows], nan=-1)
        present = np.unique(levels)
        subsets = (
            c for k in range(1, len(present)) for c in itertools.combinations(present[1:], k)
        )
        masks = (np.isin(levels, subset) for subset in subsets)
        return max((self.score(rows[mask], rows[~mask]) for mask in masks), default=-np.inf)


def rows_of_nodes(tree, leaves, rows=None):
    """Return the training rows in each node."""
    rows = np.arange(len(leaves)) if rows is None else rows
    found = [None] * tree.node_count
    for node in reversed(range(tree.node_count)):
        left, right = tree.children_left[node], tree.children_right[node]
        found[node] = (
            rows[leaves[rows] == node] if left < 0 else np.concatenate([found[left], found[right]])
        )
    return found


def shortfalls(tree, X, problem, max_depth=np.inf, rows=None, table=None):
    """Return the nodes whose split is not the optimum, or that could have split and did not."""
    rows_in, wrong = rows_of_nodes(tree, tree.apply(X if table is None else table), rows), []
    for node, here in enumerate(rows_in):
        left, right = tree.children_left[node], tree.children_right[node]
        if left < 0 and (
            tree.depths[node] >= max_depth or (problem.y[here] == problem.y[here[0]]).all()
        ):
            continue
        best = max(
            (problem.best_subset if tree.schema.n_levels[j] else problem.best_threshold)(x, here)
            for j, x in enumerate(X.T)
        )
        made = problem.score(rows_in[left], rows_in[right]) if left >= 0 else -np.inf
        if left < 0 and problem.criterion == "gradient":
            made = 1e-9  # a penalty, or equal steps, may leave nothing to gain
        noise = 1e-11 * np.abs(problem.w[here]).sum()
        if (not made >= best - 1e-8 * abs(best) - noise and best > -np.inf) or (
            left >= 0 and made == -np.inf
        ):
            wrong.append((node, len(here), made, best))
    return wrong
