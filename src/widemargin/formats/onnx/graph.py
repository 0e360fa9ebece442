"""Builds an ONNX graph from nested calls."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NewType

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

# The name of a tensor in the graph.
Value = NewType("Value", str)

ROWS = "rows"
DOUBLE = TensorProto.DOUBLE
INT64 = TensorProto.INT64
BOOL = TensorProto.BOOL
STRING = TensorProto.STRING


class Graph:
    """Nodes, constants, inputs and outputs. Every name is made unique."""

    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[ValueInfoProto] = []
        self._outputs: list[ValueInfoProto] = []
        self._names: set[str] = set()

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> Value:
        """Add a node. An operand that is not a `Value` becomes a constant."""
        names = [x if isinstance(x, str) else self._constant(x) for x in operands]
        result = self._fresh(f"/{len(self._names)}")
        self._nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def input(self, name: str, kind: int, width: int) -> Value:
        """Add an input of any number of rows."""
        self._inputs.append(helper.make_tensor_value_info(self._fresh(name), kind, [ROWS, width]))
        return Value(self._inputs[-1].name)

    def output(self, name: str, value: Value, kind: int, shape: Sequence[int] = ()) -> None:
        """Add an output with this shape for each row."""
        name = self._fresh(name)
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, kind, [ROWS, *shape]))

    def real(self, mask: Value) -> Value:
        """Return booleans as 0 and 1."""
        return self("Cast", mask, to=DOUBLE)

    def finish(self) -> GraphProto:
        """Return the graph."""
        return helper.make_graph(
            self._nodes, "widemargin", self._inputs, self._outputs, self._constants
        )

    def _constant(self, value: Any) -> Value:
        name = self._fresh(f"/{len(self._names)}")
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def _fresh(self, name: str) -> Value:
        while name in self._names:
            name += "_"
        self._names.add(name)
        return Value(name)
