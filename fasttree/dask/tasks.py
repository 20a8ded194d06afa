"""All that speaks to Dask's scheduler. Every task is pure, so Dask may run it again at any time."""

import itertools
import math
import uuid
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from dask.base import compute, persist
from dask.delayed import Delayed, delayed
from distributed import futures_of

from fasttree.engine import thread_count

FAN_IN = 4  # replies that one task, or the client, merges
LARGEST_SHARD = 1 << 30
# A task holds its shard, and beside it the partitions it is made of, or entries and histograms.
SHARDS_IN_MEMORY = 16


def task(function: Callable[..., Any], /, *inputs: Any, **constants: Any) -> Delayed:
    """Describe a call. Dask looks for other tasks' results among the inputs only."""
    name = f"{function.__name__.strip('_')}-{uuid.uuid4().hex}"
    return delayed(partial(function, **constants), name=name)(*inputs, dask_key_name=name)


def _given(value: Any) -> Any:
    return value


def constant(value: Any) -> Delayed:
    """Put a value in the graph, from where Dask can restore it, as it cannot restore a scatter."""
    return task(_given, value=value)


def keep(tasks: Sequence[Delayed]) -> list[Delayed]:
    """Start some tasks, whose results stay where they are for as long as the handles live."""
    return list(persist(*tasks, optimize_graph=False, traverse=False))


def fetch(tasks: Sequence[Delayed]) -> list[Any]:
    """Run some tasks, and bring their results to the client."""
    return list(compute(*tasks, optimize_graph=False, traverse=False))


def funnelled(tasks: Sequence[Delayed], merge: Callable[..., Any]) -> list[Delayed]:
    """Merge results on the workers until so few are left that the client may take them."""
    while len(tasks) > FAN_IN:
        tasks = [task(merge, *group) for group in itertools.batched(tasks, FAN_IN, strict=False)]
    return list(tasks)


class Cluster:
    """The threads and the memory of whatever runs some kept tasks, and where those lie."""

    def __init__(self, kept: Sequence[Delayed]) -> None:
        self.threads, self.shard_bytes = thread_count(None), LARGEST_SHARD
        self.holders: list[str | None] = [None] * len(kept)
        if futures := futures_of(list(kept)):
            client = futures[0].client
            workers = client.scheduler_info(n_workers=-1)["workers"].values()
            self.threads = max(sum(worker["nthreads"] for worker in workers), 1)
            limits = [w["memory_limit"] // w["nthreads"] for w in workers if w["memory_limit"]]
            self.shard_bytes = min([LARGEST_SHARD, *(size // SHARDS_IN_MEMORY for size in limits)])
            holders = client.who_has(futures)
            self.holders = [min(holders.get(handle.key, ()), default=None) for handle in kept]

    def groups(self, sizes: dict[int, int]) -> list[list[int]]:
        """Group some of the kept results by holder, into one group a thread if memory allows.

        Each group costs a task and a histogram in every round, so there should be few.
        """
        held, groups = defaultdict(list), []
        for number in sizes:
            held[self.holders[number]].append(number)
        fair = sum(sizes.values()) / self.threads
        for numbers in held.values():
            own = np.array([sizes[number] for number in numbers])
            count = max(round(own.sum() / fair), math.ceil(own.sum() / self.shard_bytes))
            group = ((np.cumsum(own) - own / 2) * count / own.sum()).astype(int)
            groups += [np.array(numbers)[group == g].tolist() for g in np.unique(group)]
        return groups
