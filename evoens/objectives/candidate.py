"""What an objective is given."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from evoens.inputs.encoder import Encoder
from evoens.limits import MAX_CONTEXT_GROUPS
from evoens.members.family import Model
from evoens.names import unknown_name
from evoens.targets.base import Target, Truth

Aspect = Enum("Aspect", ["DECISIONS", "PROBABILITIES", "VALUES", "COLUMNS", "POPULATION"])


def is_amount(column: pd.Series) -> bool:
    """Whether it holds numbers, and too many different ones to be codes of groups."""
    if column.dtype.kind not in "iuf":
        return False
    return bool(
        column.nunique()
        > max(MAX_CONTEXT_GROUPS, 0 if column.dtype.kind == "f" else len(column) // 200)
    )


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


@dataclass(eq=False)
class ScoredRows:
    """The rows that candidates are scored on, each predicted by a network that did not see it."""

    truth: Truth
    y_true: np.ndarray
    sample_weight: np.ndarray
    context: pd.DataFrame | None
    encoder: Encoder
    lots: np.ndarray | None = None  # a random number per row, shared by rows that belong together

    def subset(self, rows: np.ndarray) -> ScoredRows:
        context = None if self.context is None else self.context.iloc[rows].reset_index(drop=True)
        own = self.truth.subset(rows), self.y_true[rows], self.sample_weight[rows], context
        return ScoredRows(*own, self.encoder)

    def groups(self, column: str | None = None) -> np.ndarray:
        """Codes for one context column, or for all of them together."""
        if self.context is None:
            raise ValueError("It needs groups: pass context= to fit, or --context to the command.")
        if column not in self._groups:
            if column is not None and column not in self.context:
                raise unknown_name("context column", column, map(str, self.context))
            columns = list(self.context) if column is None else [column]
            for name in columns:
                if is_amount(self.context[name]):
                    raise ValueError(
                        f"The context column {name!r} holds {self.context[name].nunique():,} "
                        "different numbers, so it forms no groups. Cut it into bands, or name the "
                        "column of groups, as in parity_gap('sex')."
                    )
            grouped = self.context.groupby(columns, dropna=False, observed=True)
            self._groups[column] = grouped.ngroup().to_numpy()
        return self._groups[column]

    @cached_property
    def _groups(self) -> dict[str | None, np.ndarray]:
        return {}


class Population:
    """The population that a candidate is compared with."""

    def __init__(self, outputs: Sequence[np.ndarray], target: Target) -> None:
        self.outputs, self._target = outputs, target
        self.diversity: dict[str, np.ndarray] = {}  # per measure, each member's value

    @cached_property
    def mean(self) -> np.ndarray:
        each = map(self._target.predictions, self.outputs)
        return sum(each, np.float32(0)) / np.float32(len(self.outputs))  # type: ignore[return-value]

    @cached_property
    def predictions(self) -> np.ndarray:
        """(members, rows, classes or 1)"""
        return np.stack([self._target.predictions(outputs) for outputs in self.outputs])


@dataclass(eq=False)
class Candidate:
    """One network or one whole ensemble, with its out-of-fold predictions.

    Attributes are computed when first read, and arrays are read-only.
    """

    rows: ScoredRows
    outputs: np.ndarray  # (outputs, rows)
    population: Population
    models: Sequence[Model]  # that ship
    position: int | None = None  # in the population; None for an ensemble
    estimate: float | None = None  # of its error, where only some rows have scored it
    shifts: Any = 0.0  # of the outputs, for decisions alone
    asked: set[Aspect] = field(default_factory=set)  # what objectives have read of it

    def on(self, rows: np.ndarray, scored: ScoredRows) -> Candidate:
        """The same on some of its rows, which are `scored`."""
        shifts = self.shifts[:, rows] if np.size(self.shifts) > len(self.outputs) else self.shifts
        population = Population([outputs := self.outputs.take(rows, axis=1)], self.target)
        return Candidate(scored, outputs, population, self.models, shifts=shifts)

    @property
    def target(self) -> Any:
        return self.rows.truth.target

    @cached_property
    def n_parameters(self) -> int:
        own = sum(model.n_parameters for model in self.models)
        return own + self.rows.encoder.n_parameters(self._columns)

    @cached_property
    def _columns(self) -> np.ndarray:
        return np.concatenate([model.columns for model in self.models])

    @property
    def regularization(self) -> float:
        return sum(model.regularization for model in self.models)

    @cached_property
    def predictions(self) -> np.ndarray:
        """(rows, classes) probabilities, or (rows, 1) values in standard scores."""
        return _read_only(self.target.predictions(self.outputs))

    @cached_property
    def y_pred(self) -> np.ndarray:
        """Predicted labels, or values in the target's units."""
        if self.classes is None:
            self.asked.add(Aspect.VALUES)
            return _read_only(self.target.decode(self.predictions))
        return _read_only(self.classes[self.predicted_codes])

    @cached_property
    def predicted_codes(self) -> np.ndarray:
        """Predicted classes as positions in `classes`."""
        self.asked.add(Aspect.DECISIONS)
        return self.target.decisions(self.outputs + self.shifts)

    @cached_property
    def y_proba(self) -> np.ndarray | None:
        """(rows, classes), in the order of `classes`; None for regression."""
        self.asked.add(Aspect.PROBABILITIES)
        if self.classes is None:
            return None
        return _read_only(self.target.predictions(self.outputs.astype(np.float64)))

    @cached_property
    def features(self) -> tuple[str, ...]:
        """The names of the table columns that it reads."""
        self.asked.add(Aspect.COLUMNS)
        encoder = self.rows.encoder
        return tuple(encoder.names[index] for index in encoder.table_columns(self._columns))

    @cached_property
    def context(self) -> pd.DataFrame | None:
        """The extra columns given to `fit`, row by row. Networks never see them."""
        return None if self.rows.context is None else self.rows.context.copy(deep=False)

    @cached_property
    def population_mean(self) -> np.ndarray:
        """The population's mean prediction: like `y_proba`, or like `y_pred` for regression."""
        self.asked.add(Aspect.POPULATION)
        mean = self.population.mean
        return _read_only(self.target.decode(mean) if self.classes is None else mean)

    @property
    def y_true(self) -> np.ndarray:
        return _read_only(self.rows.y_true)

    @property
    def sample_weight(self) -> np.ndarray:
        """Ones, if `fit` was given none."""
        return _read_only(self.rows.sample_weight)

    @property
    def classes(self) -> np.ndarray | None:
        return self.target.classes
