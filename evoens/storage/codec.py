"""Objects as JSON plus one block of bytes. Decoding builds only the classes marked `stored`.

Every JSON object is a tag: {"tuple": [...]}, {"array": [dtype, shape, offset]}, and so on.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import fields
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from importlib import import_module
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from evoens.catalogue import BASELINE_MODULES
from evoens.storage.foreign import estimator_from_bytes, estimator_to_bytes
from evoens.stored import STORED

NOT_SAVED = "<not saved: "
_ALIGNMENT = 8
_OF_THIS_PROCESS = ("client", "callback")  # parameters that load as None
_OF_SCIKIT_LEARN = ("_metadata_request", "_skl", "_parent_callback")
# Class labels that JSON lacks. tag: (type, to a list of plain values, and back)
_LABELS: dict[str, tuple[type, Callable[[Any], list[Any]], Callable[..., Any]]] = {
    "decimal": (Decimal, lambda v: [str(v)], Decimal),
    "timestamp": (datetime, lambda v: [v.isoformat()], pd.Timestamp),
    "date": (date, lambda v: [v.isoformat()], date.fromisoformat),
    "time": (time, lambda v: [v.isoformat()], time.fromisoformat),
    "period": (pd.Period, lambda v: [str(v), v.freqstr], pd.Period),
    "timedelta": (timedelta, lambda v: [pd.Timedelta(v).isoformat()], pd.Timedelta),
    "interval": (pd.Interval, lambda v: [v.left, v.right, v.closed], pd.Interval),
}


def is_storable(kind: type) -> bool:
    return STORED.get(kind.__name__) is kind


def stored_class(name: str) -> type:
    for module in (
        BASELINE_MODULES.get(name, "evoens.estimators.evolved"),
        "evoens.pruning",
        "evoens.baselines.stream",
    ):
        if name not in STORED:
            import_module(module)
    return STORED[name]


def _is_fitted_name(name: str) -> bool:
    return (name.startswith("_") or name.endswith("_")) and not name.startswith(_OF_SCIKIT_LEARN)


class Writer:
    def __init__(self) -> None:
        self.blocks: list[bytes] = []
        self._size = 0
        self._seen: dict[int, tuple[int, Any]] = {}  # holds the objects, so ids are not reused

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            value = value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return [self.encode(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": self.encode(list(value))}
        if isinstance(value, dict):
            return {"dict": [self.encode(list(value)), self.encode(list(value.values()))]}
        if isinstance(value, bytes):
            return {"bytes": self._array(np.frombuffer(value, np.uint8))}
        if isinstance(value, np.ndarray):
            if value.dtype.kind in "OT":  # these hold pointers
                return {"objects": self.encode(value.tolist())}
            return {"array": self._array(value)}
        if isinstance(value, pd.DataFrame):
            columns = {name: column.to_numpy() for name, column in value.items()}
            return {"frame": self.encode([value.index.name, value.index.to_numpy(), columns])}
        for tag, (kind, parts, _) in _LABELS.items():
            if isinstance(value, kind):
                return {tag: self.encode(parts(value))}
        if isinstance(value, BaseEstimator) and not is_storable(type(value)):
            return {"skops": self.encode(estimator_to_bytes(value))}
        return self._object(value)

    def _array(self, array: np.ndarray) -> list[Any]:
        data, offset = array.tobytes(), self._size
        self.blocks += [data, bytes(-len(data) % _ALIGNMENT)]
        self._size += len(data) + len(self.blocks[-1])
        return [array.dtype.str, list(array.shape), offset]

    def _object(self, value: Any) -> Any:
        if id(value) in self._seen:
            return {"again": self._seen[id(value)][0]}
        if not is_storable(type(value)):
            raise TypeError(f"Cannot save a {type(value).__name__} without pickle.")
        if hasattr(value, "to_stored"):
            state = value.to_stored()
        elif not isinstance(value, BaseEstimator):
            state = {field.name: getattr(value, field.name) for field in fields(value)}
        else:
            state = _without_code(value.get_params(deep=False))
            state |= {name: None for name in _OF_THIS_PROCESS if name in state}
            state |= {name: item for name, item in vars(value).items() if _is_fitted_name(name)}
        node = {"object": [type(value).__name__, list(state), self.encode(list(state.values()))]}
        self._seen[id(value)] = len(self._seen), value
        return node


def _without_code(setting: Any) -> Any:
    """Parameters that are code, such as objectives, are stored as a note that they were."""
    if isinstance(setting, list | tuple):
        return (list if isinstance(setting, list) else tuple)(map(_without_code, setting))
    if isinstance(setting, dict):
        return {key: _without_code(item) for key, item in setting.items()}
    if isinstance(setting, bool | int | float | str | np.generic | np.ndarray | None):
        return setting
    if is_storable(type(setting)):
        return setting
    if isinstance(setting, BaseEstimator):
        with suppress(TypeError):
            estimator_to_bytes(setting)
            return setting
    name = getattr(setting, "name", None) or getattr(setting, "__name__", type(setting).__name__)
    return f"{NOT_SAVED}{name}>"


class Reader:
    """Arrays are views of the block, so decoding takes no more memory than the file's size."""

    def __init__(self, block: bytearray, former: Mapping[str, Callable[..., Any]]) -> None:
        self._block, self._end, self._former = block, 0, former
        self._objects: list[Any] = []
        self._n_repeats = 0

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        ((tag, content),) = node.items()
        match tag:
            case "tuple":
                return tuple(self.decode(content))
            case "dict":
                return dict(zip(*self.decode(content), strict=True))
            case "bytes":
                return self._array(*content).tobytes()
            case "array":
                return self._array(*content)
            case "objects":
                return np.fromiter(self.decode(content), object)
            case "frame":
                name, index, columns = self.decode(content)
                if any(np.shape(column) != (len(index),) for column in columns.values()):
                    raise ValueError("a table's columns differ in length")
                return pd.DataFrame(columns, index=pd.Index(index, name=name))
            case "skops":
                return estimator_from_bytes(self.decode(content))
            case "again":
                self._n_repeats += 1
                return self._objects[content]
            case "object":
                return self._object(*content)
        if tag in _LABELS:
            return _LABELS[tag][2](*self._without_repeats(content))
        raise ValueError(f"unknown tag {tag!r}")

    def _without_repeats(self, node: Any) -> Any:
        """For values that get hashed or printed, which would unfold every repeat."""
        before, value = self._n_repeats, self.decode(node)
        if self._n_repeats > before:
            raise ValueError("a plain value refers to an object")
        return value

    def _array(self, dtype: str, shape: list[int], offset: int) -> np.ndarray:
        kind = np.dtype(dtype)
        # Arrays follow one another: a file cannot have the same bytes copied many times over.
        if kind.kind not in "biufUSMm" or offset < self._end or min(shape, default=0) < 0:
            raise ValueError("an array is malformed")
        if offset % _ALIGNMENT or not kind.isnative or any(type(n) is not int for n in shape):
            raise ValueError("an array is malformed")
        if prod(max(length, 1) for length in shape) > len(self._block) + 2**16:
            raise ValueError("an array is larger than the file")
        array = np.frombuffer(self._block, kind, prod(shape), offset).reshape(shape)
        self._end = offset + array.nbytes
        return array

    def _object(self, name: str, keys: list[str], values: list[Any]) -> Any:
        decode = self._without_repeats if name.endswith("Genes") else self.decode
        state = dict(zip(keys, decode(values), strict=True))
        fitted = {key: state.pop(key) for key in keys if _is_fitted_name(key)}
        kind = self._former.get(name) or stored_class(name)
        built = getattr(kind, "from_stored", kind)(**state)
        vars(built).update(fitted)
        self._objects.append(built)
        return built
