"""Reads and edits ONNX model files.

Only the fields that we touch are declared; protobuf carries the others through unread. The `onnx` package declares
them all, but importing it takes longer than editing saves on a short recording.
"""

from collections.abc import Iterator
from itertools import count
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any

from google.protobuf import message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool

from everyframe.core.arrays import FloatArray, IntArray, np

# Field numbers, types and enum values from onnx.proto.
_FIELDS = {
    "Model": {"graph": (7, "Graph"), "opset_import": (8, "Opset[]"), "metadata_props": (14, "Entry[]")},
    "Entry": {"key": (1, "string"), "value": (2, "string")},
    "Opset": {"domain": (1, "string"), "version": (2, "int64")},
    "Graph": {
        "node": (1, "Node[]"),
        "initializer": (5, "Tensor[]"),
        "input": (11, "Value[]"),
        "output": (12, "Value[]"),
        "value_info": (13, "Value[]"),
    },
    "Value": {"name": (1, "string"), "type": (2, "Type")},
    "Type": {"tensor_type": (1, "TensorType")},
    "TensorType": {"elem_type": (1, "int32")},
    "Node": {
        "input": (1, "string[]"),
        "output": (2, "string[]"),
        "op_type": (4, "string"),
        "attribute": (5, "Attribute[]"),
        "domain": (7, "string"),
    },
    "Attribute": {"name": (1, "string"), "i": (3, "int64"), "ints": (8, "int64[]"), "type": (20, "int32")},
    "Tensor": {"dims": (1, "int64[]"), "data_type": (2, "int32"), "name": (8, "string"), "raw_data": (9, "bytes")},
}
_TENSOR_TYPES = {"float32": 1, "int8": 3, "int64": 7}
_ATTRIBUTE_TYPE_INT, _ATTRIBUTE_TYPE_INTS = 2, 7
_RUNTIME_DOMAIN = "com.microsoft"
_RUNTIME_OPERATORS = "DynamicQuantizeMatMul", "FastGelu"


def read_metadata(model_bytes: bytes) -> dict[str, str]:
    return {entry.key: entry.value for entry in _parse_model(model_bytes).metadata_props}


class Graph:
    """A model's graph, open for editing. Values go by name, and the runtime puts the nodes in order."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as mapped, memoryview(mapped) as data:
            self._model = _parse_model(data)
        self._graph = graph = self._model.graph
        self._constants = {constant.name: constant for constant in graph.initializer}
        self._new_names = (f"edit.{number}" for number in count())
        # An export is a third Identity nodes, which would hide its patterns.
        sources: dict[str, str] = {}
        self._nodes: list[Any] = []
        for node in graph.node:
            node.input[:] = [sources.get(name, name) for name in node.input]
            if node.op_type == "Identity":
                sources[node.output[0]] = node.input[0]
            else:
                self._nodes.append(node)
        self.outputs: list[str] = [sources.get(value.name, value.name) for value in graph.output]

    def find(self, *operators: str) -> Iterator[list[Any]]:
        """Each run of the file's nodes that has these operators."""
        present = tuple(node.op_type for node in self._nodes)
        for start, operator in enumerate(present):
            if operator == operators[0] and present[start : start + len(operators)] == operators:
                yield self._nodes[start : start + len(operators)]

    def users(self, value: str) -> list[Any]:
        return [node for node in self._nodes if value in node.input]

    def constant(self, name: str) -> FloatArray:
        tensor = self._constants[name]
        return np.frombuffer(tensor.raw_data, np.float32).reshape(tensor.dims)

    def add(self, operator: str, *inputs: str | FloatArray | IntArray, **attributes: int | list[int]) -> str:
        """Adds a node, and returns the name of its output. An array among the inputs becomes a constant."""
        node = self._graph.node.add(output=[next(self._new_names)])
        self.replace(node, operator, *inputs, **attributes)
        return str(node.output[0])

    def replace(
        self, node: Any, operator: str, *inputs: str | FloatArray | IntArray, **attributes: int | list[int]
    ) -> None:
        """Has a node's output computed in another way."""
        node.op_type, node.domain = operator, _RUNTIME_DOMAIN if operator in _RUNTIME_OPERATORS else ""
        node.input[:] = [each if isinstance(each, str) else self.add_constant(each) for each in inputs]
        del node.attribute[:]
        for name, value in attributes.items():
            if isinstance(value, int):
                node.attribute.add(name=name, i=value, type=_ATTRIBUTE_TYPE_INT)
            else:
                node.attribute.add(name=name, ints=value, type=_ATTRIBUTE_TYPE_INTS)

    def add_constant(self, values: FloatArray | IntArray) -> str:
        name, kind = next(self._new_names), _TENSOR_TYPES[values.dtype.name]
        self._graph.initializer.add(name=name, dims=values.shape, data_type=kind, raw_data=values.tobytes())
        return name

    def finish(self) -> bytes:
        """The model, without what its outputs no longer need. Its input may have any size."""
        graph = self._graph
        inputs_of = {node.output[0]: node.input for node in graph.node}
        needed, waiting = set(), list(self.outputs)
        while waiting:
            if (name := waiting.pop()) not in needed:
                needed.add(name)
                waiting += inputs_of.get(name, ())
        for index in reversed(range(len(graph.node))):
            if graph.node[index].output[0] not in needed:
                del graph.node[index]
        for index in reversed(range(len(graph.initializer))):
            if graph.initializer[index].name not in needed:
                del graph.initializer[index]
        any_floats = {"tensor_type": {"elem_type": _TENSOR_TYPES["float32"]}}
        for values, names in (graph.input, [graph.input[0].name]), (graph.output, self.outputs), (graph.value_info, []):
            del values[:]
            for name in names:
                values.add(name=name, type=any_floats)
        self._model.opset_import.add(domain=_RUNTIME_DOMAIN, version=1)
        return bytes(self._model.SerializeToString())


def _parse_model(model_bytes: bytes | memoryview) -> Any:
    schema = FileDescriptorProto(name="model.proto")
    for message_name, fields in _FIELDS.items():
        message = schema.message_type.add(name=message_name)
        for name, (number, declared) in fields.items():
            kind = declared.removesuffix("[]")
            label = FieldDescriptorProto.LABEL_OPTIONAL if kind == declared else FieldDescriptorProto.LABEL_REPEATED
            field_type: Any = {"type_name": kind} if kind in _FIELDS else {"type": f"TYPE_{kind.upper()}"}
            message.field.add(name=name, number=number, label=label, **field_type)
    pool = DescriptorPool()
    pool.Add(schema)
    model_class: Any = message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))
    return model_class.FromString(model_bytes)
