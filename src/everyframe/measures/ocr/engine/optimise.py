"""Rewrites the bundled networks as they are loaded, so that they do less work for nearly the same output.

Most of the work of both is in "mixers": two 1x1 convolutions around a GELU. Those become products of 8-bit integers.
"""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from everyframe.core.arrays import FloatArray, IntArray
from everyframe.measures.ocr.engine.onnx_model import Graph

# With seven bits, sums of pairs cannot saturate on processors without VNNI, so all processors get the same sums.
_MAX_WEIGHT = 63
# Training has decayed the weights of some channels to less than this.
_DEAD_WEIGHT = 1e-6
# The recogniser's classes up to here are CTC's blank, the space, alphabets and symbols. Chinese and Japanese follow.
_COMMON_CLASSES = 1750
# Nine steps in ten of Latin text give a common class this logit. At a Chinese or Japanese character, 16 was the most.
_SURELY_COMMON_LOGIT = 20


class _Layer(NamedTuple):
    weights: FloatArray
    """A row for each output channel."""
    bias: FloatArray


class _QuantizedLayer(NamedTuple):
    weights: IntArray
    scales: FloatArray
    bias: FloatArray


def optimise_detector(path: Path) -> bytes:
    graph = Graph(path)
    _quantize_mixers(graph)
    _allow_any_size(graph)
    return graph.finish()


def optimise_recogniser(path: Path) -> bytes:
    """The space, which is the last class, becomes class 1. `join_alphabets` takes the outputs."""
    graph = Graph(path)
    _quantize_mixers(graph)
    _allow_lower_input(graph)
    _split_alphabet(graph)
    return graph.finish()


def join_alphabets(common: FloatArray, whole: FloatArray, best_logits: FloatArray) -> FloatArray:
    """The probabilities at each step. They end after the common classes, unless another is the best at some step."""
    if len(whole) and whole.argmax(axis=1).max() >= _COMMON_CLASSES:
        common = np.pad(common, ((0, 0), (0, whole.shape[1] - _COMMON_CLASSES)))
    common[best_logits < _SURELY_COMMON_LOGIT] = whole[:, : common.shape[1]]
    return common


def _quantize_mixers(graph: Graph) -> None:
    for nodes in graph.find("Conv", "Add", "Div", "Erf", "Add", "Mul", "Mul", "Conv", "Add"):
        source, last = nodes[0].input[0], nodes[-1]
        expansion, projection = _prune_dead_channels(_read_layer(graph, *nodes[:2]), _read_layer(graph, *nodes[-2:]))
        rows = graph.add("Transpose", source, perm=[0, 2, 3, 1])
        hidden = graph.add("FastGelu", _add_product(graph, rows, _quantize(expansion)))
        mixed = _add_product(graph, hidden, _quantize(projection))
        # With the shortcut added here, the runtime joins both transposes to the convolutions beside them.
        if shortcuts := [node for node in graph.users(last.output[0]) if source in node.input]:
            mixed, last = graph.add("Add", rows, mixed), shortcuts[0]
        graph.replace(last, "Transpose", mixed, perm=[0, 3, 1, 2])


def _read_layer(graph: Graph, product: Any, addition: Any) -> _Layer:
    weights = graph.constant(product.input[1])
    matrix = weights.T if product.op_type == "MatMul" else weights[:, :, 0, 0]
    return _Layer(matrix, graph.constant(addition.input[1]).ravel())


def _prune_dead_channels(expansion: _Layer, projection: _Layer) -> tuple[_Layer, _Layer]:
    """Leaves out the hidden channels that are constant, as most of those in the detector's last stage are."""
    is_dead = np.abs(expansion.weights).max(axis=1) < _DEAD_WEIGHT
    if not is_dead.any():
        return expansion, projection
    levels = [level * (1 + math.erf(level / math.sqrt(2))) / 2 for level in expansion.bias[is_dead].tolist()]
    bias = projection.bias + (projection.weights[:, is_dead] * levels).sum(axis=1)
    kept = _Layer(expansion.weights[~is_dead], expansion.bias[~is_dead])
    return kept, _Layer(projection.weights[:, ~is_dead], bias.astype(np.float32))


def _quantize(layer: _Layer) -> _QuantizedLayer:
    """With a scale for each output channel."""
    scales = np.maximum(np.maximum(layer.weights.max(axis=1), -layer.weights.min(axis=1)), 1e-9) / _MAX_WEIGHT
    scaled = layer.weights / scales[:, None]
    return _QuantizedLayer(np.rint(scaled, out=scaled).astype(np.int8), scales, layer.bias)


def _add_product(graph: Graph, rows: str, layer: _QuantizedLayer) -> str:
    return graph.add("DynamicQuantizeMatMul", rows, layer.weights.T, layer.scales, "", layer.bias)


def _allow_any_size(graph: Graph) -> None:
    """Crops each enlarged map of the detector to the finer one that it joins, so sides need be no multiple of 32."""
    for (resize,) in graph.find("Resize"):
        enlarged = resize.output[0]
        (join,) = graph.users(enlarged)
        finer = join.input[-1] if join.op_type == "Concat" else next(name for name in join.input if name != enlarged)
        cropped = graph.add("Slice", enlarged, np.zeros(4, np.int64), graph.add("Shape", finer))
        join.input[list(join.input).index(enlarged)] = cropped


def _allow_lower_input(graph: Graph) -> None:
    """Lets the recogniser take lines 32 pixels high as well as 48. Only its export fixed the height.

    Its convolutions leave a row for every 16 pixels, and it takes the mean of three. Padding does not count in that.
    """
    ((pooling,),) = graph.find("AveragePool")
    (padding,) = (attribute for attribute in pooling.attribute if attribute.name == "pads")
    padding.ints[:] = 0, 0, 1, 0


def _split_alphabet(graph: Graph) -> None:
    """Scores the common classes at every step, and the whole alphabet only at the steps where none of those is sure.

    Nine classes in ten are Chinese and Japanese characters, and scoring them is an eighth of the network's work.
    """
    ((product, addition, _),) = graph.find("MatMul", "Add", "Softmax")
    features, layer = product.input[0], _quantize(_read_layer(graph, product, addition))
    whole = _QuantizedLayer(*(np.concatenate([part[:1], part[-1:], part[1:-1]]) for part in layer))
    logits = _add_product(graph, features, _QuantizedLayer(*(part[:_COMMON_CLASSES] for part in whole)))
    best = graph.add("ReduceMax", logits, axes=[2], keepdims=0)
    is_unsure = graph.add("Less", graph.add("Squeeze", best, axes=[0]), np.array(_SURELY_COMMON_LOGIT, np.float32))
    all_logits = _add_product(graph, graph.add("Compress", features, is_unsure, axis=1), whole)
    graph.outputs = [graph.add("Softmax", logits, axis=2), graph.add("Softmax", all_logits, axis=2), best]
