"""Conditions such as "parity_gap <= 0.03 and n_parameters < 2e4". They are parsed, never run."""

import operator
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

_COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_NUMBER = r"[-+]?(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_CONDITION = re.compile(rf"\s*([^<>=]*[^<>=\s])\s*({'|'.join(_COMPARISONS)})\s*({_NUMBER})\s*")


@dataclass(frozen=True)
class Condition:
    name: str
    comparison: str
    bound: float

    def holds(self, values: Any) -> Any:
        return _COMPARISONS[self.comparison](values, self.bound)

    def violation(self, values: np.ndarray) -> np.ndarray:
        """0 where it holds, else the distance from the bound as a share of it."""
        distance = np.abs(values - self.bound) / (abs(self.bound) or 1)
        return np.where(self.holds(values), 0, distance + 1e-12)

    @property
    def sign(self) -> int:
        """1 for an upper bound, -1 for a lower one, and 0 for equality."""
        return {"<": 1, ">": -1, "=": 0}[self.comparison[0]]

    def tightened(self, margin: float) -> Condition:
        return replace(self, bound=self.bound - self.sign * margin)

    def __str__(self) -> str:
        return f"{self.name} {self.comparison} {self.bound:g}"


def parse_conditions(texts: str | Iterable[str] | None) -> list[Condition]:
    conditions = []
    single = isinstance(texts, str) or not isinstance(texts, Iterable | None)
    for text in [texts] if single else texts or ():
        for part in re.split(r"\s+and\s+|\s*&\s*", str(text)):
            if not (match := _CONDITION.fullmatch(part)):
                raise ValueError(
                    f"Cannot read the condition {text!r}. Write a name, one of "
                    f"{' '.join(_COMPARISONS)} and a number, and join several with 'and'."
                )
            conditions.append(Condition(match[1], match[2], float(match[3])))
    return conditions
