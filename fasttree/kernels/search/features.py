"""Draw the features that a node may split on."""

from fasttree.kernels.runtime import inline, kernel
from fasttree.kernels.runtime.arena import room
from fasttree.kernels.runtime.intrinsics import address_of, clear, copy, mix
from fasttree.kernels.state import Worker


@inline
def _keep_interacting(work: Worker, n: int) -> int:
    """Keep those of n features that share a group with all of the node's ancestors' features."""
    groups, width = work.job.rules.interactions, work.job.columns.n_features
    allowed = work.allowed = room(work.job.arena, work.allowed, width)
    clear(allowed, width)
    for start in range(0, groups.size, width):
        ancestor = work.focus.pending.node.parent
        while address_of(ancestor) and groups[start + ancestor.feature]:
            ancestor = ancestor.parent
        if not address_of(ancestor):
            for feature in range(width):
                allowed[feature] |= groups[start + feature]
    kept = 0
    for j in range(n):
        work.permutation[kept] = work.permutation[j]
        kept += allowed[work.permutation[j]]
    return kept


@kernel
def draw_features(work: Worker, attempt: int) -> None:
    """Set `focus.features` to the node's next `max_features` random features, in rising order.

    Each later attempt doubles the number drawn so far, and none is left once all have been.
    """
    job, focus = work.job, work.focus
    n = job.features.size
    pool = work.permutation = room(job.arena, work.permutation, 2 * n)
    copy(pool, job.features, n)
    if job.rules.interactions.size:
        n = _keep_interacting(work, n)
    size = min(job.rules.max_features, n)
    marks = work.allowed = room(job.arena, work.allowed, job.columns.n_features)
    clear(marks, job.columns.n_features)
    for j in range(min(size << attempt, n)):
        other = j + ((mix(focus.pending.seed, 2 + j) >> 31) * (n - j) >> 32)
        pool[j], pool[other] = pool[other], pool[j]
        marks[pool[j]] = attempt == 0 or j >= size << (attempt - 1)
    drawn, count = pool + job.features.size, 0
    for j in range(job.features.size):
        drawn[count] = job.features[j]
        count += marks[job.features[j]]
    focus.features, focus.n_features = drawn, count
