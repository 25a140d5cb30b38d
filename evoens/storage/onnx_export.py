"""The pick as an ONNX file that takes raw columns and needs no evoens."""

from __future__ import annotations

import json
from itertools import pairwise
from os import PathLike
from typing import Any

import numpy as np

from evoens import __version__
from evoens.data.target import Target
from evoens.ensemble.ensemble import WeightedMean, WeightedSum
from evoens.files import replacing
from evoens.networks.correction import Correction
from evoens.networks.inputs import Inputs
from evoens.networks.kernels.passes import LOWEST_EXPONENT, SMOOTH_REACH
from evoens.networks.kernels.shepard import FARTHEST
from evoens.networks.links import PROBABILITY_FLOOR
from evoens.networks.network import Network

try:
    from onnx.helper import set_model_props

    from evoens.storage.onnx_encoding import encode
    from evoens.storage.onnx_graph import Graph, Tensor, side_by_side, total
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("ONNX export needs: pip install 'evoens[onnx]'") from error

_CENTRES_AT_ONCE = 512  # a runtime holds rows times this many distances


def export_onnx(model: Any, path: str | PathLike[str]) -> None:
    """Write the model's pick, with one input of shape (rows,) for each column that it reads.

    Numbers are float64 with NaN for missing, dates float64 seconds since 1970 UTC, and categories
    strings with "" for missing. The outputs are `label` and `probabilities`, or `value`.
    """
    ensemble = _exportable_ensemble(model)
    encoder, target = model._encoder, model._target
    if not len(encoder.source):
        raise ValueError("No column of the training table varied, so there is no input to export.")
    graph = Graph(encoder.names)
    encoded, position = encode(graph, encoder, np.unique(encoder.source[ensemble.columns]))
    members = [
        total(_network(twin, encoded, position) for twin in twins) / len(twins)
        for twins in ensemble.members
    ]
    members += [
        total(_correction(twin, encoded, position) for twin in twins) / len(twins)
        for twins in ensemble.corrections
    ]
    outputs = _join(ensemble, members, target)
    metadata = {}
    if target.classes is None:
        values = outputs.cast(np.float64) * target.scale + target.mean
        graph.output("value", values.apply("Squeeze", np.array([1], np.int64)))
    else:
        labels = _labels(target.classes)
        best = outputs.apply("ArgMax", axis=1, keepdims=0, dtype=np.int64)
        graph.output("label", graph.constant(labels).apply("Gather", best))
        graph.output("probabilities", outputs.apply("Softmax", axis=1), len(labels))
        metadata["classes"] = json.dumps(labels.tolist())
    proto = graph.to_model(producer_name="evoens", producer_version=__version__)
    set_model_props(proto, metadata)
    with replacing(path) as stream:
        stream.write(proto.SerializeToString())


def _exportable_ensemble(model: Any) -> Any:
    if not hasattr(
        type(model), "ensemble_"
    ):  # on the class: the property says why there is no pick
        raise ValueError(
            f"Only fitted evoens ensembles can be exported, not {type(model).__name__}."
        )
    ensemble = model.ensemble_
    if type(ensemble.rule) not in (WeightedSum, WeightedMean):
        raise ValueError(
            f"ONNX export covers weighted sums and means, not the rule "
            f"{type(ensemble.rule).__name__}. Fit with combiner='greedy' or 'mean'."
        )
    firsts = [twins[0] for twins in ensemble.members]
    if others := {twin.genes.family for twin in firsts if not isinstance(twin, Network)}:
        raise ValueError(
            f"ONNX export covers RBF and MLP networks, but this ensemble also holds "
            f"{', '.join(sorted(others))}. Select a point without them, or fit without them."
        )
    return ensemble


def _inputs(inputs: Inputs, encoded: Tensor, position: np.ndarray) -> Tensor:
    values = encoded.take(position[inputs.columns])
    if not len(inputs.cut_source):
        return values
    ramps = (values.take(inputs.cut_source) - inputs.cut_centre) * inputs.cut_slope
    return side_by_side([values, ramps.apply("Clip", -1, 1)])


def _network(network: Network, encoded: Tensor, position: np.ndarray) -> Tensor:
    """(rows, outputs), as `kernels.passes.forward` computes them."""
    wiring = network.wiring
    values = _inputs(network.inputs, encoded, position)
    if wiring.radial:
        values = side_by_side([values, values * values])
    weights = network.dense_weights
    for depth, (n_in, n_out) in enumerate(pairwise(wiring.sizes)):
        if depth and wiring.radial:
            values = values.apply("Max", LOWEST_EXPONENT).apply("Exp")
        elif depth:
            t = (values / SMOOTH_REACH).apply("Clip", -1, 1)
            values = values * (t * (t * t * -0.25 + 0.75) + 0.5)
        layer, weights = np.split(weights, [(n_in + 1) * n_out])
        layer = layer.reshape(n_in + 1, n_out)
        values = values.apply("Gemm", layer[:-1], layer[-1])
    return values


def _correction(correction: Correction, encoded: Tensor, position: np.ndarray) -> Tensor:
    """(rows, outputs), as `kernels.shepard.interpolate` computes them.

    The squared distance is expanded into a product, which takes float64 to keep near neighbours.
    """
    lens, graph = correction.lens, encoded.graph
    points = _inputs(lens.inputs, encoded, position).apply(
        "Gemm", lens.matrix[:-1], lens.matrix[-1]
    )
    points = points.cast(np.float64)
    lengths = points.apply("ReduceSumSquare", axes=[1]) + 1
    votes, parts = correction.votes.T, []
    for start in range(0, len(votes), _CENTRES_AT_ONCE):
        block = slice(start, start + _CENTRES_AT_ONCE)
        centres = graph.constant(correction.centres[:, block]).cast(np.float64)
        squares = np.square(correction.centres[:, block], dtype=np.float64).sum(axis=0)
        far = (points.apply("Gemm", centres, squares, alpha=-2.0) + lengths).cast(np.float32)
        closeness = inverse = far.apply("Min", FARTHEST).apply("Reciprocal")
        for _ in range(correction.power - 1):
            closeness *= inverse
        parts.append(closeness.apply("MatMul", votes[block]))
    above, below = np.split(np.arange(votes.shape[1]), [len(correction.residuals)])
    sums = total(parts)
    return sums.take(above) / (sums.take(below) + correction.floor)


def _join(ensemble: Any, members: list[Tensor], target: Target) -> Tensor:
    """A logit for every class, or the standard score."""
    rule, bias = ensemble.rule, ensemble.bias.astype(np.float32)
    if target.n_classes == 2:  # the first class's logit is 0
        second = np.array([0, 1], np.float32)
        members, bias = [member * second for member in members], bias * second
    averages = isinstance(rule, WeightedMean) and rule.classify
    if averages:
        members = [member.apply("Softmax", axis=1) for member in members]
    joined = total(m * weight for m, weight in zip(members, rule.weights.tolist(), strict=True))
    return ((joined + PROBABILITY_FLOOR**2).apply("Log") if averages else joined) + bias


def _labels(classes: np.ndarray) -> np.ndarray:
    dtype = {"b": bool, "i": np.int64, "u": np.int64, "f": np.float64}.get(classes.dtype.kind)
    return classes.astype(dtype) if dtype else classes.astype(str).astype(object)
