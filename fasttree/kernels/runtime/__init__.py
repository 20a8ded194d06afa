"""What the kernels are written with: spans, structs, separate compilation and threads.

The kernels share much state and call one another deeply. With plain Numba arrays each call passes
seven words per array, and each caller compiles all of its callees again, which costs minutes. So
state lives in structs that are passed by pointer, and each kernel is compiled once and linked.
"""

from fasttree.kernels.runtime.jit import inline, kernel
from fasttree.kernels.runtime.memory import I32, U8, Ref, Span, Struct, span

__all__ = ["I32", "U8", "Ref", "Span", "Struct", "inline", "kernel", "span"]
