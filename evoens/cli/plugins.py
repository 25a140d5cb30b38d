"""Settings of the form FILE.py:NAME, which name an object in a user's file."""

import re
import sys
from collections.abc import Callable
from dataclasses import replace
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from evoens.cli.settings import Settings
from evoens.exits import refusing_exit
from evoens.names import look_up
from evoens.storage.output_folder import file_digest

_FIELDS = [
    *("algorithm", "members", "objectives", "extra_objectives"),
    *("metric", "mutations", "crossovers"),
]


def split_spec(spec: str) -> tuple[str, str] | None:
    """FILE and NAME, which may be empty; None for a built-in name."""
    match = re.fullmatch(r"(.+\.py)(?::(.*))?", spec)
    return (match[1], match[2] or "") if match else None


def with_files(settings: Settings, relocate: Callable[[str], object]) -> Settings:
    """The settings with each plug-in file's path passed through `relocate`."""

    def moved(value: Any) -> Any:
        if isinstance(value, list):
            return [moved(item) for item in value]
        parts = value and split_spec(value)
        return f"{relocate(parts[0])}:{parts[1]}" if parts else value

    return replace(settings, **{name: moved(getattr(settings, name)) for name in _FIELDS})


def plugin_files(settings: Settings) -> list[str]:
    files: list[str] = []
    with_files(settings, files.append)
    return list(dict.fromkeys(files))


def plugin_digest(file: str) -> str:
    if not Path(file).is_file():
        raise FileNotFoundError(f"There is no plug-in file {file}.")
    return file_digest(Path(file))


def resolve(spec: str) -> Any:
    """The object that FILE.py:NAME names. A built-in name stays as it is."""
    if not (parts := split_spec(spec)):
        return spec
    file, name = parts
    if not name:
        raise ValueError(f"Say which object of {file} to use, as in {file}:NAME.")
    module = _imported(file)
    public = {key: value for key, value in vars(module).items() if not key.startswith("__")}
    return look_up(f"name in {Path(file).name}:", name, public)


def _imported(file: str) -> ModuleType:
    name = f"evoens_plugin_{plugin_digest(file)[:16]}"
    if name not in sys.modules:
        spec = spec_from_file_location(name, file)
        assert spec and spec.loader  # true of every .py file
        sys.modules[name] = module = module_from_spec(spec)
        sys.path.append(str(Path(file).parent))  # like a script, it may import its neighbours
        try:
            with refusing_exit():
                spec.loader.exec_module(module)
        except Exception as error:
            del sys.modules[name]
            raise ValueError(f"{file} failed with {type(error).__name__}: {error}") from error
    return sys.modules[name]
