"""Number byte strings in the order in which they first appear, with an open hash table."""

import numpy as np

from fasttree.kernels.runtime import I32, Ref, Span, Struct, inline, kernel
from fasttree.kernels.runtime.arena import Arena, extended, room
from fasttree.kernels.runtime.intrinsics import mix, peek, shift_right

SLOTS_PER_STRING = 4  # at least, so that a probe nearly always ends at its first slot


class Known(Struct):
    """A string that has been seen. `head` is its first eight bytes, padded with zeros."""

    head: int
    size: int
    address: int
    hash: int


class Numbering(Struct):
    """The strings seen so far. A slot holds a string's number plus one, or 0."""

    arena: Ref[Arena]
    known: Span[Known]
    slots: Span[I32]
    count: int


class Strings(Struct):
    """Strings that lie before `end`: between `offsets` from `origin`, or else evenly spaced."""

    origin: int
    end: int
    offsets: Span[int]
    stride: int
    width: int


@inline
def _word(address: int, size: int, end: int) -> int:
    """Read up to eight bytes, and nothing from `end` on."""
    if address + 8 <= end:
        spare = 32 - 4 * min(size, 8)  # in two steps, as a shift by 64 is undefined
        return int(peek(address, np.int64)) & shift_right(shift_right(-1, spare), spare)
    word = 0
    for i in range(size):
        word |= int(peek(address + i, np.uint8)) << (8 * i)
    return word


@inline
def _same_tail(first: int, second: int, size: int) -> bool:
    """Compare two strings past their heads. The last word overlaps the one before it."""
    differ = 0
    for at in range(8, size, 8):
        start = min(at, size - 8)
        differ |= peek(first + start, np.int64) ^ peek(second + start, np.int64)
    return differ == 0


@kernel
def _widen(numbering: Numbering) -> None:
    """Make room for twice as many strings."""
    size = 2 * max(numbering.count, 512)
    known = numbering.known = extended(numbering.arena, numbering.known, size)
    slots = numbering.slots = room(numbering.arena, numbering.slots, SLOTS_PER_STRING * size)
    for number in range(numbering.count):
        slot = known[number].hash & (slots.size - 1)
        while slots[slot]:
            slot = (slot + 1) & (slots.size - 1)
        slots[slot] = number + 1


@kernel
def number_strings(
    numbering: Numbering, strings: Strings, codes: Span[int], firsts: Span[int]
) -> int:
    """Write each string's number where `codes` is not negative.

    Return how many are new, and put their rows in `firsts`.
    """
    origin, end, offsets, before = strings.origin, strings.end, strings.offsets, numbering.count
    for row in range(codes.size):
        if codes[row] < 0:
            continue
        if numbering.count == numbering.known.size:
            _widen(numbering)
        if offsets.size:
            address, size = origin + offsets[row], offsets[row + 1] - offsets[row]
        else:
            address, size = origin + row * strings.stride, strings.width
        head = _word(address, size, end)
        key = mix(head, size)
        for at in range(8, size, 8):
            key = mix(key, peek(address + min(at, size - 8), np.int64))
        slots, known = numbering.slots, numbering.known
        slot = key & (slots.size - 1)
        while slots[slot]:
            seen = known[slots[slot] - 1]
            if seen.head == head and seen.size == size and _same_tail(seen.address, address, size):
                break
            slot = (slot + 1) & (slots.size - 1)
        if not slots[slot]:
            new = known[numbering.count]
            new.head, new.size, new.address, new.hash = head, size, address, key
            firsts[numbering.count - before] = row
            numbering.count += 1
            slots[slot] = numbering.count
        codes[row] = slots[slot] - 1
    return numbering.count - before
