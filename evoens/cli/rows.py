"""From a table and the settings to the rows that a run trains on and is tested on."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import has_fit_parameter

from evoens.cli.settings import Settings
from evoens.cli.terminal import say
from evoens.data.copies import Copies
from evoens.data.identities import identity_note, repeating_identities
from evoens.data.sources import load_table
from evoens.data.splits import ForwardFolds
from evoens.data.tables import Table, find_column
from evoens.data.tables.names import listing
from evoens.estimators.fingerprint import digest
from evoens.estimators.validation import as_groups, as_weights

MOST_INFERRED_CLASSES = 20
_LISTED_COLUMNS, _LISTED_FEATURES = 30, 4


@dataclass(frozen=True, eq=False)
class Rows:
    X: pd.DataFrame
    y: pd.Series
    sample_weight: np.ndarray | None
    groups: np.ndarray | None
    context: pd.DataFrame | None
    times: np.ndarray | None = None
    identity: pd.Series | None = None  # a column that looks like one, and is no `groups`

    def __len__(self) -> int:
        return len(self.y)

    def where(self, mask: np.ndarray) -> Rows:
        parts: dict[str, Any] = vars(self)
        return Rows(**{key: None if part is None else part[mask] for key, part in parts.items()})

    def fit(self, model: Any, **more: Any) -> None:
        if self.times is not None and hasattr(model, "cv"):
            model.cv = ForwardFolds(self.times, model.cv)
        given = {key: part for key, part in vars(self).items() if has_fit_parameter(model, key)}
        model.fit(**given, **more)


@dataclass(frozen=True, eq=False)
class Data:
    """A table, with a role for each column that is no feature."""

    table: Table
    roles: dict[str, str]
    rows: Rows
    classify: bool
    copies: Copies
    former: bool  # whether rows are chosen as in evoens 0.2, for a run that began then

    @classmethod
    def load(cls, settings: Settings, former_columns: list[str] | None = None) -> Data:
        """`former_columns` are those that a run of evoens 0.2 or earlier used."""
        table = _read(settings, former := former_columns is not None)
        frame = table.frame
        find = partial(find_column, names=table.schema.names, aside=table.schema.aside)
        context = list(dict.fromkeys(map(find, settings.context or ())))
        groups = settings.groups and find(settings.groups)
        weight = find(settings.weight) if settings.weight else table.weight
        named = dict.fromkeys(context, "context") | {groups: "groups", weight: "weights"}
        context = list(dict.fromkeys([*context, *map(find, settings.shared or ())]))
        roles = {name: role for name, role in named.items() if name}
        if table.target in roles:
            raise ValueError(
                f"The target {table.target!r} cannot also be the {named[table.target]}."
            )
        if weight and table.kinds[weight] != "number":
            raise ValueError(f"The weights in {weight!r} must be numbers, and not be ignored.")
        usable = [name for name in former_columns or table.features if name in frame]
        if not (features := [name for name in usable if name not in (table.target, *roles)]):
            unused = [f"{name!r} ({why})" for name, why in (table.dropped | roles).items()]
            reason = f"Not used: {', '.join(unused)}." if unused else "Is the separator right?"
            raise ValueError(f"The table has no column to learn from. {reason}")
        rows = Rows(
            X=table.columns(features),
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
        if former:
            return cls(table, roles, rows, classify, Copies.none(len(rows)), former)
        y = rows.y.to_numpy()
        if not classify and y.dtype.kind not in "if":
            raise ValueError(f"Regression needs a numeric target, and {table.target!r} is none.")
        if settings.time:
            rows = replace(rows, times=_times(frame[find(settings.time)], rows.groups))
        for name in [] if groups else repeating_identities(rows.X, features, y, classify)[:1]:
            rows = replace(rows, identity=rows.X[name])
        return cls(table, roles, rows, classify, Copies.find(rows.X, y, classify), former)

    def split(self, share: float, seed: int) -> tuple[Rows, Rows]:
        """The training rows and the held-out rows."""
        rows, rng = self.rows, np.random.default_rng(seed)
        leaders, place = np.unique(self.copies.leader, return_inverse=True)
        classes = (pd.factorize(rows.y)[0] if self.classify else 0 * place)[leaders]
        if rows.times is not None:
            held = _leading(-rows.times[leaders], np.unique(-rows.times[leaders]), share)
        elif rows.identity is not None:  # half by identity, so that new and known ones are scored
            whole = pd.factorize(rows.identity, use_na_sentinel=False)[0][leaders]
            held = held_out(classes, whole, share / 2, rng).copy()
            held[~held] = held_out(classes[~held], None, share / (2 - share), rng)
        else:
            held = held_out(
                classes, None if rows.groups is None else rows.groups[leaders], share, rng
            )
        held = held & (held.sum() >= 2)  # one row gives no interval
        return rows.where(~held[place]), rows.where(held[place])

    def digests(self) -> dict[str, str]:
        used = [*self.rows.X, self.table.target, *self.roles]
        return {name: digest(self.table.frame[[name]]) for name in map(str, used)}

    def describe(self) -> None:
        table, y = self.table, self.rows.y
        say(f"Read {table.n_rows:,} rows and {len(table.kinds):,} columns.", "bold")
        kinds = {name: f"{table.kinds[name]} features" for name in self.rows.X}
        dropped = {name: f"dropped ({why})" for name, why in table.dropped.items()}
        uses = pd.Series(kinds | dropped | self.roles)
        for use, names in uses.groupby(uses, sort=False):
            most = _LISTED_FEATURES if str(use).endswith("features") else _LISTED_COLUMNS
            say(f"  {use}: {listing(list(names.index), most)}")
        for note in table.notes:
            say(f"  {note}")
        if self.copies.count:
            say(f"  {self.copies.count:,} rows are copies or near copies, kept together.")
        if self.rows.identity is not None:
            say(f"  {identity_note(str(self.rows.identity.name), '--groups')}")
        if self.classify:
            labels = listing([str(label) for label in np.unique(y)])
            task, other = f"classification of {table.target!r} into {labels}", "regression"
        else:
            task = f"regression of {table.target!r}, from {y.min()} to {y.max()}"
            other = "classification"
        say(f"Task: {task}." + f" (--task {other} overrides.)" * (y.dtype.kind == "i"))


def _read(settings: Settings, former: bool) -> Table:
    table = load_table(
        settings.data,
        target=settings.target,
        n_samples=settings.n_samples,
        random_state=settings.seed,
        categories=settings.categories or (),
        numbers=settings.numbers or (),
        ignore=settings.ignore or (),
        weight=None if former else settings.weight,
        task=settings.task,
        **settings.read_options(),
    )
    if table.target is None:
        raise ValueError(
            "Name the column to predict with --target, by name or position (-1 is the last). "
            f"The columns are {listing(table.schema.names, _LISTED_COLUMNS)}."
        )
    if table.n_unlabelled and not settings.skip_unlabelled:
        raise ValueError(
            f"The target {table.target!r} is missing in {table.n_unlabelled} of the rows. "
            "Fill it in, or leave those rows out with --skip-unlabelled."
        )
    return table


def _times(column: pd.Series, groups: np.ndarray | None) -> np.ndarray:
    """Ranks. The rows of a group all take its earliest, and so stay together."""
    if column.dtype.kind not in "fM" or column.isna().any():
        raise ValueError(
            f"--time needs a date or a number in every row of {column.name!r}. "
            "Fill in its gaps, and write dates as 2024-01-31."
        )
    ranks = column.rank(method="dense")
    return (ranks if groups is None else ranks.groupby(groups).transform("min")).to_numpy()


def holds_classes(y: pd.Series) -> bool:
    """Text, two values, or a few whole numbers that repeat."""
    n_values = y.nunique()
    few = n_values <= min(MOST_INFERRED_CLASSES, len(y) / 2)
    return y.dtype.kind not in "if" or n_values == 2 or (y.dtype.kind == "i" and few)


def _leading(groups: np.ndarray, order: np.ndarray, share: float) -> np.ndarray:
    """A mask of the first groups in `order`, up to about `share` of the rows."""
    sizes = pd.Series(groups).value_counts()[order].to_numpy()
    wanted = np.cumsum(sizes) - sizes / 2 < share * len(groups)
    wanted[0] = share > 0
    return np.isin(groups, order[:-2][wanted[:-2]])  # folds need two groups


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
        held = _leading(groups, rng.permutation(np.unique(groups)), share)
        for label in np.unique(classes):
            if held[classes == label].all():
                held &= groups != groups[classes == label][0]
    return held
