"""The model as one ONNX graph in double precision, with a named input for each column."""

from itertools import count
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from mlpfit.models.exports.common import Backend, summary
from mlpfit.models.fitted.codings import Category
from mlpfit.models.fitted.model import Model
from mlpfit.options import require

ML = "ai.onnx.ml"
OPSETS = [helper.make_opsetid("", 13), helper.make_opsetid(ML, 2)]  # old, so that most tools run it
NAMESAKES = ("add", "exp", "log", "sqrt", "tanh", "less", "greater", "equal", "where")


class Graph(Backend):
    """Collects nodes. An operand is a value's name, or else a constant. Axes are tuples."""

    SPELLINGS = {name: name.title() for name in NAMESAKES} | {
        **{"subtract": "Sub", "multiply": "Mul", "divide": "Div", "absolute": "Abs"},
        **{"maximum": "Max", "minimum": "Min", "isnan": "IsNaN", "group": "Identity"},
        "greater_equal": "GreaterOrEqual",
    }

    def __init__(self, model: Model) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        taken = model.kinds
        self._names = (name for number in count() if (name := f"v{number}") not in taken)
        self.translate(model)

    def apply(self, spelling: str, *operands: Any, results: int = 1, **attributes: Any) -> str:
        """Add a node, and give the name of its first result."""
        inputs = [x if isinstance(x, str) else self._constant(x) for x in operands]
        outputs = [next(self._names) for _ in range(results)]
        self.nodes.append(helper.make_node(spelling, inputs, outputs, **attributes))
        return outputs[0]

    def _constant(self, value: Any) -> str:
        kinds: dict[type, type] = {tuple: np.int64, list: object}
        array: np.ndarray = np.array(value, kinds.get(type(value), float))
        self.constants.append(numpy_helper.from_array(array, next(self._names)))
        return self.constants[-1].name

    def read(self, at: int) -> str:
        column = self.model.inputs[at]
        cells = self.apply("Unsqueeze", column.name, (0,))
        if not isinstance(column, Category):
            return cells
        places = [*map(float, range(column.width)), np.nan]
        table: dict[str, Any] = {"keys_strings": [*column.levels, ""], "values_floats": places}
        codes = self.apply("LabelEncoder", cells, domain=ML, default_float=-1.0, **table)
        return self.apply("Cast", codes, to=TensorProto.DOUBLE)

    def arcsinh(self, x: str) -> str:
        """Spelt out, as onnxruntime has Asinh in single precision only."""
        root = self.apply("Sqrt", self.apply("Add", self.apply("Mul", x, x), 1))
        size = self.apply("Log", self.apply("Add", self.apply("Abs", x), root))
        return self.apply("Mul", self.apply("Sign", x), size)

    def affine(self, values: str, weights: np.ndarray, biases: np.ndarray) -> str:
        return self.apply("Gemm", weights, values, biases)

    def concatenate(self, *blocks: str) -> str:
        return self.apply("Concat", *blocks, axis=0)

    def take(self, values: str, at: int) -> str:
        return self.apply("Gather", values, (at,))

    def total(self, values: str) -> str:
        return self.apply("ReduceSum", values, (0,))

    def largest(self, values: str) -> str:
        return self.apply("ReduceMax", values, axes=[0])

    def argmax(self, values: str) -> str:
        return self.apply("ArgMax", values)

    def trimmed_mean(self, values: str, start: int, stop: int) -> str:
        highest = self.apply("TopK", values, (stop,), results=2, axis=0)
        return self.apply("ReduceMean", self.apply("Slice", highest, (start,), (stop,)), axes=[0])

    def pick(self, at: str, texts: list[str]) -> str:
        return self.apply("Gather", texts, self.apply("Cast", at, to=TensorProto.INT64))


def write(model: Model, name: str) -> bytes:
    graph, kinds = Graph(model), model.kinds
    results = {name: graph.apply("Squeeze", block, (0,)) for name, block in graph.columns.items()}
    outputs = [_port(answer, bool(model.classes) and not at) for at, answer in enumerate(results)]
    # ONNX has one namespace, and an input may well be called "warning".
    flags = next(flags for n in count() if (flags := "warning" + "_" * n) not in kinds)
    faults = graph.concatenate(*(code for code, _ in graph.notes[: len(kinds)]))
    results[flags] = graph.apply("Greater", graph.apply("Transpose", faults), 0)
    outputs.append(helper.make_tensor_value_info(flags, TensorProto.BOOL, ["rows", len(kinds)]))
    for answer, value in results.items():
        require(answer not in kinds, f"An input has the output's name {answer!r}: rename it")
        graph.nodes.append(helper.make_node("Identity", [value], [answer]))
    inputs = [_port(*column) for column in kinds.items()]
    whole = helper.make_graph(graph.nodes, name, inputs, outputs, graph.constants, summary(model))
    saved = helper.make_model_gen_version(whole, opset_imports=OPSETS, producer_name="mlpfit")
    return saved.SerializeToString()


def _port(name: str, is_text: bool) -> Any:
    kind = TensorProto.STRING if is_text else TensorProto.DOUBLE
    return helper.make_tensor_value_info(name, kind, ["rows"])
