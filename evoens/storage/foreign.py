"""scikit-learn estimators as bytes, through skops, with the limits that skops leaves open."""

import json
from io import BytesIO
from math import prod
from typing import Any
from zipfile import ZIP_STORED, ZipFile

from numpy.lib import format as npy

from evoens.storage.foreign_upgrades import upgrade, upgraded_node

_KERNELS = "ConstantKernel DotProduct Matern Product RBF RationalQuadratic Sum WhiteKernel"
# Holders of fitted data that skops does not trust by itself.
DATA_TYPES = [
    "sklearn._loss.loss.HalfTweedieLoss",
    "sklearn._loss.loss.HalfTweedieLossIdentity",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.gaussian_process._gpc._BinaryGaussianProcessClassifierLaplace",
    *(f"sklearn.gaussian_process.kernels.{name}" for name in _KERNELS.split()),
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.metrics._dist_metrics.ManhattanDistance64",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._bunch.Bunch",
]
# Left out are those that call what the file names, and sparse matrices, which are compressed.
_HOLDERS = {"DictNode", "ObjectNode", "TreeNode"}
_LOADERS = _HOLDERS | {
    *("DTypeNode", "FunctionNode", "JsonNode", "ListNode", "LossNode", "MaskedArrayNode"),
    *("NdArrayNode", "RandomGeneratorNode", "RandomStateNode", "SetNode", "SliceNode"),
    *("TupleNode", "TypeNode"),
}
_SCHEMA = "schema.json"
_MOST_GROWTH = 16  # parts may share arrays, but not so often that a small file fills the memory


def estimator_to_bytes(estimator: Any) -> bytes:
    """Raises TypeError unless the bytes can be loaded again."""
    from skops.io import dumps  # imports all of scikit-learn

    try:
        data = dumps(estimator)
        estimator_from_bytes(data)
    except Exception as error:
        raise TypeError(
            f"Cannot save a {type(estimator).__name__} without pickle: only scikit-learn's own "
            f"estimators can be loaded safely, and only if they hold no functions ({error})."
        ) from error
    return data


def estimator_from_bytes(data: bytes) -> Any:
    from skops.io import loads

    archive = ZipFile(BytesIO(data))
    if any(entry.compress_type != ZIP_STORED for entry in archive.infolist()):
        raise ValueError("an estimator is compressed")
    if sum(entry.file_size for entry in archive.infolist()) > len(data):
        raise ValueError("an estimator's arrays overlap")
    schema = json.loads(archive.read(_SCHEMA), object_hook=upgraded_node)
    _unfolded_size(schema, archive, {}, most := _MOST_GROWTH * len(data))
    with ZipFile(rewritten := BytesIO(), "w") as copy:
        copy.writestr(_SCHEMA, json.dumps(schema))
        for name in {*archive.namelist()} - {_SCHEMA}:
            copy.writestr(name, archive.read(name))
    upgrade(estimator := loads(rewritten.getvalue(), trusted=DATA_TYPES), most)
    return estimator


def _unfolded_size(part: Any, archive: ZipFile, sizes: dict[int, int], most: int) -> int:
    """Check each node, and count the bytes of `part` as if it shared nothing."""
    if not isinstance(part, dict | list):
        return 1
    size = 1
    for item in part.values() if isinstance(part, dict) else part:
        size += _unfolded_size(item, archive, sizes, most - size)
    if isinstance(part, dict) and ("__loader__" in part or "__id__" in part):
        _check_node(part, archive)
        if part["__loader__"] == "NdArrayNode" and "file" in part:
            size += _array_length(archive, part) + archive.getinfo(part["file"]).file_size
        elif part["__loader__"] == "JsonNode":
            size += len(part["content"])
        # skops writes a shared part out in full each time, but reads only one of the copies.
        if "__id__" in part and sizes.setdefault(part["__id__"], size) != size:
            raise ValueError("two parts of an estimator share an id")
    if size > most:
        raise ValueError("an estimator unfolds to far more than the file holds")
    return size


def _check_node(node: dict[str, Any], archive: ZipFile) -> None:
    """Refuse what skops would call with a size that the file is free to choose."""
    loader, name = node["__loader__"], f"{node['__module__']}.{node['__class__']}"
    sound = loader in _LOADERS and (loader in _HOLDERS or name not in DATA_TYPES)
    if loader == "NdArrayNode":
        sound &= name not in ("numpy.void", "numpy.bytes_")
    elif loader == "RandomGeneratorNode":
        sound &= node["content"]["seed_seq"]["content"]["pool_size"]["content"] == "4"
    elif loader == "TreeNode":
        n_columns, classes, n_outputs, categories = node["__reduce__"]["args"]["content"]
        sound &= _array_length(archive, categories) == int(n_columns["content"])
        sound &= _array_length(archive, classes) == int(n_outputs["content"])
    if not sound:
        raise ValueError(f"{name} is not plain data")


def _array_length(archive: ZipFile, node: dict[str, Any]) -> int:
    stored = archive.read(node["file"])
    stream = BytesIO(stored)
    if npy.read_magic(stream) != (1, 0):
        raise ValueError("an estimator's array is malformed")
    shape, _, dtype = npy.read_array_header_1_0(stream)
    if prod(max(abs(length), 1) for length in shape) * max(dtype.itemsize, 1) > len(stored) + 2**12:
        raise ValueError("an estimator's array is larger than the file")
    return abs(prod(shape))
