"""Number byte strings in the order in which they first appear, with an open hash table."""

import numpy as np

from fasttree.kernels.runtime import I32, Ref, Span, Struct, inline, kernel
from fasttree.kernels.runtime.arena import Arena, extended, room
from fasttree.kernels.runtime.intrinsics import mix, peek, shift_right

SLOTS_PER_STRING = 4  # at least, so that a probe nearly always ends at its first slot
HASHED = 1 << 62  # marks the key of a string of eight bytes or more
GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Known(Struct):
    """A string that has been seen. The key of a short one holds its size and all of its bytes."""

    key: int
    size: int
    address: int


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
def _key(address: int, size: int, end: int) -> int:
    """Return a string's key, reading nothing from `end` on."""
    if size >= 8:
        key = at = 0
        while at < size - 8:
            key, at = mix(key, peek(address + at, np.int64)), at + 8
        return int(mix(key, peek(address + size - 8, np.int64))) | HASHED
    key = size << 56
    if address + 8 <= end:
        return key | (int(peek(address, np.int64)) & ((1 << 8 * size) - 1))
    for at in range(size):
        key |= int(peek(address + at, np.uint8)) << 8 * at
    return key


@inline
def _is_same(seen: Known, address: int, size: int) -> bool:
    """Compare a long string with one of the same key. The last word overlaps the one before it."""
    if seen.size != size:
        return False
    differ, at = peek(seen.address + size - 8, np.int64) ^ peek(address + size - 8, np.int64), 0
    while at < size - 8:
        differ |= peek(seen.address + at, np.int64) ^ peek(address + at, np.int64)
        at += 8
    return bool(differ == 0)


@inline
def _first_slot(key: int, last: int) -> int:
    return int(shift_right(np.int64(np.uint64(key ^ key >> 29) * GOLDEN), 32)) & last


@kernel
def _widen(numbering: Numbering) -> None:
    """Make room for twice as many strings."""
    size = 2 * max(numbering.count, 512)
    known = numbering.known = extended(numbering.arena, numbering.known, size)
    slots = numbering.slots = room(numbering.arena, numbering.slots, SLOTS_PER_STRING * size)
    for number in range(numbering.count):
        slot = _first_slot(known[number].key, slots.size - 1)
        while slots[slot]:
            slot = (slot + 1) & (slots.size - 1)
        slots[slot] = number + 1


@kernel
def _number_known(numbering: Numbering, strings: Strings, codes: Span[int], start: int) -> int:
    """Number strings from a row on. At the first new one, add it and return its row."""
    origin, end, offsets = strings.origin, strings.end, strings.offsets
    stride, size = strings.stride, strings.width
    slots, known, last = numbering.slots, numbering.known, numbering.slots.size - 1
    for row in range(start, codes.size):
        if codes[row] < 0:
            continue
        address = origin + row * stride
        if offsets.size:
            address, size = origin + offsets[row], offsets[row + 1] - offsets[row]
        key = _key(address, size, end)
        slot = _first_slot(key, last)
        while True:
            number = slots[slot] - 1
            if number < 0:
                new = known[numbering.count]
                new.key, new.size, new.address = key, size, address
                codes[row], slots[slot] = numbering.count, numbering.count + 1
                numbering.count += 1
                return row
            if known[number].key == key and (size < 8 or _is_same(known[number], address, size)):
                break
            slot = (slot + 1) & last
        codes[row] = number
    return codes.size


@kernel
def number_strings(
    numbering: Numbering, strings: Strings, codes: Span[int], firsts: Span[int]
) -> int:
    """Write each string's number where `codes` is not negative.

    Return how many are new, and put their rows in `firsts`.
    """
    row, n_new = -1, 0
    while True:
        if numbering.count == numbering.known.size:
            _widen(numbering)
        row = _number_known(numbering, strings, codes, row + 1)
        if row == codes.size:
            return n_new
        firsts[n_new], n_new = row, n_new + 1
