"""Lets the trainer call a loss's slope by its address, so a new loss compiles only itself."""

from collections.abc import Callable
from functools import cache
from threading import Lock
from typing import Any

from llvmlite import ir
from numba import cfunc, types
from numba.extending import intrinsic

_LOCK = Lock()


@cache
def _compiled(slope: Callable[..., Any]) -> Any:
    return cfunc(types.float32(*[types.float32] * 3), error_model="numpy")(slope)


def compiled_slope(slope: Callable[..., Any]) -> int:
    """The address, in this process, of slope(output, goal, setting)."""
    with _LOCK:  # the loser of a race would be freed while a kernel calls it
        return int(_compiled(slope).address)


@intrinsic
def call_slope(_: Any, address: Any, output: Any, goal: Any, setting: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType()] * 3)
        return builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), arguments[1:])

    return types.float32(types.int64, *[types.float32] * 3), generate
