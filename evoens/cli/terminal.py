"""Printing. Whatever a user's text holds, it reaches the terminal as text."""

import os
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A run goes on when its reader has left."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


# Lines are left for the terminal to wrap: Rich would cut digits off a wide table.
_results = _Console(markup=False, emoji=False, highlight=False, soft_wrap=True, width=10_000)
messages = _Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def visible(text: object) -> str:
    """The text with control characters spelled out, so that the terminal obeys none."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def say(text: str = "", style: str | None = None) -> None:
    """A line of the result, on stdout."""
    _results.print(visible(text), style=style)


def tell(text: str) -> None:
    """Progress, warnings and errors, on stderr."""
    messages.print("\n".join(map(visible, text.split("\n"))))


def cell_text(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return str(value)
    if isinstance(value, float | np.floating):
        digits = ".0f" if 1e3 <= abs(float(value)) < 1e9 else "#.4g"
        return "" if np.isnan(value) else format(value, digits)
    return visible(value)


def interval_text(value: float | None, low: float | None = None, high: float | None = None) -> str:
    if value is None or low is None:
        return "undefined" if value is None else cell_text(value)
    return f"{cell_text(value)} [{cell_text(low)}, {cell_text(high)}]"


def print_table(frame: pd.DataFrame, marks: Mapping[Any, str] | None = None) -> None:
    """`marks` are notes beside rows, by their index."""
    marks = {key: mark for key, mark in (marks or {}).items() if key in frame.index}
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
    table.add_column(visible(frame.index.name or ""))
    for name in frame:
        table.add_column(visible(name), justify="right")
    if marks:
        table.add_column()
    for row in frame.itertuples(name=None):
        mark = [marks[row[0]]] if row[0] in marks else []
        table.add_row(*map(cell_text, row), *mark, style="bold" * len(mark))
    _results.print(table)
