"""Read a grown job's nodes out as the arrays of a `Tree`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.growth.flatten import Flat, flatten, tally
from fasttree.kernels.runtime import span
from fasttree.kernels.runtime.threads import run_tasks
from fasttree.kernels.state import Job
from fasttree.tree import LEAF, UNDEFINED


def tally_of(job: Job) -> list[int]:
    """Return a job's nodes, stored levels and rows in finished leaves, so far."""
    totals = np.zeros(3, np.int64)
    tally(job, span(totals))
    return list(totals.tolist())


def structure_of(job: Job, n_rows: int) -> tuple[dict[str, Any], NDArray[np.int32]]:
    """Return the arrays that describe the splits, and each row's leaf, or -1 for rows left out."""
    n, n_levels, _ = tally_of(job)
    links, cuts = np.full((3, n), LEAF), np.full((3, n), float(UNDEFINED))
    links[2] = UNDEFINED
    arrays: dict[str, NDArray[Any]] = dict(
        zip(("children_left", "children_right", "feature"), links, strict=True)
    )
    arrays |= zip(("threshold", "low", "high"), cuts, strict=True)
    arrays |= {
        "missing_go_to_left": np.zeros(n, np.uint8),
        "joint": np.zeros(n, np.uint8),
        "level_offsets": np.zeros(n + 1, np.int64),
        "levels": np.empty(n_levels, np.int32),
        "level_goes_right": np.empty(n_levels, np.uint8),
    }
    everyone = n > 1 and job.rows.size == 0
    leaves = np.empty(n_rows, np.int32) if everyone else np.full(n_rows, -(n > 1), np.int32)
    flat = Flat(job=job, nodes=span(np.empty(n, np.int64)), leaves=span(leaves))
    for name, array in arrays.items():
        setattr(flat, name, span(array))
    run_tasks(job.team, flatten, flat, 1, job.n_entries * (job.features.size + 4))
    return arrays, leaves
