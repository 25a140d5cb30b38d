"""Gives each ensemble of the front its best decision rule, and the most accurate many more."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import logit

from evoens.ensemble.decision import Decision
from evoens.ensemble.out_of_fold import Blend
from evoens.ensemble.shelf import Point, Shelf
from evoens.evolution.pool import Batch
from evoens.evolution.stage import Stage, Step
from evoens.objectives.candidate import ScoredRows
from evoens.stages.decisions.guides import Guides
from evoens.stages.decisions.rules import Rules, Space
from evoens.stages.decisions.search import RuleSearch

_SEARCHING = 7  # the stream of random numbers
_MOST_ROWS = 50_000  # that a search scores its rules on
_FIRST, _LATER, _NEARBY = (0.6, 24), (0.15, 8), (0.07, 2)  # the first steps' size, and the rounds
_FLAT = (0.2, 6)
_LOW_RATES = (
    np.array([0.5, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 15, 16, 18, 20, 22.5, 25, 27.5]) / 100
)
_RATES = np.r_[_LOW_RATES, np.arange(30, 100, 5) / 100, 0.98]
_STRENGTHS = np.linspace(0, 1, 13)


class Deciding(Stage):
    @cached_property
    def space(self) -> Space:
        pool, scorer = self.run.pool, self.run.scorer
        read = dict.fromkeys(c for name in scorer.deciding for c in scorer.readings[name].context)
        guides = Guides.of(pool, list(read))
        pool.guiding = guides.features
        return Space(guides, len(pool.no_bias))

    @cached_property
    def _sample(self) -> tuple[np.ndarray, ScoredRows]:
        rows = self.run.pool.rows
        some = np.sort(np.random.default_rng(0).permutation(len(rows.y_true))[:_MOST_ROWS])
        return some, rows.subset(some)

    def absorb(self, step: Step, batch: Batch) -> None:
        state, scorer, plain = step.state, self.run.scorer, step.shelf
        if not scorer.deciding:
            return
        front = plain.optimal()
        best = (plain.best() if self.run.guard.active else step.plain).blend
        kept = [each for each in state.points if not each.blend.is_alternative]
        step.shelf = shelf = replace(plain, scorer=scorer, points=kept)
        searched, rng = dict(state.rules), state.rng(_SEARCHING)

        def searching(blend: Blend, bounded: bool = False, also: str = "") -> RuleSearch:
            bounds = [each for each in shelf.tightened if bounded and each.name in scorer.deciding]
            return RuleSearch(*self._rules(blend, shelf), bounds, rng, shelf.out_of_time, also)

        def evolved(name: str, search: RuleSearch) -> np.ndarray:
            start = searched.get(
                name, searched.get("free", self.space.plain(rules.candidate.outputs))
            )
            searched[name] = search.run(start, *(_LATER if name in searched else _FIRST))
            return searched[name]

        rules = self._rules(best, shelf)[0]
        genes = evolved("free", searching(best))
        rule = Decision(self.run.pool.no_bias)
        rule = rules.decision(genes) if self._beats(rules, genes, rule) else rule
        shelf.measure_margins(
            rules.under(rules.decision(searched["bound"]) if "bound" in searched else rule)
        )
        step.plain = shelf.add(replace(best, decision=rule))
        if not _assured(shelf, step.plain) and any(
            c.name in scorer.deciding for c in scorer.conditions
        ):
            if "bound" not in searched:  # margins are measured near the bound
                shelf.measure_margins(
                    rules.under(rules.decision(evolved("bound", searching(best, True))))
                )
            genes = evolved("bound", search := searching(best, True))
            genes = self._flat_if_as_good(search, genes)
            rule = rules.decision(genes)
            step.plain = shelf.add(replace(best, decision=rule))

        decided = {point.blend.key[:2] for point in kept if _assured(shelf, point)}
        for blend in (point.blend for point in front):
            if blend is not best and blend.key[:2] not in decided and not shelf.out_of_time():
                search = searching(blend, True)
                own = search.rules.decision(genes) if rule.shift.any() else rule
                if search.conditions and not search.allows(own):
                    own = search.rules.decision(search.run(genes, *_NEARBY))
                shelf.add(replace(blend, decision=own))

        others = [
            n for n in scorer.ensemble_objectives if n in scorer.deciding and n != scorer.judge
        ]
        grouped = [
            name for name in others if scorer.readings[name].context and len(self.space.axes)
        ]
        ends = [evolved(f"least {name}", searching(best, also=name)) for name in grouped]
        n_twins = 1 if plain.scorer.conditions else self.run.pool.most_twins(best)
        for each in self._alternatives(genes, ends, len(others) > len(grouped)):
            if not shelf.out_of_time():
                other = replace(rules.decision(each), alternative=True)
                shelf.add(replace(best, decision=other, n_twins=n_twins))
        step.state = replace(state, undecided=tuple(front), rules=searched)

    def _rules(self, blend: Blend, shelf: Shelf) -> tuple[Rules, Rules]:
        """On all scored rows, and on a sample."""
        candidate, (some, scored) = self.run.pool.candidate(blend, shelf.population), self._sample
        rules = Rules(
            self.space, self.run.scorer, candidate, features := self.space.guides.features
        )
        return rules, replace(
            rules, candidate=candidate.on(some, scored), features=features[:, some]
        )

    def _flat_if_as_good(self, search: RuleSearch, genes: np.ndarray) -> np.ndarray:
        """Rows get different thresholds only where one for all breaks a bound or does worse."""
        rules, level = search.rules, np.arange(len(genes)) < self.space.n_outputs
        if not genes[~level].any():
            return genes
        flat = replace(search, flat=True, _within=[]).run(genes * level, *_FLAT)
        allowed = search.allows(rule := rules.decision(flat))
        return flat if allowed and not self._beats(rules, genes, rule) else genes

    def _beats(self, rules: Rules, genes: np.ndarray, other: Decision) -> bool:
        """Whether the rule does better than the other, by more than the rows' noise."""
        judge = self.run.scorer.measured[self.run.scorer.judge]
        first, second = (
            self.run.pool.resampling.values(judge, rules.under(each))[0]
            for each in (other, rules.decision(genes))
        )
        gains = (first - second) * (1 - 2 * judge.maximize)
        return not gains.mean() <= gains.std() * (1 + 0.2 * len(genes) ** 0.5)

    def _alternatives(
        self, genes: np.ndarray, ends: Sequence[np.ndarray], by_rate: bool
    ) -> Iterator[np.ndarray]:
        """Operating points from one end of each objective's range to the other."""
        n_outputs, level = self.space.n_outputs, np.arange(len(genes)) == 0
        flat = genes * (np.arange(len(genes)) < n_outputs)
        for end in ends:
            yield from (genes + strength * (end - genes) for strength in _STRENGTHS[1:])
        if by_rate and n_outputs == 1:
            for shape in [genes, flat] if genes[1:].any() else [flat]:
                yield from (np.where(level, logit(rate), shape) for rate in _RATES)
        elif by_rate:  # towards treating all classes as equally common, and away from it
            prior = np.pad(self.run.pool.folds.whole.baseline, (0, len(genes) - n_outputs))
            yield from (genes - strength * prior for strength in np.linspace(-1, 1.5, 11))


def _assured(shelf: Shelf, point: Point) -> bool:
    return not shelf.scores([point]).violation[0]
