"""The pick as an ONNX file that takes raw columns and needs no evoens."""

from os import PathLike
from typing import Any

from evoens import __version__
from evoens.files import replacing
from evoens.onnx_graph import Graph


def export_onnx(model: Any, path: str | PathLike[str], interval: float | None = None) -> None:
    """Write the model's pick, with one input of shape (rows,) for each column that it reads.

    Numbers are float64 with NaN for missing, dates float64 seconds since 1970 UTC, and categories
    strings with "" for missing. The outputs are `label` and `probabilities`, or `value`.
    With an `interval`, such as 0.9, a regressor also gives `lower` and `upper`.
    """
    if not hasattr(type(model), "ensemble_"):  # on the class: the property says why there is none
        raise ValueError(
            f"Only fitted evoens ensembles can be exported, not {type(model).__name__}."
        )
    target = model._target
    if interval is not None and target.n_classes:
        raise ValueError("Intervals are for regression, and this model is for classification.")
    ensemble, encoder, spread = model._compact_pick() if interval is None else model._with_spread()
    if not encoder.width:
        raise ValueError("No column of the training table varied, so there is no input to export.")
    graph = Graph(encoder.names)
    encoded = encoder.export(graph)
    outputs, rule = ensemble.export(encoded, target), ensemble.decision
    metadata = target.export(outputs, rule.exported(encoded, outputs) if rule else outputs)
    if interval is not None:
        bounds = spread.export(target.exported_means(outputs), encoded, interval)
        for name, bound in zip(("lower", "upper"), bounds, strict=True):
            target.export_values(name, bound)
    proto = graph.to_model(producer_name="evoens", producer_version=__version__)
    graph.onnx.helper.set_model_props(proto, metadata)
    with replacing(path) as stream:
        stream.write(proto.SerializeToString())
