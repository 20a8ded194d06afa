"""A JSON document and the arrays that it lists, as one checksummed file."""

import contextlib
import json
import math
import os
import re
import shutil
import struct
import uuid
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Location = str | os.PathLike[str]

MAGIC, FORMAT = b"FASTTREE", 1
HEAD = struct.Struct("<8sQQ")  # the magic, the format, and the bytes of JSON
CHECKSUM = struct.Struct("<I")
ALIGNMENT = 8
THREADED_BYTES = 1 << 20  # from which the checksum is worth computing beside the writing
DTYPES = re.compile(r"\|[biu]1|<[iuf][248]|<c(8|16)|(<U|\|S)[1-9]\d{0,7}|<[mM]8(\[\d{0,9}\w\w?\])?")


def need(condition: Any, problem: str) -> None:
    """Refuse a file unless a condition holds."""
    if not condition:
        raise ValueError(problem)


def check_shape(shape: Sequence[Any], most: int) -> None:
    """Refuse a shape of more than so many items. An axis of 0 does not excuse the others."""
    need(len(shape) <= 8 and all(type(n) is int and n >= 0 for n in shape), "a shape is wrong")
    need(math.prod(filter(None, shape)) <= most, "an array is too large")


def _checksum(parts: Sequence[Any]) -> bytes:
    total = 0
    for part in parts:
        total = zlib.crc32(part, total)
    return CHECKSUM.pack(total)


def _padded(parts: Sequence[Any]) -> Iterator[Any]:
    for part in parts:
        yield part
        yield bytes(-len(part) % ALIGNMENT)


def write(path: Location, document: Any, arrays: Sequence[NDArray[Any]]) -> None:
    """Write a file beside `path` and then rename it, so that a failure leaves the old one."""
    text = json.dumps(document, allow_nan=False, separators=(",", ":")).encode()
    content = [np.ascontiguousarray(array).reshape(-1).view(np.uint8) for array in arrays]
    parts = list(_padded([HEAD.pack(MAGIC, FORMAT, len(text)), text, *content]))
    target = os.path.realpath(os.fsdecode(path))
    if os.path.exists(target) and not os.path.isfile(target):
        raise ValueError(f"path must name a regular file, and {target!r} is something else")
    draft = os.path.join(os.path.dirname(target), f".{uuid.uuid4().hex}.tmp")
    try:
        with open(draft, "xb") as file, ThreadPoolExecutor(1) as pool:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            large = sum(map(len, parts)) >= THREADED_BYTES
            pending = pool.submit(_checksum, parts) if large else None
            file.writelines(parts)
            file.write(pending.result() if pending else _checksum(parts))
        os.replace(draft, target)
    except BaseException as error:
        with contextlib.suppress(OSError):
            os.unlink(draft)
        if isinstance(error, OSError) and error.filename == draft:
            error.filename = target
        raise


class Arrays:
    """A file's arrays, handed out once each and in order, so that they never outgrow the file."""

    def __init__(self, content: NDArray[np.uint8], start: int) -> None:
        self._content, self._at = content, start

    def take(self, dtype: str, shape: list[int]) -> NDArray[Any]:
        """Return the next array, without a copy."""
        need(DTYPES.fullmatch(dtype), "an array has an unknown dtype")
        check_shape(shape, len(self._content))
        start = self._at + -self._at % ALIGNMENT
        self._at = start + math.prod(shape) * np.dtype(dtype).itemsize
        need(self._at <= len(self._content), "an array runs past the end")
        array = self._content[start : self._at].view(dtype).reshape(shape)
        if array.dtype.kind in "Ub":  # the kinds in which some bytes are no value
            code, most = ("<u4", 0x10FFFF) if array.dtype.kind == "U" else ("u1", 1)
            need(array.reshape(-1).view(code).max(initial=0) <= most, "an array holds no values")
        return array

    def finish(self) -> None:
        """Check that nothing is left over."""
        need(len(self._content) - self._at < ALIGNMENT, "it holds bytes that nothing describes")


def read(path: Location) -> tuple[Any, Arrays]:
    """Return the document and the arrays of a file that is whole."""
    with open(os.fspath(path), "rb") as file:
        head = file.read(HEAD.size)
        need(len(head) == HEAD.size and head.startswith(MAGIC), "it is not a fasttree model file")
        _, version, length = HEAD.unpack(head)
        need(
            version == FORMAT,
            f"it has format {version}, and this fasttree reads format {FORMAT}. "
            "If a newer version wrote it, upgrade fasttree",
        )
        content = np.empty(max(os.fstat(file.fileno()).st_size - HEAD.size, 0), np.uint8)
        whole = file.readinto(content.data) == len(content)
    content, checksum = content[: -CHECKSUM.size], content[-CHECKSUM.size :].tobytes()
    need(
        whole and length <= len(content) and _checksum([head, content]) == checksum,
        "it is damaged or cut short: its checksum does not match",
    )
    return json.loads(content[:length].tobytes().decode()), Arrays(content, length)
