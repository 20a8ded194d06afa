"""A boosting round's passes over the rows, compiled and on all threads."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.checks import check_indices, check_n_jobs
from fasttree.data.targets import Gradients, Labels, check_length, finite_floats
from fasttree.kernels import rounds
from fasttree.kernels.runtime import span
from fasttree.kernels.runtime.threads import run_tasks, team_for


def _run(task: Any, state: rounds.Round, cells: int, n_jobs: int | None) -> None:
    check_n_jobs(n_jobs)
    with team_for(cells, n_jobs) as team:
        run_tasks(team, task, state, -(-state.n_rows // rounds.BLOCK), cells)


def add_steps(raw: NDArray[np.float64], steps: Any, leaves: Any, n_jobs: int | None = None) -> None:
    """Do `raw += steps[leaves]`, where `raw` is a contiguous vector of float64."""
    flags = raw.flags if isinstance(raw, np.ndarray) else None
    if not (flags and flags.carray and raw.ndim == 1 and raw.dtype == np.float64):
        raise TypeError("raw must be a contiguous vector of float64 that can be written to")
    steps = finite_floats(steps, "steps")[0]
    if steps.ndim != 1:
        raise ValueError(f"steps must be a vector, not of shape {steps.shape}")
    leaves = np.ascontiguousarray(check_indices(leaves, len(steps), "leaves"), np.int32)
    check_length("leaves", len(leaves), len(raw), "raw")
    state = rounds.Round(n_rows=len(raw), raw=span(raw), steps=span(steps), leaves=span(leaves))
    _run(rounds.add_steps, state, len(raw) // 4, n_jobs)


def cross_entropy(raw: Any, labels: Labels, n_jobs: int | None = None) -> list[Gradients]:
    """Return the weighted derivatives of each raw score, given those as `[score, row]`.

    Two classes may have one score, the second's log-odds. Otherwise each class has its own.
    """
    if not isinstance(labels, Labels) or labels.n_outputs > 1:
        raise TypeError("labels must be Labels with one output")
    raw, n_rows = np.require(raw, np.float64, ["C", "A"]), labels.n_rows
    if raw.shape != (labels.n_slots, n_rows) and (raw.shape, labels.n_slots) != ((1, n_rows), 2):
        raise ValueError(f"raw must be of shape {labels.n_slots, n_rows}, not {raw.shape}")
    if labels.n_slots == 1:
        return [Gradients(np.zeros(n_rows))]
    g, h = np.empty_like(raw), np.empty_like(raw)
    state = rounds.Round(
        n_rows=n_rows, raw=span(raw), slots=span(labels.slots), g=span(g), h=span(h)
    )
    if labels.weight is not None or labels.counted is not None or labels.unit != 1:
        state.weights = span(labels.true_weight())
    _run(rounds.cross_entropy, state, raw.size // 2, n_jobs)
    if state.refused:
        raise ValueError("raw contains NaN or infinity")
    return [Gradients.unchecked(*pair) for pair in zip(g, h, strict=True)]
