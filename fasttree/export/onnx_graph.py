"""A small builder of ONNX graphs."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from fasttree.export.extras import require_extra

ML = "ai.onnx.ml"
OPSETS, IR_VERSION = frozendict({"": 21, ML: 5}), 10  # the oldest with trees in double precision
MAX_BYTES = 2**31 - 2**24  # of a protocol buffer, less room for all that is not a tensor


class Graph:
    """Operators in order. A string stands for a value, and anything else for a constant."""

    def __init__(self, prefix: str, names: Iterator[int] | None = None) -> None:
        self.onnx = require_extra("onnx", "onnx")
        self.prefix, self._names, self._bytes = prefix, names or itertools.count(), 0
        self._nodes: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []
        self._constants: list[Any] = []

    def inner(self) -> Graph:
        """Return a graph for the body of a loop. It sees this one's values."""
        return Graph(self.prefix, self._names)

    def name(self) -> str:
        """Return a new name."""
        return f"{self.prefix}{next(self._names)}"

    def tensor(self, value: Any, name: str | None = None) -> Any:
        """Return an array as a tensor, unless the model has grown too large."""
        array = np.asarray(value)
        self._bytes += array.nbytes
        if self._bytes > MAX_BYTES:
            raise ValueError("this model is too large for ONNX, whose files hold 2 GB")
        return self.onnx.numpy_helper.from_array(array, name)

    def type_of(self, dtype: Any) -> int:
        """Return ONNX's number for a dtype."""
        return int(self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def constant(self, value: Any) -> str:
        """Add a constant, and return its name."""
        self._constants.append(self.tensor(value, name := self.name()))
        return name

    def input(self, name: str, dtype: Any, shape: list[Any] | None) -> str:
        """Add an input, and return its name."""
        self._inputs.append(
            self.onnx.helper.make_tensor_value_info(name, self.type_of(dtype), shape)
        )
        return name

    def output(self, name: str, value: str, dtype: Any, shape: list[Any] | None) -> None:
        """Make a value an output."""
        self._nodes.append(self.onnx.helper.make_node("Identity", [value], [name]))
        self._outputs.append(
            self.onnx.helper.make_tensor_value_info(name, self.type_of(dtype), shape)
        )

    def add(self, operator: str, *inputs: Any, domain: str = "", **attributes: Any) -> str:
        """Add an operator, and return the name of its result."""
        names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        node = self.onnx.helper.make_node(
            operator, names, [self.name()], domain=domain, **attributes
        )
        self._nodes.append(node)
        return str(node.output[0])

    def cast(self, value: str, dtype: Any) -> str:
        """Add a change of type."""
        return self.add("Cast", value, to=self.type_of(dtype))

    def look_up(self, value: str, values: list[int], default: int, **keys: Any) -> str:
        """Add a mapping to integers."""
        return self.add(
            "LabelEncoder", value, domain=ML, values_int64s=values, default_int64=default, **keys
        )

    def finish(self, title: str) -> Any:
        """Return the GraphProto."""
        return self.onnx.helper.make_graph(
            self._nodes, title, self._inputs, self._outputs, self._constants
        )

    def model(self, title: str) -> Any:
        """Return the ModelProto."""
        helper = self.onnx.helper
        return helper.make_model(
            self.finish(title),
            opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
            ir_version=IR_VERSION,
            producer_name="fasttree",
        )
