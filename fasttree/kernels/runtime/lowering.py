"""Spans, structs and kernel pointers, as Numba sees them."""

import functools
import operator
import typing
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import lower_constant, lower_setattr_generic
from numba.core.typing import signature, templates
from numba.extending import lower_builtin, lower_getattr_generic, models, register_model

from fasttree.kernels.runtime.memory import DTYPES, WORD, Ref, Span, is_struct, layout

BYTE, INT32, INT64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
ADDRESS = BYTE.as_pointer()
SPAN = ir.LiteralStructType([ADDRESS, INT64])


class StructType(types.Type):
    """A pointer to a struct."""

    def __init__(self, cls: Any) -> None:
        self.cls = cls
        super().__init__(cls.__name__)

    @property
    def key(self) -> Any:
        return self.cls

    @property
    def bitwidth(self) -> int:
        return layout(self.cls)[1] * WORD * 8


class SpanType(types.Type):
    """An address and a size. `stored` is the type in memory, and `item` the type once read."""

    def __init__(self, stored: Any) -> None:
        self.stored, self.item = stored, widened(stored)
        super().__init__(f"Span[{stored}]")


class KernelType(types.Callable):
    """A pointer to a compiled kernel."""

    def __init__(self, result: Any, arguments: tuple[Any, ...]) -> None:
        self.result, self.arguments = result, arguments
        super().__init__(f"Kernel[{arguments}, {result}]")

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        fits = len(args) == len(self.arguments) and not kws
        if fits and all(map(context.can_convert, args, self.arguments, strict=True)):
            return signature(self.result, *self.arguments, recvr=self)
        return None

    def get_call_signatures(self) -> Any:
        return [signature(self.result, *self.arguments)], False

    def get_impl_key(self, sig: Any) -> Any:
        return KernelType


def widened(stored: Any) -> Any:
    """Return the type that arithmetic sees: mixed widths and signs would promote to floats."""
    if isinstance(stored, types.Integer):
        return types.int64
    return types.float64 if isinstance(stored, types.Float) else stored


@functools.cache
def numba_type(annotation: Any) -> Any:
    """Translate an annotation."""
    origin, args = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Span:
        return SpanType(numba_type(args[0]))
    if origin is Ref:
        return numba_type(args[0])
    if origin is Callable:
        return KernelType(numba_type(args[1]), tuple(map(numba_type, args[0])))
    if is_struct(annotation):
        return StructType(annotation)
    if annotation in DTYPES:
        return numba.from_dtype(DTYPES[annotation])
    return types.boolean if annotation is bool else types.none


@register_model(StructType)
@register_model(KernelType)
class PointerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ADDRESS)


@register_model(SpanType)
class SpanModel(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, [("data", types.voidptr), ("size", types.int64)])


@templates.infer_getattr
class StructFields(templates.AttributeTemplate):
    key = StructType

    def generic_resolve(self, kind: StructType, name: str) -> Any:
        field = layout(kind.cls)[0].get(name)
        return field and numba_type(field.annotation)


@templates.infer_getattr
class SpanFields(templates.AttributeTemplate):
    key = SpanType

    def generic_resolve(self, kind: SpanType, name: str) -> Any:
        return types.int64 if name in ("size", "address") else None


def _type_operator(operation: Any, result: Callable[[SpanType], Any]) -> None:
    @templates.infer_global(operation)
    class Template(templates.AbstractTemplate):
        def generic(self, args: Any, kws: Any) -> Any:
            if isinstance(args[0], SpanType) and isinstance(args[1], types.Integer):
                stored = [args[0].item] * (len(args) - 2)
                return signature(result(args[0]), args[0], types.int64, *stored)
            return None


_type_operator(operator.getitem, lambda kind: kind.item)
_type_operator(operator.setitem, lambda kind: types.none)
_type_operator(operator.add, lambda kind: kind)


def item_address(builder: Any, kind: SpanType, value: Any, index: Any, count: int = 1) -> Any:
    """Return the address of `count` items. Under NUMBA_BOUNDSCHECK, abort if any lies outside."""
    if numba.config.BOUNDSCHECK and count:
        last = builder.add(index, INT64(count - 1))
        size = builder.extract_value(value, 1)
        inside = builder.and_(*(builder.icmp_unsigned("<", i, size) for i in (index, last)))
        with cgutils.if_unlikely(builder, builder.not_(inside)):
            message = f"index %lld is outside {kind} of %lld in {builder.function.name}\n"
            cgutils.printf(builder, message, index, size)
            call_c(builder, "fflush", INT32, ADDRESS(None))
            call_c(builder, "abort", ir.VoidType())
    item = ir.ArrayType(BYTE, kind.stored.bitwidth // 8)
    start = builder.bitcast(builder.extract_value(value, 0), item.as_pointer())
    return builder.bitcast(builder.gep(start, [index], inbounds=True), ADDRESS)


def call_c(builder: Any, name: str, result: Any, *args: Any) -> Any:
    """Call a C function or an LLVM intrinsic by name."""
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _load(context: Any, builder: Any, stored: Any, address: Any) -> Any:
    pointer = builder.bitcast(address, context.get_value_type(stored).as_pointer())
    return context.cast(builder, builder.load(pointer), stored, widened(stored))


def _store(context: Any, builder: Any, stored: Any, address: Any, value: Any) -> None:
    value = context.cast(builder, value, widened(stored), stored)
    builder.store(value, builder.bitcast(address, value.type.as_pointer()))


def _copy(builder: Any, kind: StructType, target: Any, source: Any) -> None:
    cgutils.raw_memmove(builder, target, source, INT64(kind.bitwidth // 8), 1)


@lower_builtin(operator.getitem, SpanType, types.int64)
def _get_item(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    kind = sig.args[0]
    address = item_address(builder, kind, *args)
    if isinstance(kind.stored, StructType):
        return address
    return _load(context, builder, kind.stored, address)


@lower_builtin(operator.setitem, SpanType, types.int64, types.Any)
def _set_item(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    kind = sig.args[0]
    address = item_address(builder, kind, args[0], args[1])
    if isinstance(kind.stored, StructType):
        _copy(builder, kind.stored, address, args[2])
    else:
        _store(context, builder, kind.stored, address, args[2])
    return context.get_dummy_value()


@lower_builtin(operator.add, SpanType, types.int64)
def _drop_items(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    value, count = args
    start = item_address(builder, sig.args[0], value, count, 0)
    size = builder.sub(builder.extract_value(value, 1), count)
    return cgutils.pack_struct(builder, [start, size])


@lower_getattr_generic(SpanType)
def _get_span_field(context: Any, builder: Any, kind: Any, value: Any, name: str) -> Any:
    if name == "size":
        return builder.extract_value(value, 1)
    return builder.ptrtoint(builder.extract_value(value, 0), INT64)


@lower_getattr_generic(StructType)
def _get_field(context: Any, builder: Any, kind: Any, value: Any, name: str) -> Any:
    word, annotation, _ = layout(kind.cls)[0][name]
    address = builder.gep(value, [INT64(word * WORD)], inbounds=True)
    if is_struct(annotation):
        return address
    if annotation is bool:
        return cgutils.is_not_null(builder, _load(context, builder, types.int64, address))
    return _load(context, builder, numba_type(annotation), address)


@lower_setattr_generic(StructType)
def _set_field(context: Any, builder: Any, sig: Any, args: Any, name: str) -> None:
    word, annotation, _ = layout(sig.args[0].cls)[0][name]
    address = builder.gep(args[0], [INT64(word * WORD)], inbounds=True)
    stored = types.int64 if annotation is bool else numba_type(annotation)
    value = context.cast(builder, args[1], sig.args[1], stored)
    if is_struct(annotation):
        _copy(builder, stored, address, value)
    else:
        _store(context, builder, stored, address, value)


@lower_constant(KernelType)
def _link_kernel(context: Any, builder: Any, kind: KernelType, kernel: Any) -> Any:
    prototype = context.call_conv.get_function_type(kind.result, kind.arguments)
    function = cgutils.get_or_insert_function(builder.module, prototype, kernel.symbol)
    return builder.bitcast(function, ADDRESS)


def call_kernel(context: Any, builder: Any, kind: KernelType, pointer: Any, args: Any) -> Any:
    """Call a kernel, and return Numba's status of the call and its result."""
    prototype = context.call_conv.get_function_type(kind.result, kind.arguments)
    function = builder.bitcast(pointer, prototype.as_pointer())
    return context.call_conv.call_function(builder, function, kind.result, kind.arguments, args)


@lower_builtin(KernelType, KernelType, types.VarArg(types.Any))
def _call(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    status, result = call_kernel(context, builder, sig.args[0], args[0], args[1:])
    with cgutils.if_unlikely(builder, status.is_error):
        context.call_conv.return_status_propagate(builder, status)
    return result
