"""SHAP values of a sum of trees. `kernels/shap.py` has the algorithm."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
lazy import scipy.special

from fasttree.additive import Additive
from fasttree.data.table import Table
from fasttree.kernels import shap
from fasttree.kernels.runtime import span
from fasttree.kernels.runtime.memory import record_dtype, span_of
from fasttree.kernels.runtime.threads import run_tasks, team_for
from fasttree.tree import Tree

TASK_ROWS = 128  # enough to pay for an edge's set-up, and few enough for the first-level cache
SCRATCH_CELLS = 1 << 22  # a thread's; tasks get fewer rows to stay within it
ROUNDING = 4 * np.finfo(float).eps


@functools.lru_cache(maxsize=128)
def _rule(points: int) -> NDArray[np.float64]:
    """Return Gauss-Legendre's rule on [0, 1], as rows of t, 1 - t and the weight."""
    roots, weights = scipy.special.roots_legendre(points)
    return np.column_stack([1 + roots, 1 - roots, weights]) / 2


def _shares(tree: Tree) -> NDArray[np.float64]:
    """Return each node's share of its parent. Children that both have no weight share evenly."""
    children = np.stack([tree.children_left[tree.splits], tree.children_right[tree.splits]])
    halves = tree.weighted_n_node_samples[children] / 2
    halves[:, ~halves.any(axis=0)] = 1
    shares = np.ones(tree.node_count)
    shares[children] = halves / halves.sum(axis=0)
    return shares


class Explainer:
    """A model's trees, surveyed. `expected` is each raw score's mean in training."""

    def __init__(self, model: Additive) -> None:
        self._scale, self._trees = model.scale, [tree for group in model.groups for tree in group]
        first = self._trees[0]
        self._width, self._n_features = first.value[0].size, first.n_features
        self._levels = 1 + max(
            int(tree.count_steps(np.zeros_like(tree.joint)).max()) for tree in self._trees
        )
        # Of two shares that add up to 1, one's SHAP values are the other's with the sign changed.
        self._mirrored = first.value.shape[1:] == (1, 2) and all(
            np.abs(tree.value.sum(axis=2) - 1).max() <= ROUNDING for tree in self._trees
        )
        self._explained, means = [], np.zeros((len(model.groups), self._width))
        survey = shap.Survey(**self._path())
        for k, group in enumerate(model.groups):
            for tree in group:
                explained = shap.Explained(
                    served=tree.served.struct,
                    shares=span(_shares(tree)),
                    width=self._width,
                    first_value=int(self._mirrored),
                    first_score=k * self._width,
                )
                survey.reach = span(reach := np.empty(tree.node_count))
                shap.survey_tree(survey, explained)
                reach[tree.splits] = 0
                means[k] += np.einsum("n,nk->k", reach, tree.value.reshape(len(reach), -1))
                explained.rule = span(_rule(max((survey.most_features + 1) // 2, 1)))
                self._explained.append(explained)
        self.expected: NDArray[np.float64] = means.ravel() * model.scale + model.baseline

    def _path(self) -> dict[str, object]:
        return {
            "path": span(np.zeros(self._levels, record_dtype(shap.Edge))),
            "latest": span(np.zeros(self._n_features, np.int32)),
        }

    def _tours(
        self, used: NDArray[np.int64], rows: int, count: int
    ) -> tuple[Sequence[shap.Tour], int]:
        """Return scratch for some threads, and how many of the rows a task may have."""
        points = min(max(tree.rule.size for tree in self._explained) // 3, shap.TOUR_POINTS)
        sizes = {
            "cells": len(used),
            "credits": len(used) * len(self.expected),
            "standings": self._levels,
            "products": self._levels * points,
            "sums": self._levels * points * min(self._width, shap.TOUR_SCORES),
        }
        rows = max(min(rows, TASK_ROWS, SCRATCH_CELLS // sum(sizes.values())), 1)
        places = np.zeros(self._n_features, np.int32)
        places[used] = np.arange(len(used))
        return [
            shap.Tour(
                n_scores=len(self.expected),
                places=span(places),
                **self._path(),
                **{name: span(_aligned(size * rows)) for name, size in sizes.items()},
            )
            for _ in range(count)
        ], rows

    def explain(self, table: Table, n_jobs: int | None) -> NDArray[np.float64]:
        """Return the SHAP values as `[row, feature, score]`."""
        out = np.zeros((table.n_rows, self._n_features, len(self.expected)))
        used = np.unique(np.concatenate([tree.served.features for tree in self._trees]))
        work = table.n_rows * sum(tree.node_count for tree in self._trees)
        with team_for(work, n_jobs) as team:
            tours, rows = self._tours(used, -(-table.n_rows // team.size), team.size)
            job = shap.Explanation(
                team=team,
                columns=table.columns,
                trees=span_of(self._explained),
                tours=span_of(tours),
                used=span(used),
                iota=span(np.arange(rows, dtype=np.int32)),
                out=span(out),
            )
            run_tasks(team, shap.explain_rows, job, -(-table.n_rows // rows), work)
        if self._mirrored:
            np.subtract(0, out[:, :, 1], out=out[:, :, 0])
        if self._scale != 1:
            out *= self._scale
        return out


def _aligned(size: int) -> NDArray[np.float64]:
    """Return floats that start on a cache line, so that no vector of them straddles two."""
    room = np.empty(size + 8)
    return room[-room.ctypes.data % 64 // 8 :][:size]
