"""One file for a model or a checkpoint: an uncompressed zip of a manifest and a block of arrays."""

from __future__ import annotations

import json
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import ZIP_STORED, ZipFile, ZipInfo

from evoens.files import replacing
from evoens.storage.codec import Reader, Writer

FORMAT_VERSION = 2
_READABLE = (1, 2)  # version 1 lacks only fields that have defaults
MANIFEST, ARRAYS = "manifest.json", "arrays.bin"


def save_object(value: Any, path: str | PathLike[str]) -> None:
    writer = Writer()
    manifest = {"format": "evoens", "format_version": FORMAT_VERSION, "root": writer.encode(value)}
    with replacing(path) as stream, ZipFile(stream, "w") as archive:
        archive.writestr(ZipInfo(MANIFEST), json.dumps(manifest, separators=(",", ":")))
        with archive.open(ZipInfo(ARRAYS), "w", force_zip64=True) as arrays:
            arrays.writelines(writer.blocks)


def load_object(path: str | PathLike[str]) -> Any:
    with Path(path).open("rb") as stream:
        try:
            archive = ZipFile(stream)
            manifest = json.loads(_read(archive, MANIFEST))
            if (version := manifest["format_version"]) in _READABLE:
                return Reader(bytearray(_read(archive, ARRAYS))).decode(manifest["root"])
        except Exception as error:  # damage can surface as almost any exception
            cause = f"{type(error).__name__}: {error}"
            raise ValueError(f"{path} is damaged, or is not an evoens file ({cause}).") from error
    raise ValueError(
        f"{path} has format version {version}, but this evoens reads up to {FORMAT_VERSION}. "
        "Upgrade evoens to open a newer file."
    )


def _read(archive: ZipFile, name: str) -> bytes:
    entry = archive.getinfo(name)
    if entry.compress_type != ZIP_STORED:  # a compressed entry could unpack to any size
        raise ValueError(f"{name} is compressed")
    if max(entry.compress_size, entry.file_size) > archive.start_dir:
        raise ValueError(f"{name} is larger than the file")
    return archive.read(entry)


def load(path: str | PathLike[str]) -> Any:
    """The estimator in a file written by `save`, or in a run folder. Runs no code from it."""
    path = Path(path)
    model = load_object(path / "model.evoens" if path.is_dir() else path)
    if not hasattr(model, "predict"):
        raise ValueError(f"{path} holds a checkpoint, not a model.")
    return model
