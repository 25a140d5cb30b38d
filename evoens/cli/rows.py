"""From a table and the settings to the rows that a run trains on and is tested on."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from evoens.cli.settings import Settings
from evoens.cli.terminal import say
from evoens.data.sources import load_table
from evoens.data.tables import Schema, Table, find_column
from evoens.data.tables.grid import ROW_WEIGHTS
from evoens.data.tables.names import listing
from evoens.estimators.fingerprint import digest
from evoens.estimators.validation import as_groups, as_weights

MOST_INFERRED_CLASSES = 20
_LISTED_COLUMNS = 30


@dataclass(frozen=True, eq=False)
class Rows:
    X: pd.DataFrame
    y: pd.Series
    sample_weight: np.ndarray | None
    groups: np.ndarray | None
    context: pd.DataFrame | None

    def __len__(self) -> int:
        return len(self.y)

    def where(self, mask: np.ndarray) -> Rows:
        parts: dict[str, Any] = vars(self)
        return Rows(**{key: None if part is None else part[mask] for key, part in parts.items()})


@dataclass(frozen=True, eq=False)
class Data:
    """A table, with a role for each column that is no feature."""

    table: Table
    roles: dict[str, str]
    rows: Rows
    classify: bool

    @classmethod
    def load(cls, settings: Settings) -> Data:
        table = _read(settings)
        frame = table.frame
        find = partial(find_column, names=table.schema.names, aside=table.schema.aside)
        context = list(dict.fromkeys(map(find, settings.context or ())))
        groups = settings.groups and find(settings.groups)
        saved_weight = next((n for n, why in table.dropped.items() if why == ROW_WEIGHTS), None)
        weight = find(settings.weight) if settings.weight else saved_weight
        named = dict.fromkeys(context, "context") | {groups: "groups", weight: "weights"}
        roles = {name: role for name, role in named.items() if name}
        if table.target in roles:
            raise ValueError(
                f"The target {table.target!r} cannot also be the {named[table.target]}."
            )
        if weight and table.kinds[weight] != "number":
            raise ValueError(f"The weights in {weight!r} must be numbers, and not be ignored.")
        if not (features := [name for name in table.features if name not in roles]):
            unused = [f"{name!r} ({why})" for name, why in (table.dropped | roles).items()]
            reason = f"Not used: {', '.join(unused)}." if unused else "Is the separator right?"
            raise ValueError(f"The table has no column to learn from. {reason}")
        rows = Rows(
            X=frame[features],
            y=table.y,
            sample_weight=as_weights(frame[weight], len(frame)) if weight else None,
            groups=as_groups(frame[groups], len(frame)) if groups else None,
            context=frame[context] if context else None,
        )
        if rows.sample_weight is not None:
            rows = rows.where(rows.sample_weight > 0)
        if table.kinds[str(table.target)] == "date":
            raise ValueError(f"The target {table.target!r} holds dates. Turn them into numbers.")
        if rows.y.nunique() == 1:
            only = rows.y.tolist()[0]
            raise ValueError(f"The target {table.target!r} has only one class or value, {only!r}.")
        classify = settings.task == "classification" if settings.task else holds_classes(rows.y)
        return cls(table, roles, rows, classify)

    def split(self, share: float, seed: int) -> tuple[Rows, Rows]:
        """The training rows and the held-out rows."""
        classes = pd.factorize(self.rows.y)[0] if self.classify else np.zeros(len(self.rows), int)
        held = held_out(classes, self.rows.groups, share, np.random.default_rng(seed))
        return self.rows.where(~held), self.rows.where(held)

    def digests(self) -> dict[str, str]:
        used = [*self.rows.X, self.table.target, *self.roles]
        return {name: digest(self.table.frame[[name]]) for name in map(str, used)}

    def schema(self) -> Schema:
        """How to read a table to predict. It holds no labels but those of the features."""
        columns = tuple(
            column if column.name in self.rows.X else replace(column, categories=())
            for column in self.table.schema.columns
        )
        return replace(self.table.schema, columns=columns)

    def describe(self) -> None:
        table, y = self.table, self.rows.y
        say(f"Read {table.n_rows:,} rows and {len(table.kinds):,} columns.", "bold")
        kinds = {name: f"{table.kinds[name]} features" for name in self.rows.X}
        dropped = {name: f"dropped ({why})" for name, why in table.dropped.items()}
        uses = pd.Series(kinds | dropped | self.roles)
        for use, names in uses.groupby(uses, sort=False):
            say(f"  {use}: {listing(list(names.index), _LISTED_COLUMNS)}")
        for note in table.notes:
            say(f"  {note}")
        if self.classify:
            labels = listing([str(label) for label in np.unique(y)])
            task, other = f"classification of {table.target!r} into {labels}", "regression"
        else:
            task = f"regression of {table.target!r}, from {y.min()} to {y.max()}"
            other = "classification"
        say(f"Task: {task}." + f" (--task {other} overrides.)" * (y.dtype.kind == "i"))


def _read(settings: Settings) -> Table:
    table = load_table(
        settings.data,
        target=settings.target,
        n_samples=settings.n_samples,
        random_state=settings.seed,
        categories=settings.categories or (),
        numbers=settings.numbers or (),
        ignore=settings.ignore or (),
        **settings.read_options(),
    )
    if table.target is None:
        raise ValueError(
            "Name the column to predict with --target, by name or position (-1 is the last). "
            f"The columns are {listing(table.schema.names, _LISTED_COLUMNS)}."
        )
    for note in table.notes:
        if note.startswith("Rows left out") and not settings.skip_unlabelled:
            raise ValueError(
                f"The target {table.target!r} is missing in {note.split()[-1][:-1]} of the rows. "
                "Fill it in, or leave those rows out with --skip-unlabelled."
            )
    return table


def holds_classes(y: pd.Series) -> bool:
    """Text, two values, or a few whole numbers that repeat."""
    n_values = y.nunique()
    few = n_values <= min(MOST_INFERRED_CLASSES, len(y) / 2)
    return y.dtype.kind not in "if" or n_values == 2 or (y.dtype.kind == "i" and few)


def held_out(
    classes: np.ndarray, groups: np.ndarray | None, share: float, rng: np.random.Generator
) -> np.ndarray:
    """A mask of about `share` of the rows. Groups stay whole, and every class stays in training.

    scikit-learn's splitters refuse tiny classes, or can hold a whole class out.
    """
    if groups is None:
        shuffled = pd.Series(rng.permutation(len(classes))).groupby(classes)
        size = shuffled.transform("size")
        held = (shuffled.rank() <= np.minimum(np.round(share * size), size - 2)).to_numpy()
    else:
        order = rng.permutation(np.unique(groups))
        sizes = np.bincount(groups)[order]
        wanted = np.cumsum(sizes) - sizes / 2 < share * len(groups)
        wanted[0] = share > 0
        held = np.isin(groups, order[:-2][wanted[:-2]])  # folds need two groups
        for label in np.unique(classes):
            if held[classes == label].all():
                held &= groups != groups[classes == label][0]
    return held & (held.sum() >= 2)  # one row gives no interval
