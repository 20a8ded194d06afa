"""Memory that kernels allocate as they need it, and that Python frees all at once."""

import contextlib
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from fasttree.kernels.runtime.intrinsics import (
    address_of,
    atomic_swap,
    calloc,
    copy,
    free,
    item_size,
    peek,
    span_at,
)
from fasttree.kernels.runtime.jit import inline, kernel
from fasttree.kernels.runtime.memory import Span, Struct

LINE = 64


class Arena(Struct):
    """A list of blocks. None is freed early, so a span stays valid after it has been outgrown."""

    last: int


@kernel
def allocate(arena: Arena, size: int) -> int:
    """Return the address of zeroed bytes that share no cache line with any others."""
    block = calloc(size + 3 * LINE)
    if block == 0:
        raise MemoryError
    span_at(np.int64, block, 1)[0] = atomic_swap(address_of(arena), block)
    return int(block + 2 * LINE - 1) & -LINE


@kernel
def release(arena: Arena) -> None:
    """Free every block."""
    while arena.last:
        block = arena.last
        arena.last = peek(block, np.int64)
        free(block)


def arena_for(owner: object) -> Arena:
    """Return an arena that lives as long as its owner."""
    arena = Arena()
    release(arena)  # compiled now, and not in the middle of a garbage collection
    weakref.finalize(owner, release, arena).atexit = False
    return arena


@contextlib.contextmanager
def temporary_arena() -> Iterator[Arena]:
    """Lend an arena for one block."""
    arena = Arena()
    try:
        yield arena
    finally:
        release(arena)


@inline
def room(arena: Arena, items: Span[Any], size: int) -> Any:
    """Return the span if it holds `size` items, or else a new, zeroed one that does."""
    if items.size >= size:
        return items
    size = max(size, 2 * items.size)
    return span_at(items, allocate(arena, size * item_size(items)), size)


@inline
def extended(arena: Arena, items: Span[Any], size: int) -> Any:
    """Like `room`, but keep the content."""
    larger = room(arena, items, size)
    if larger.size != items.size:
        copy(larger, items, items.size)
    return larger
