"""Numba kernels. They release the GIL, allocate little and never call BLAS.

A batch lies in a (units, rows) array, so every loop vectorises along the rows and a layer can
have any width.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

from numba import njit
from numba.core import caching
from numba.core.event import Listener, install_listener

# Every fast-math flag but "no NaNs" and "no infinities": a diverged network must stay visible.
FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
_OPTIONS: dict[str, Any] = dict(nogil=True, fastmath=FAST_MATH, error_model="numpy")
# A call left between kernels binds to differently optimised copies when freshly compiled and when
# loaded from the cache, and the first run after an install would round unlike all later ones.
_OPTIONS["forceinline"] = True
_SOURCES = sorted(Path(__file__).parent.rglob("[!.]*.py"))
_SOURCES_DIGEST = sha256(b"".join(map(Path.read_bytes, _SOURCES))).hexdigest()[:12]


class _ReadOnlyLocator(caching.InTreeCacheLocator):
    """Numba refuses to define a kernel if no folder is writable. This one need not be."""

    def ensure_cache_path(self) -> None:
        pass


class _CacheFiles(caching.CompileResultCacheImpl):
    _locator_classes = [*caching.CacheImpl._locator_classes, _ReadOnlyLocator]  # noqa: RUF012

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        """Numba watches only a kernel's own file, but compiles in those that it calls."""
        return super().get_filename_base(f"{fullname}-{_SOURCES_DIGEST}", abiflags)


class _Cache(caching.FunctionCache):
    _impl_class = _CacheFiles

    def _guard_against_spurious_io_errors(self) -> Any:
        return suppress(OSError)  # without its cache a kernel is only slower to start


def _cached_kernel(function: Callable[..., Any], **options: Any) -> Any:
    compiled: Any = njit(**_OPTIONS, **options)(function)
    compiled._cache = _Cache(function)
    return compiled


kernel: Callable[[Any], Any] = _cached_kernel
# For kernels that allocate nothing. Counting references to views costs more than a small layer.
inner_kernel: Callable[[Any], Any] = partial(_cached_kernel, _nrt=False)


class _CompileNotice(Listener):
    shown = False

    def on_start(self, event: Any) -> None:
        if not _CompileNotice.shown and event.data["dispatcher"].__module__.startswith("evoens"):
            _CompileNotice.shown = True
            print("evoens: compiling kernels, once per install (under a minute)", file=sys.stderr)

    def on_end(self, event: Any) -> None:
        pass


def announcing_compilation() -> Any:
    return install_listener("numba:compile", _CompileNotice())
