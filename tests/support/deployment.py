"""Checks that a model predicts the same after a save and a load, and in onnxruntime."""

import numpy as np
import onnxruntime as runtime
import pandas as pd

from evoens import load
from evoens.storage.onnx_export import export_onnx


def run(onnx_model, table):
    session, feed = runtime.InferenceSession(onnx_model), {}
    for each in session.get_inputs():
        column = table[each.name if each.name in table else ""]
        if column.dtype.kind == "M":
            column = (column - pd.Timestamp(0)).dt.total_seconds()
        is_text = each.type == "tensor(string)"
        feed[each.name] = column.fillna("").to_numpy(object) if is_text else column.to_numpy(float)
    return session.run(None, feed)


def reloaded(model, folder):
    model.save(folder / "model.evoens")
    return load(folder / "model.evoens")


def assert_deploys(model, X, folder):
    expected = model.predict(X)
    np.testing.assert_array_equal((again := reloaded(model, folder)).predict(X), expected)
    export_onnx(again, path := folder / "model.onnx")
    outputs = run(path, X)
    if hasattr(model, "classes_"):
        np.testing.assert_allclose(outputs[1], model.predict_proba(X), atol=2e-4)
        assert np.mean(outputs[0] != expected) < 0.003  # rows that lie on the threshold
    else:
        np.testing.assert_allclose(outputs[0], expected, rtol=1e-3, atol=1e-3 * expected.std())
