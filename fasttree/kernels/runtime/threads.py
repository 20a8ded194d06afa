"""All thread policy: who may launch Numba's threads, and how a long kernel is interrupted.

A parallel step is a *task*, a serial kernel `(state, member, index)`. `each` runs it for every
index, through the one `prange` below or in a plain loop. Results never depend on which.
"""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import numba
from numba import prange
lazy import joblib

from fasttree.kernels.runtime.intrinsics import address_of, atomic_add, atomic_swap, run_task
from fasttree.kernels.runtime.jit import inline, kernel, parallel_kernel
from fasttree.kernels.runtime.memory import Struct

POLL_SECONDS = 0.1
# Below this many cells of work, waking a thread costs more than it saves, and the kernel is over
# before anyone could interrupt it.
THREADED_CELLS = 30_000
FORKED_WITHOUT_EXEC = 0x40  # PF_FORKNOEXEC, in the flags of /proc/self/stat

_launcher = threading.Lock()


class Team(Struct):
    """The threads that work for one call. `state` and `task` are addresses."""

    next: int  # first, for `atomic_add`
    size: int
    launch: Callable[[Team], None]
    busy: bool
    stopped: bool
    task: int
    state: int
    count: int


@kernel
def drain(team: Team, member: int, _: int) -> None:
    """Run tasks until none is left. An exception would be lost in `prange`, so note it."""
    while not team.stopped:
        index = atomic_add(address_of(team), 1)
        if index >= team.count:
            break
        if not run_task(team.task, team.state, member, index):
            team.stopped = True


@parallel_kernel
def launch(team: Team) -> None:
    """Run `drain` on all members at once."""
    task, state = address_of(drain), address_of(team)
    for member in prange(team.size):
        run_task(task, state, member, 0)


@kernel
def run_all(team: Team, task: int, state: int, member: int, count: int) -> None:
    """See `each`."""
    if team.size > 1 and count > 1 and not team.busy:
        team.next, team.task, team.state, team.count = 0, task, state, count
        team.busy = True
        team.launch(team)
        team.busy = False
    else:
        for index in range(count):
            if team.stopped or not run_task(task, state, member, index):
                team.stopped = True
    if team.stopped:
        raise MemoryError


@inline
def each(team: Team, task: Any, state: Struct, member: int, count: int) -> None:
    """Run `task(state, member, index)` for each index: on the team if it is idle, else here."""
    run_all(team, address_of(task), address_of(state), member, count)


@inline
def helpers(team: Team) -> int:
    """Return how many threads `each` would use now."""
    return 1 if team.busy else team.size


@inline
def lock(address: int) -> None:
    """Take a spin lock, to be held for a few microseconds."""
    while atomic_swap(address, 1):
        pass


@inline
def unlock(address: int) -> None:
    """Give a spin lock back."""
    atomic_swap(address, 0)


@functools.cache
def _may_launch(pid: int) -> bool:
    """GNU OpenMP kills or hangs a forked child, whichever library used it in the parent."""
    with contextlib.suppress(OSError):
        flags = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6])
        return not flags & FORKED_WITHOUT_EXEC
    return pid == _IMPORTED_IN


_IMPORTED_IN = os.getpid()


@functools.cache
def _usable_cores(pid: int) -> int:
    return min(int(joblib.cpu_count()), int(numba.config.NUMBA_NUM_THREADS))


def thread_count(n_jobs: int | None) -> int:
    """Resolve `n_jobs`: None is all usable cores, and -2 all but one."""
    cores = _usable_cores(os.getpid())
    if n_jobs is None:
        return cores
    return min(n_jobs, cores) if n_jobs > 0 else max(1, cores + 1 + n_jobs)


@contextlib.contextmanager
def team_for(cells: int, n_jobs: int | None) -> Iterator[Team]:
    """Lend a team. One caller at a time gets threads: Numba's workqueue aborts on two."""
    size = thread_count(n_jobs) if cells >= THREADED_CELLS else 1
    if size > 1 and _may_launch(os.getpid()) and _launcher.acquire(blocking=False):
        try:
            yield Team(size=size, launch=launch)
        finally:
            _launcher.release()
    else:
        yield Team(size=1)


@functools.cache
def _background(pid: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, "fasttree")


def interruptible[R](
    team: Team, cells: int, call: Callable[[], R], poll: Callable[[], None] | None = None
) -> R:
    """Make a long kernel call from another thread, so that this one stays free for Ctrl-C."""
    quick = cells < THREADED_CELLS and team.size == 1  # OpenMP keeps a pool for each caller
    if quick or threading.current_thread() is not threading.main_thread():
        return call()
    future, done = _background(os.getpid()).submit(call), threading.Lock()
    try:
        done.acquire()
        future.add_done_callback(lambda _: done.release())
        while not done.acquire(timeout=POLL_SECONDS):
            if poll:
                poll()
    except BaseException:
        team.stopped = True
        while not future.done():  # the kernel must let go of its memory before Python does
            with contextlib.suppress(KeyboardInterrupt):
                wait([future])
        raise
    return future.result()


def run_tasks(
    team: Team,
    task: Any,
    state: Any,
    count: int,
    cells: int,
    poll: Callable[[], None] | None = None,
) -> None:
    """`each`, called from Python."""
    run_all.entry  # noqa: B018 - compile here, where Ctrl-C can reach the compiler
    arguments = team, task.address, state._address, 0, count
    interruptible(team, cells, lambda: run_all(*arguments), poll)
