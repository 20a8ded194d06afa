"""All thread policy: who may launch Numba's threads, and how a long kernel is interrupted.

A parallel step is a *task*, a serial kernel `(state, member, index)`. `each` runs it for every
index, on a team or in a plain loop. Results never depend on which.

A tree takes thousands of steps, and a launch can cost 0.2 ms on Numba's TBB layer.
So the one `prange` below is launched once a call: one member leads, and the others wait for steps.
"""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import numba
from numba import prange
lazy import joblib

from fasttree.kernels.runtime.intrinsics import (
    address_of,
    atomic_add,
    atomic_read,
    atomic_swap,
    give_way,
    run_task,
)
from fasttree.kernels.runtime.jit import inline, kernel, parallel_kernel
from fasttree.kernels.runtime.memory import Struct

POLL_SECONDS = 0.1
THREADED_CELLS = 30_000  # of work, below which waking a thread costs more than it saves
QUICK_CELLS = 1 << 23  # below which a kernel is over before anyone could interrupt it
FORKED_WITHOUT_EXEC = 0x40  # PF_FORKNOEXEC, in the flags of /proc/self/stat

SPINS = 2000  # of a waiting thread, before it lets others have its core
UNCLAIMED, UNFINISHED, ARRIVED = 0, 8, 16  # the bytes before each of a team's counters

_launcher = threading.Lock()


class Team(Struct):
    """The threads that work for one call, and their step. `task` and `state` are addresses."""

    unclaimed: int
    unfinished: int
    arrived: int  # how many members have, or negative once the lead is done
    task: int
    state: int
    count: int
    size: int
    launch: Callable[[Team], None]
    busy: bool
    stopped: bool


@inline
def _run(team: Team, task: int, state: int, member: int, index: int) -> None:
    """Run one task. An exception would be lost in `prange`, so note it."""
    if not (team.stopped or run_task(task, state, member, index)):
        team.stopped = True


@kernel
def _take_part(team: Team, member: int) -> None:
    """Run the step's tasks until all are claimed. A claim keeps the lead from the next step."""
    while True:
        unclaimed = atomic_add(address_of(team) + UNCLAIMED, -1)
        if unclaimed <= 0:
            return
        _run(team, team.task, team.state, member, team.count - unclaimed)
        atomic_add(address_of(team) + UNFINISHED, -1)


@inline
def _wait(spins: int) -> int:
    if spins > SPINS:
        give_way()
    return spins + 1


@kernel
def run_all(team: Team, task: int, state: int, member: int, count: int) -> None:
    """See `each`."""
    if team.size > 1 and count > 1 and not team.busy:
        team.task, team.state, team.count, team.unfinished = task, state, count, count
        team.busy, spins = True, 0
        atomic_swap(address_of(team) + UNCLAIMED, count)
        _take_part(team, member)
        while atomic_read(address_of(team) + UNFINISHED):
            spins = _wait(spins)
        team.busy = False
    else:
        for index in range(count):
            _run(team, task, state, member, index)
    if team.stopped:
        raise MemoryError


@kernel
def _lead(team: Team, _: int, __: int) -> None:
    run_all(team, team.task, team.state, 0, team.count)


@kernel
def attend(team: Team, _: int, __: int) -> None:
    """Lead if first, and else help. Nobody waits for a member that has not begun."""
    member, spins = atomic_add(address_of(team) + ARRIVED, 1), 0
    if member == 0:
        _run(team, address_of(_lead), address_of(team), 0, 0)
        atomic_swap(address_of(team) + ARRIVED, -team.size - 1)
    while atomic_read(address_of(team) + ARRIVED) > 0:
        spins = _wait(spins)
        if atomic_read(address_of(team) + UNCLAIMED) > 0:
            _take_part(team, member)
            spins = 0


@parallel_kernel
def launch(team: Team) -> None:
    """Have all members `attend` at once."""
    task, state = address_of(attend), address_of(team)
    for member in prange(team.size):
        run_task(task, state, member, 0)


@kernel
def convene(team: Team, task: int, state: int, count: int) -> None:
    """Run one step, and those that its tasks share, on the team's threads."""
    if team.size > 1:
        team.task, team.state, team.count, team.arrived = task, state, count, 0
        team.launch(team)
    else:
        run_all(team, task, state, 0, count)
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


class Stop:
    """Lets one thread stop the trees that others are growing, which raise `CancelledError`."""

    def __init__(self) -> None:
        self._teams: set[Team] = set()
        self._is_set = False

    def set(self) -> None:
        """Stop every tree that was given this, now or later."""
        self._is_set = True
        for team in list(self._teams):
            team.stopped = True

    @contextlib.contextmanager
    def watching(self, team: Team) -> Iterator[None]:
        """Have `set` reach a team during a block."""
        self._teams.add(team)
        try:
            if self._is_set:
                raise CancelledError
            yield
        except MemoryError:  # the one exception of kernels, also where they were stopped
            if self._is_set:
                raise CancelledError from None
            raise
        finally:
            self._teams.discard(team)


@functools.cache
def _background(pid: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, "fasttree")


def interruptible[R](
    team: Team, cells: int, call: Callable[[], R], poll: Callable[[], None] | None = None
) -> R:
    """Make a long kernel call from another thread, so that this one stays free for Ctrl-C."""
    if cells < QUICK_CELLS or threading.current_thread() is not threading.main_thread():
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
    convene.entry  # noqa: B018 - compile here, where Ctrl-C can reach the compiler
    arguments = team, task.address, state._address, count
    interruptible(team, cells, lambda: convene(*arguments), poll)
