"""The model as one ONNX graph in double precision, with a named input for each column."""

from collections.abc import Collection
from itertools import count
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from mlpfit.models.exports.common import answer_names, margin, summary
from mlpfit.models.fitted.codings import Category, Number, Target
from mlpfit.models.fitted.model import Model, Network
from mlpfit.options import require

ML = "ai.onnx.ml"
OPSETS = [helper.make_opsetid("", 13), helper.make_opsetid(ML, 2)]  # old, so that most tools run it
UNSEEN_CODE, EMPTY_CODE = -1, -2


class Graph:
    """Collects nodes. An operand is a value's name, or else a constant."""

    def __init__(self, taken: Collection[str]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._names = (name for number in count() if (name := f"v{number}") not in taken)

    def __call__(self, operator: str, *operands: Any, results: int = 1, **attributes: Any) -> str:
        """Add a node, and give the name of its first result."""
        inputs = [x if isinstance(x, str) else self._constant(x) for x in operands]
        outputs = [next(self._names) for _ in range(results)]
        self.nodes.append(helper.make_node(operator, inputs, outputs, **attributes))
        return outputs[0]

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.int64) if array.dtype.kind == "i" else array
        self.constants.append(numpy_helper.from_array(array, next(self._names)))
        return self.constants[-1].name


def write(model: Model, name: str) -> bytes:
    inputs = [_port(column.name, isinstance(column, Category)) for column in model.inputs]
    outputs = [
        _port(answer, bool(model.classes) and at == 0)
        for at, answer in enumerate(answer_names(model))
    ]
    taken = {port.name for port in inputs}
    # ONNX has one namespace, and an input may well be called "warning".
    flags = next(flags for n in count() if (flags := "warning" + "_" * n) not in taken)
    outputs.append(helper.make_tensor_value_info(flags, TensorProto.BOOL, ["rows", len(inputs)]))
    for port in outputs:
        require(port.name not in taken, f"An input has the output's name {port.name!r}: rename it")

    op = Graph(taken)
    for value, port in zip(_predict(op, model), outputs, strict=True):
        op.nodes.append(helper.make_node("Identity", [value], [port.name]))
    graph = helper.make_graph(op.nodes, name, inputs, outputs, op.constants, summary(model))
    return helper.make_model_gen_version(
        graph, opset_imports=OPSETS, producer_name="mlpfit"
    ).SerializeToString()


def _port(name: str, is_text: bool) -> Any:
    kind = TensorProto.STRING if is_text else TensorProto.DOUBLE
    return helper.make_tensor_value_info(name, kind, ["rows"])


def _predict(op: Graph, model: Model) -> list[str]:
    encoded, flags = zip(
        *(_category(op, c) if isinstance(c, Category) else _number(op, c) for c in model.inputs),
        strict=True,
    )
    inputs = op("Concat", *encoded, axis=1)
    each = [op("Unsqueeze", _network(op, network, inputs), [2]) for network in model.networks]
    outputs = op("Concat", *each, axis=2)  # [row, output, network]
    answers = (_classes if model.classes else _targets)(op, model, outputs)
    return [*answers, op("Concat", *flags, axis=1)]


def _number(op: Graph, column: Number) -> tuple[str, str]:
    """The encoded input [row, 1], and whether it deserves a warning."""
    given = op("Unsqueeze", column.name, [1])
    values = op("Where", op("IsNaN", given), column.fill, given)
    if column.bend:
        values = _asinh(op, op("Div", op("Sub", values, column.bend.origin), column.bend.width))
    outside = op("Or", op("Less", given, column.low), op("Greater", given, column.high))
    encoded = op("Div", op("Sub", values, column.centre), column.scale)
    return encoded, op("Or", outside, op("IsNaN", given))


def _category(op: Graph, column: Category) -> tuple[str, str]:
    """The encoded inputs [row, level], and whether they deserve a warning."""
    codes = {level: code for code, level in enumerate(column.levels)}
    given = op(
        "LabelEncoder",
        op("Unsqueeze", column.name, [1]),
        domain=ML,
        keys_strings=[*codes, ""],
        values_int64s=[*codes.values(), EMPTY_CODE],
        default_int64=UNSEEN_CODE,
    )
    filled = op("Where", op("Equal", given, EMPTY_CODE), codes.get(column.fill, UNSEEN_CODE), given)
    encoded = op("Cast", op("Equal", filled, np.arange(len(codes))), to=TensorProto.DOUBLE)
    return encoded, op("Less", given, 0)


def _network(op: Graph, network: Network, signal: str) -> str:
    for depth, (weights, biases) in enumerate(network.layers):
        signal = op("Tanh", signal) if depth else signal
        signal = op("Gemm", signal, weights, biases.ravel(), transB=1)
    return signal


def _classes(op: Graph, model: Model, outputs: str) -> list[str]:
    probabilities = op("ReduceMean", op("Softmax", outputs, axis=1), axes=[2], keepdims=0)
    likeliest = op("ArgMax", probabilities, axis=1, keepdims=0)
    return [
        op("Gather", np.array(model.classes, object), likeliest),
        *(op("Gather", probabilities, at, axis=1) for at in range(len(model.classes))),
    ]


def _targets(op: Graph, model: Model, outputs: str) -> list[str]:
    answers = []
    for at, target in enumerate(model.numeric_targets):
        each = _decode(op, target, op("Gather", outputs, at, axis=1))
        if model.trim:
            highest = op("TopK", each, [len(model.networks) - model.trim], results=2)
            each = op(
                "Gather", highest, range(model.trim, len(model.networks) - model.trim), axis=1
            )
        values = op("ReduceMean", each, axes=[1], keepdims=0)
        answers.append(values)
        if (half_width := margin(model, at)) is not None:
            answers.append(_bound(op, target, values, -half_width, "Max", target.lower))
            answers.append(_bound(op, target, values, half_width, "Min", target.upper))
    return answers


def _decode(op: Graph, target: Target, outputs: str) -> str:
    if target.link == "tanh":
        outputs = op("Tanh", outputs)
    elif target.link == "positive":
        outputs = op("Where", op("Less", outputs, 0.0), op("Exp", outputs), _lift(op, outputs))
    values = op("Add", op("Mul", outputs, target.scale), target.offset)
    return op("Exp", values) if target.log else values


def _bound(
    op: Graph, target: Target, values: str, step: float, clip: str, limit: float | None
) -> str:
    bound = op("Mul", values, np.exp(step)) if target.log else op("Add", values, step)
    return bound if limit is None else op(clip, bound, limit)


def _asinh(op: Graph, x: str) -> str:
    """Spelt out, as onnxruntime has Asinh in single precision only."""
    return op("Mul", op("Sign", x), op("Log", _lift(op, op("Abs", x))))


def _lift(op: Graph, x: str) -> str:
    """x + sqrt(x² + 1)"""
    return op("Add", x, op("Sqrt", op("Add", op("Mul", x, x), 1.0)))
