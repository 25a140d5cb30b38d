"""Numba kernels. They release the GIL, allocate little and never call BLAS.

A batch lies in a (units, rows) array, so every loop vectorises along the rows and a layer can
have any width. Numba's cache watches only a function's own file: after editing one kernel,
delete this folder's __pycache__.
"""

from collections.abc import Callable
from typing import Any

from numba import njit

# Every fast-math flag but "no NaNs" and "no infinities": a diverged network must stay visible.
FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
_OPTIONS: dict[str, Any] = dict(nogil=True, cache=True, fastmath=FAST_MATH, error_model="numpy")
# A call left between kernels binds to differently optimised copies when freshly compiled and when
# loaded from the cache, and the first run after an install would round unlike all later ones.
_OPTIONS["forceinline"] = True
kernel: Callable[[Any], Any] = njit(**_OPTIONS)
# For kernels that allocate nothing. Counting references to views costs more than a small layer.
_INNER_OPTIONS: dict[str, Any] = {**_OPTIONS, "_nrt": False}
inner_kernel: Callable[[Any], Any] = njit(**_INNER_OPTIONS)
