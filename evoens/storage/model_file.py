"""One file for a model or a checkpoint: an uncompressed zip of a manifest and a block of arrays."""

import errno
import json
from os import PathLike
from pathlib import Path
from traceback import walk_tb
from typing import Any
from zipfile import ZIP_STORED, ZipFile, ZipInfo

import sklearn

from evoens import __version__
from evoens.files import replacing
from evoens.storage.codec import Reader, Writer
from evoens.storage.upgrades import FORMER_CLASSES

FORMAT_VERSION = 3
_READABLE = (1, 2, 3)
MANIFEST, ARRAYS = "manifest.json", "arrays.bin"
_VERSIONS = f"evoens {__version__} and scikit-learn {sklearn.__version__}"


def save_object(value: Any, path: str | PathLike[str]) -> None:
    writer = Writer()
    manifest = {"format": "evoens", "format_version": FORMAT_VERSION, "written_by": _VERSIONS}
    manifest["root"] = writer.encode(value)
    with replacing(path) as stream, ZipFile(stream, "w") as archive:
        archive.writestr(ZipInfo(MANIFEST), json.dumps(manifest, separators=(",", ":")))
        with archive.open(ZipInfo(ARRAYS), "w", force_zip64=True) as arrays:
            arrays.writelines(writer.blocks)


def load_object(path: str | PathLike[str]) -> Any:
    written_by = _VERSIONS
    with Path(path).open("rb") as stream:
        try:
            archive = ZipFile(stream)
            manifest = json.loads(_read(archive, MANIFEST))
            if (version := manifest["format_version"]) in _READABLE:
                arrays = bytearray(_read(archive, ARRAYS))
                written_by = manifest.get("written_by", written_by)  # both checksums were right
                return Reader(arrays, FORMER_CLASSES if version < 3 else {}).decode(
                    manifest["root"]
                )
        except Exception as error:  # damage can surface as almost any exception
            if _is_this_machines_fault(error):
                raise
            cause = f"{type(error).__name__}: {error}"
            if written_by != _VERSIONS:
                raise ValueError(
                    f"{path} was written by {written_by}, and {_VERSIONS} cannot read it "
                    f"({cause}). Install the versions that wrote it."
                ) from error
            raise ValueError(f"{path} is damaged, or is not an evoens file ({cause}).") from error
    raise ValueError(
        f"{path} has format version {version}, but this evoens reads up to {FORMAT_VERSION}. "
        "Upgrade evoens to open a newer file."
    )


def _is_this_machines_fault(error: Exception) -> bool:
    if any(frame.f_code.co_name == "<module>" for frame, _ in walk_tb(error.__traceback__)):
        return True  # a library failed while it was imported
    if isinstance(error, OSError):
        return error.errno != errno.EINVAL  # which a damaged offset gives
    if isinstance(error, ImportError):
        return not (error.name or "").startswith("sklearn.")  # which the file names
    return isinstance(error, MemoryError | Warning)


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
