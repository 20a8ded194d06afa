"""The compile cache: one checksummed file per kernel, in a folder named after all that shaped it.

Numba's own cache misses edits to callees and changes of options, raises where no folder is
writable, and has an index that two processes can corrupt. This one has no index, and whatever
cannot be read or written is simply compiled.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import uuid
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

KERNELS = Path(__file__).parent.parent
DIGEST_SIZE = hashlib.sha256().digest_size


@functools.cache
def folders() -> tuple[Path, ...]:
    """Return the folders to read from and write to, in order of preference."""
    processor = cpu_target.target_context.codegen().magic_tuple()
    versions = sys.version, numba.__version__, llvmlite.__version__
    config: Any = numba.config
    options = config.BOUNDSCHECK, int(config.OPT), config.LOOP_VECTORIZE
    digest = hashlib.sha256(repr((processor, versions, options)).encode())
    for source in sorted(KERNELS.rglob("*.py")):
        digest.update(source.read_bytes())
    roots = [KERNELS / "__pycache__"]
    if config.CACHE_DIR:
        roots = [Path(config.CACHE_DIR).absolute()]
    elif (own := Path(user_cache_dir("fasttree", appauthor=False))).is_absolute():
        roots.append(own)  # for a user without a home, that path starts with a plain "~"
    return tuple(root / f"fasttree-{digest.hexdigest()[:20]}" for root in roots)


@functools.cache
def announce_compilation() -> None:
    """Say, once in a process, why it waits."""
    message = "fasttree: compiling kernels for this machine; later runs load them from the cache"
    print(message, file=sys.stderr)


class KernelCache(NullCache):
    """Numba's cache interface, for a function with one signature."""

    def __init__(self, name: str) -> None:
        self.paths = [folder / f"{name}.nbc" for folder in folders()]

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        for path in self.paths:
            with contextlib.suppress(OSError):
                content = path.read_bytes()
                digest, payload = content[:DIGEST_SIZE], content[DIGEST_SIZE:]
                if hashlib.sha256(path.name.encode() + payload).digest() == digest:
                    return CompileResult._rebuild(target_context, *pickle.loads(payload))
        announce_compilation()
        return None

    def save_overload(self, sig: Any, result: Any) -> None:
        payload = dumps(result._reduce())
        for path in self.paths:
            draft = path.with_suffix(f".{uuid.uuid4().hex}")
            with contextlib.suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(hashlib.sha256(path.name.encode() + payload).digest() + payload)
                os.replace(draft, path)
                return
            with contextlib.suppress(OSError):
                draft.unlink()
