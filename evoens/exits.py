"""Users' code that calls `sys.exit` must not pass for a run that has finished."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_tb


class SignalExit(SystemExit):
    """The command line's own answer to a signal."""


@contextmanager
def refusing_exit() -> Iterator[None]:
    """Turns an exit into an error that says where it came from, unless a signal asked for it."""
    try:
        yield
    except SystemExit as stop:
        calls = list(walk_tb(stop.__traceback__))
        handlers = [getattr(signal.getsignal(n), "__code__", None) for n in signal.valid_signals()]
        if isinstance(stop, SignalExit) or any(frame.f_code in handlers for frame, _ in calls):
            raise
        code, line = next(
            (frame.f_code, line)
            for frame, line in reversed(calls)
            if frame.f_globals.get("__name__") not in sys.stdlib_module_names  # such as argparse
        )
        raise ValueError(
            f"{code.co_qualname} ({code.co_filename}, line {line}) called sys.exit({stop.code!r}). "
            "Code that evoens calls must return, or raise an error."
        ) from stop
