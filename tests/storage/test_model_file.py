"""Model files: whole, damaged, newer, or at odds with themselves."""

import json
import os
import sys
import tracemalloc
from contextlib import suppress
from unittest.mock import Mock
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import config_context
from sklearn.exceptions import NotFittedError

from evoens import load
from evoens.catalogue import BASELINE_MODULES
from evoens.storage import model_file
from evoens.storage.model_file import ARRAYS, FORMAT_VERSION, MANIFEST, load_object, save_object
from tests.support.models import assert_same_run, classifier, people, regressor

X, Y, _ = people(60)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.evoens"
    model = classifier().fit(X, Y)
    model.with_weights(np.ones(len(model.population_))).save(path)
    return path


def write(path, root, block=b"", version=FORMAT_VERSION, compression=ZIP_STORED):
    with ZipFile(path, "w", compression) as archive:
        archive.writestr(MANIFEST, json.dumps({"format_version": version, "root": root}))
        archive.writestr(ARRAYS, block)
    return path


def read(path):
    with ZipFile(path) as archive:
        return json.loads(archive.read(MANIFEST))["root"], archive.read(ARRAYS)


def arrays_in(node):
    if isinstance(node, dict) and "array" in node:
        yield node["array"]
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from arrays_in(child)


def test_a_model_comes_back_whole(tmp_path):
    with config_context(enable_metadata_routing=True):
        model = regressor().set_fit_request(sample_weight=True).fit(X, X["pay"])
    model.save(tmp_path / "model.evoens")
    loaded = load(tmp_path)
    assert_same_run(loaded, model, X)
    assert loaded.get_params() == model.get_params()
    for name in ("front_", "history_", "explored_"):
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(model, name))


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    save_object("old", tmp_path / "m")
    with pytest.raises(NotFittedError):
        classifier().save(tmp_path / "m")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        save_object("new", tmp_path / "m")
    assert load_object(tmp_path / "m") == "old" and len(list(tmp_path.iterdir())) == 1


@given(st.floats(0, 0.9999))
def test_a_truncated_file_is_refused(saved, share):
    content, path = saved.read_bytes(), saved.with_name("cut")
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(ValueError, match="damaged"):
        load(path)


@given(st.integers(-300, 300) | st.integers(0, 10**7))
def test_a_flipped_bit_is_refused_or_harmless(saved, place):
    content, path = bytearray(saved.read_bytes()), saved.with_name("flipped")
    content[place % len(content)] ^= 16
    path.write_bytes(content)
    try:
        model = load(path)
    except ValueError as error:
        assert "damaged" in str(error)
    else:
        np.testing.assert_array_equal(model.predict_proba(X), load(saved).predict_proba(X))


def test_newer_missing_and_other_files(tmp_path):
    with pytest.raises(ValueError, match="Upgrade evoens"):
        load(write(tmp_path / "m", {"new tag": 1}, version=FORMAT_VERSION + 1))
    with pytest.raises(FileNotFoundError):
        load(tmp_path / "absent")
    with pytest.raises(ValueError, match="not a model"):
        load(write(tmp_path / "m", 3))


@pytest.mark.parametrize("error", [MemoryError(), OSError(5, "I/O error"), ImportError("skops")])
def test_a_fault_of_the_machine_is_no_damage(saved, error, monkeypatch):
    monkeypatch.setattr(model_file, "_read", Mock(side_effect=error))
    with pytest.raises(type(error)):
        load(saved)


def test_nor_is_a_library_that_fails_on_import(tmp_path, monkeypatch):
    (tmp_path / "broken_library.py").write_text("raise RuntimeError('cannot start')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(BASELINE_MODULES, "Thing", "broken_library")
    with pytest.raises(RuntimeError, match="cannot start"):
        load(write(tmp_path / "m", {"object": ["Thing", [], []]}))


def test_nor_is_a_class_that_only_another_version_knows(saved, monkeypatch):
    monkeypatch.setattr(model_file, "_VERSIONS", "evoens 0.0")
    monkeypatch.setattr("evoens.storage.codec.stored_class", {}.__getitem__)
    with pytest.raises(ValueError, match=r"written by evoens .* evoens 0.0 cannot read it"):
        load(saved)


@pytest.mark.parametrize("name", ["this", "this.s", "Reader", "eval"])
def test_only_listed_classes_are_built(name, tmp_path):
    with pytest.raises(ValueError, match="damaged"):
        load(write(tmp_path / "m", {"object": [name, [], []]}))
    assert "this" not in sys.modules


def genes(**values):
    return {"object": ["Genes", list(values), list(values.values())]}


@pytest.mark.parametrize(
    "root",
    [
        {"array": ["<f8", [10**11], 0]},
        {"array": ["<U0", [10**11], 0]},
        {"objects": {"array": ["<f8", [10**11, 0], 0]}},
        {"array": ["|O", [1], 0]},
        {"array": ["<f4", [1], 1]},
        [{"bytes": ["|u1", [64], 0]}] * 2,
        {"frame": [None, [1, 2], {"dict": [["a"], [0]]}]},
        [genes(), *(genes(family=[{"again": at}] * 2) for at in range(40))],
    ],
)
def test_a_small_file_cannot_ask_for_much_memory(root, tmp_path):
    path = write(tmp_path / "m", root, bytes(64))
    with pytest.raises(ValueError, match="damaged"):
        load_object(path)


def test_compressed_entries_are_not_unpacked(tmp_path):
    path = write(tmp_path / "m", None, bytes(2 * 10**7), compression=ZIP_DEFLATED)
    tracemalloc.start()
    with pytest.raises(ValueError, match="compressed"):
        load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**6


def test_a_layer_of_the_wrong_shape_is_refused_on_loading(saved):
    root, block = read(saved)
    next(a for a in arrays_in(root) if a[0] == "<f4" and len(a[1]) == 2)[1][0] -= 1
    with pytest.raises(ValueError, match=r"damaged.*shapes"):
        load(write(saved.with_name("odd"), root, block))


@settings(max_examples=150)
@given(st.integers(0, 999), st.sampled_from(["shorter", "reversed", "empty", -(2**31), 2**31 - 1]))
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_inconsistent_arrays_never_crash_a_kernel(saved, which, change):
    root, block = read(saved)
    arrays, block = list(arrays_in(root)), bytearray(block)
    _, shape, offset = arrays[which % len(arrays)]
    if isinstance(change, int):
        block[offset : offset + 4] = np.int32(change).tobytes()
    else:
        shape[:] = {"shorter": [n - 1 for n in shape], "reversed": shape[::-1], "empty": [0]}[
            change
        ]
    with suppress(ValueError, IndexError):
        assert len(load(write(saved.with_name("odd"), root, block)).predict_proba(X)) == len(X)
