"""All compile policy: `@kernel` for separately compiled functions, `@inline` for their helpers."""

import ctypes
import functools
import os
import types
import typing
from collections.abc import Callable, Iterator
from typing import Any

import llvmlite.binding
import numba
from numba import njit
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.extending import register_jitable, typeof_impl

from fasttree.kernels.runtime.cache import KernelCache
from fasttree.kernels.runtime.lowering import KernelType, numba_type
from fasttree.kernels.runtime.memory import Span, Struct, checked, item_dtype
from fasttree.kernels.runtime.pipeline import HelperCompiler, KernelCompiler

# No fastmath, which makes NaN tests false. No reference counts: kernels hold no Numba arrays.
OPTIONS = frozendict(error_model="numpy", no_cfunc_wrapper=True, _nrt=False)
C_TYPES: frozendict[Any, Any] = frozendict({float: ctypes.c_double, bool: ctypes.c_bool})
_helpers: set[Callable[..., Any]] = set()

# A child that was forked while another thread compiled would wait for that thread for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock._lock._at_fork_reinit,
    )


class Kernel[**P, R]:
    """A function compiled for its annotations at first use. Python calls it without the GIL."""

    def __init__(self, function: Callable[P, R], parallel: bool = False) -> None:
        functools.update_wrapper(self, function)
        self.function, self.parallel = function, parallel
        self.symbol = f"{function.__module__}.{function.__qualname__}"
        self._compiled: Any = None

    def __reduce__(self) -> str:
        return self.function.__qualname__

    @functools.cached_property
    def hints(self) -> tuple[Any, list[Any]]:
        """The annotations of the result and of the arguments."""
        hints = typing.get_type_hints(self.function)
        return hints.pop("return"), list(hints.values())

    @functools.cached_property
    def type(self) -> KernelType:
        """The type that other kernels see."""
        result, arguments = self.hints
        return KernelType(numba_type(result), tuple(map(numba_type, arguments)))

    @functools.cached_property
    def address(self) -> int:
        """The machine code's address, after compiling or loading it and all that it calls."""
        with global_compiler_lock:
            if self._compiled is None:
                for callee in _callees(self.function, set()):
                    llvmlite.binding.add_symbol(callee.symbol, callee.address)
                options = OPTIONS | {"no_cpython_wrapper": True}
                if self.parallel:
                    numba.get_num_threads()  # starts the threading layer that the code links to
                    rtsys.initialize(cpu_target.target_context)
                    options |= {"parallel": True, "_nrt": True}
                else:
                    options |= {"pipeline_class": KernelCompiler}
                dispatcher = njit(**options)(self.function)
                dispatcher._cache = KernelCache(self.symbol)
                dispatcher.compile(self.type.result(*self.type.arguments))
                (self._compiled,) = dispatcher.overloads.values()
            name = self._compiled.fndesc.llvm_func_name
            return int(self._compiled.library.get_pointer_to_function(name))

    @functools.cached_property
    def entry(self) -> Callable[..., int]:
        """The bare C function: (result, exception, arguments, with two words a span) -> status."""
        words: list[Any] = [ctypes.c_void_p, ctypes.c_void_p]
        for hint in self.hints[1]:
            if typing.get_origin(hint) is Span:
                words += [ctypes.c_void_p, ctypes.c_int64]
            else:
                words.append(C_TYPES.get(hint, ctypes.c_int64))
        return ctypes.CFUNCTYPE(ctypes.c_int32, *words)(self.address)

    @functools.cached_property
    def _dtypes(self) -> list[Any]:
        return [item_dtype(hint) for hint in self.hints[1]]

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        words: list[Any] = []
        value: Any
        for value, dtype in zip(args, self._dtypes, strict=True):
            if dtype is not None:
                words += checked(value, dtype).address, value.size
            else:
                words.append(value._address if isinstance(value, Struct) else value)
        result = (C_TYPES.get(self.hints[0], ctypes.c_int64) * 1)()
        # Kernels check nothing: the only exception that they raise is a failed allocation.
        if self.entry(result, (ctypes.c_void_p * 1)(), *words) > 0:
            raise MemoryError("fasttree ran out of memory")
        return typing.cast("R", result[0])


@typeof_impl.register(Kernel)
def _typeof_kernel(value: Kernel[..., Any], _: Any) -> KernelType:
    return value.type


def _callees(function: Any, seen: set[Any]) -> Iterator[Kernel[..., Any]]:
    """Yield the kernels that a function names, itself or through its helpers."""
    for name in function.__code__.co_names:
        value = function.__globals__.get(name)
        if isinstance(value, Kernel) and value.function is not function:
            yield value
        elif isinstance(value, types.FunctionType) and value in _helpers and value not in seen:
            seen.add(value)
            yield from _callees(value, seen)


def kernel[**P, R](function: Callable[P, R]) -> Kernel[P, R]:
    """Compile a function on its own. One reached only through a struct costs nothing unused."""
    return Kernel(function)


def parallel_kernel[**P, R](function: Callable[P, R]) -> Kernel[P, R]:
    """Compile a function with `@njit(parallel=True)`."""
    return Kernel(function, parallel=True)


def inline[F: Callable[..., Any]](function: F) -> F:
    """Compile a helper into each kernel that calls it. It may take other helpers as arguments."""
    register_jitable(forceinline=True, pipeline_class=HelperCompiler, **OPTIONS)(function)
    _helpers.add(function)
    return function
