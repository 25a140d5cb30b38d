"""Evolves one decision rule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from evoens.ensemble.decision import Decision
from evoens.objectives.conditions import Condition
from evoens.stages.decisions.rules import Rules

_LAST_REACH = 0.05


@dataclass
class RuleSearch:
    """A separable natural evolution strategy (Schaul and others, 2011), with mirrored children.

    It lowers the scorer's judge, and `also` another objective, under a penalty that grows.
    """

    rules: Rules
    sampled: Rules  # the same on fewer rows
    conditions: Sequence[Condition]
    rng: np.random.Generator
    out_of_time: Callable[[], bool]
    also: str = ""
    flat: bool = False  # whether all rows must share one threshold
    _within: list[tuple[float, np.ndarray]] = field(default_factory=list)

    def run(self, start: np.ndarray, reach: float, n_rounds: int) -> np.ndarray:
        """The last mean, which follows the noise of single rows less than the best child would.

        Under bounds it is the best child within them, if there is one.
        """
        cost, scorer = self._cost(start), self.rules.scorer
        # Groups do not move objectives that read none, so slopes would only fit noise.
        shaped = not self.flat and any(scorer.readings[name].context for name in self._names)
        n_genes = len(start) if shaped else self.rules.space.n_outputs
        mean, steps = start, reach * (np.arange(len(start)) < n_genes)
        n_pairs = 2 + min((n_genes + 1) // 2, 7)
        merits = np.maximum(np.log(n_pairs + 1) - np.log(np.arange(2 * n_pairs) + 1), 0)
        merits /= merits.sum()
        cost(start, 1)
        for turn in range(3 * n_rounds):
            if self.out_of_time() or (turn >= n_rounds and (self._within or not self.conditions)):
                break
            draws = np.vstack([half := self.rng.standard_normal((n_pairs, len(mean))), -half])
            costs = [cost(mean + steps * each, (turn + 1) / n_rounds) for each in draws]
            ranked = draws[np.argsort(costs, kind="stable")]
            mean = (mean + steps * (merits @ ranked)).clip(-8, 8)
            cooling = (_LAST_REACH / reach) ** (0.8 / n_rounds) if turn < n_rounds else 1.1
            steps = steps * np.exp(0.2 * merits @ (ranked**2 - 1)) * cooling
        best = (genes for _, genes in sorted(self._within, key=lambda pair: pair[0])[:24])
        return next((g for g in best if self.allows(self.rules.decision(g))), mean)

    def allows(self, decision: Decision) -> bool:
        candidate, measured = self.rules.under(decision), self.rules.scorer.measured
        return all(each.holds(measured[each.name](candidate)) for each in self.conditions)

    @property
    def _names(self) -> list[str]:
        judge = self.rules.scorer.judge
        return [judge, self.also or judge, *(each.name for each in self.conditions)]

    def _excess(self, values: np.ndarray) -> np.ndarray:
        pairs = zip(self.conditions, values[2:], strict=True)
        return np.nan_to_num(
            [c.violation(value) * (abs(c.bound) or 1) for c, value in pairs], nan=1e9
        )

    def _cost(self, start: np.ndarray) -> Callable[[np.ndarray, float], float]:
        names, measured = self._names, self.rules.scorer.measured
        signs = np.array([1 - 2 * measured[name].maximize for name in names[:2]])
        # Each objective counts in units of how much it varies with the rule's level.
        probes = start + np.outer([0, -1.5, 1.5], np.arange(len(start)) == 0)
        seen = np.nan_to_num([self.sampled.values(each, names) for each in probes])
        units = np.maximum(np.ptp(seen, axis=0), 1e-12)
        units[2:] = np.maximum(units[2:], self._excess(seen[0]))
        offset = np.nan_to_num(self.rules.values(start, names)) - seen[0]

        def cost(genes: np.ndarray, progress: float) -> float:
            values = self.sampled.values(genes, names) + offset
            judged, lowered = np.nan_to_num(signs * values[:2], nan=1e30) / units[:2]
            beyond = (self._excess(values) / units[2:]).sum()
            if self.conditions and not beyond:
                self._within.append((judged, genes))
            return float(judged + bool(self.also) * lowered + beyond * 0.3 * 10**progress)

        return cost
