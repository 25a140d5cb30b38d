"""A thin builder of ONNX graphs, in which arithmetic is written as in NumPy."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partialmethod
from importlib import import_module
from typing import Any

import numpy as np

ML_DOMAIN = "ai.onnx.ml"
_OPSETS = {"": 17, ML_DOMAIN: 3}


@dataclass(frozen=True)
class Tensor:
    graph: Graph
    name: str
    dtype: np.dtype

    def apply(self, operator: str, *others: Any, dtype: Any = None, **attributes: Any) -> Tensor:
        """Arrays among `others` keep their type, and Python numbers take this tensor's."""
        graph, inputs = self.graph, [self.name]
        for other in others:
            if not isinstance(other, Tensor):
                other = graph.constant(np.asarray(other, getattr(other, "dtype", self.dtype)))
            inputs.append(other.name)
        result = Tensor(graph, graph.new_name(), np.dtype(dtype or self.dtype))
        graph.nodes.append(
            graph.onnx.helper.make_node(operator, inputs, [result.name], **attributes)
        )
        return result

    def cast(self, dtype: Any) -> Tensor:
        return self.apply("Cast", to=self.graph.element_type(dtype), dtype=dtype)

    def take(self, columns: np.ndarray) -> Tensor:
        return self.apply("Gather", columns.astype(np.int32), axis=1)

    def beside(self, *others: Tensor) -> Tensor:
        return self.apply("Concat", *others, axis=1) if others else self

    def affine(self, matrix: np.ndarray) -> Tensor:
        """`matrix` has the shift in its last row. Where most of it is zero, the rest is stored."""
        weights: Any = matrix[:-1]
        if len(places := np.flatnonzero(weights)) < weights.size / 2 - 64:
            index = self.graph.constant(places.astype(np.min_scalar_type(weights.size)))
            zeros = self.graph.constant(np.array([weights.size])).apply(
                "ConstantOfShape", dtype=np.float32
            )
            flat = zeros.apply("ScatterElements", index.cast(np.int64), weights.ravel()[places])
            weights = flat.apply("Reshape", np.array(weights.shape))
        return self.apply("Gemm", weights, matrix[-1])

    def looked_up(self, table: dict[Any, int], default: int) -> Tensor:
        keys = {"keys_strings" if self.dtype == object else "keys_int64s": list(table)}
        values = {"values_int64s": list(table.values()), "default_int64": default}
        return self.apply("LabelEncoder", dtype=np.int64, domain=ML_DOMAIN, **keys, **values)

    def where(self, chosen: Any, other: Any) -> Tensor:
        return self.apply("Where", chosen, other, dtype=other.dtype)

    def is_nan(self) -> Tensor:
        return self.cast(np.float32).apply("IsNaN", dtype=bool)

    # With these the class stands in for the module numpy.
    astype = cast
    abs = partialmethod(apply, "Abs")
    floor = partialmethod(apply, "Floor")
    log = partialmethod(apply, "Log")
    sign = partialmethod(apply, "Sign")
    sin = partialmethod(apply, "Sin")
    cos = partialmethod(apply, "Cos")

    def as_column(self) -> Tensor:
        return self.apply("Unsqueeze", np.array([1], np.int64))

    def __add__(self, other: Any) -> Tensor:
        return self.apply("Add", other)

    def __sub__(self, other: Any) -> Tensor:
        return self.apply("Sub", other)

    def __mul__(self, other: Any) -> Tensor:
        return self.apply("Mul", other)

    def __truediv__(self, other: Any) -> Tensor:
        return self.apply("Div", other)

    __floordiv__ = __truediv__  # for integers that are not negative

    def __mod__(self, other: Any) -> Tensor:
        return self.apply("Mod", other)


Encoded = Callable[[np.ndarray], Tensor]  # gives these encoded columns, as (rows, columns)


def as_columns(vectors: Sequence[Tensor]) -> Tensor:
    """In three operators, however many there are."""
    rows = vectors[0].apply("Concat", *vectors[1:], axis=0)
    return rows.apply("Reshape", np.array([len(vectors), -1])).apply("Transpose")


def total(tensors: Iterable[Tensor]) -> Tensor:
    first, *rest = tensors
    return first.apply("Sum", *rest)


class Graph:
    def __init__(self, input_names: Sequence[str]) -> None:
        try:
            self.onnx = import_module("onnx")
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError("ONNX export needs: pip install 'evoens[onnx]'") from error
        self.nodes: list[Any] = []
        self._taken = {"", *input_names}  # ONNX reads an empty name as "no tensor"
        self._inputs: list[Any] = []
        self._order = {name: place for place, name in enumerate(input_names)}
        self._outputs: list[Any] = []
        self._constants: list[Any] = []

    def new_name(self, wanted: str = "") -> str:
        """Users name the inputs, so every other name gives way."""
        name = wanted or f"{len(self._taken):x}"
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def input(self, name: str, dtype: Any, description: str) -> Tensor:
        name, element = name or self.new_name("_"), self.element_type(dtype)
        self._inputs.append(
            self.onnx.helper.make_tensor_value_info(name, element, ["rows"], description)
        )
        return Tensor(self, name, np.dtype(dtype))

    def constant(self, array: np.ndarray) -> Tensor:
        self._constants.append(self.onnx.numpy_helper.from_array(array, name := self.new_name()))
        return Tensor(self, name, array.dtype)

    def output(self, name: str, tensor: Tensor, *width: int) -> None:
        name, element = self.new_name(name), self.element_type(tensor.dtype)
        self.nodes.append(self.onnx.helper.make_node("Identity", [tensor.name], [name]))
        self._outputs.append(
            self.onnx.helper.make_tensor_value_info(name, element, ["rows", *width])
        )

    def to_model(self, **fields: Any) -> Any:
        inputs = sorted(self._inputs, key=lambda each: self._order.get(each.name, -1))
        graph = self.onnx.helper.make_graph(
            self.nodes, "evoens", inputs, self._outputs, self._constants
        )
        opsets = [self.onnx.helper.make_opsetid(*pair) for pair in _OPSETS.items()]
        # The oldest file format that holds these operators, for runtimes that lag behind onnx.
        return self.onnx.helper.make_model_gen_version(graph, opset_imports=opsets, **fields)

    def element_type(self, dtype: Any) -> int:
        return self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
