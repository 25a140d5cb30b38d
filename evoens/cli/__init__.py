"""The command line. Commands import what they need when called, so that --help is quick."""

import io
import os
import sys
import warnings
from collections.abc import Sequence

from evoens.cli.app import app


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command and exit. A mistake of the user's gives one message and status 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may be beyond the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _tell(f"Warning: {message}")
            app(arguments, prog_name="evoens")
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        if os.environ.get("EVOENS_TRACEBACK"):
            raise
        _tell(f"Error: {str(error) or type(error).__name__}")
        for note in getattr(error, "__notes__", ()):
            _tell(note)
        raise SystemExit(1) from None


def _tell(message: str) -> None:
    from evoens.cli.terminal import tell

    tell(message)
