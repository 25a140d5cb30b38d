"""Breeds candidate inputs against a fold's residuals, and proposes the best few."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evoens.inputs.formulas import leaves
from evoens.stages.construction.screen import CROSS, JOINT, Screen, Spec

N_SLOTS = 6
_SIGNS = ("-", "/", "*", "+", "-", "/")
_MOST_LEAVES, _MOST_CROSSED = 4, 4
_ROWS_TO_RACE, _ROUNDS, _PARENTS, _FINALISTS = 3000, 3, 8, 24
_LEAST_JOINED, _MOST_JOINED = 3, 24
_LEAST_NATS, _LEAST_SHARE = 7.0, 1.5e-3  # of the loss


@dataclass(frozen=True)
class Material:
    """The encoded columns that inputs are built from, with the odds of each being drawn."""

    numbers: np.ndarray
    number_odds: np.ndarray
    codes: np.ndarray
    code_odds: np.ndarray
    looked_up: frozenset[int]  # codes that members have a look-up for, or need none for
    n_bits: dict[int, float]  # that each code takes in a key
    may_join: bool  # whether the run can afford a score over many crosses


def propose(
    screen: Screen,
    material: Material,
    effort: int,
    known: Sequence[Spec],
    rng: np.random.Generator,
    check: Callable[[], None],
) -> list[tuple[Spec, float]]:
    """Up to N_SLOTS, each with the share of the loss that it should save beyond the earlier ones.

    `effort` is the number of formulas to try. A cross needs all rows, so fewer are tried.
    """
    finalists, bred = [], []
    with np.errstate(all="ignore"):
        if len(material.numbers) > 1:
            firsts = _pairs(screen, material, effort * 2 // 3, rng)
            finalists += _bred(
                screen, firsts, _nested, material, effort // 3, _ROWS_TO_RACE, rng, check
            )[:_FINALISTS]
        if len(material.codes):
            firsts = _crosses(material, effort // 16, rng)
            bred = _bred(screen, firsts, _recrossed, material, effort // 12, None, rng, check)
            # Pairs are the best of their kind less often than they add something new.
            finalists += [
                *bred[:_FINALISTS],
                *(each for each in bred[_FINALISTS:] if len(each) < 4),
            ]
        finalists = [each for each in finalists if each not in known]
        chosen: list[tuple[Spec, float]] = []
        least = max(_LEAST_NATS, _LEAST_SHARE * screen.loss)
        while finalists and len(chosen) < N_SLOTS:
            savings = np.array([_merit(screen, each, None) for each in finalists])
            if not savings.max() > least:
                break
            best = finalists[int(savings.argmax())]
            screen.take(best)
            chosen.append((best, float(savings.max() / screen.loss)))
            finalists = [
                f
                for f, own in zip(finalists, savings, strict=True)
                if own > least / 2 and f != best
            ]
    crossed = [share for spec, share in chosen if spec[0] == CROSS and len(spec) > 2]
    # So many show that the signal is spread over more crosses than there are slots.
    if material.may_join and len(crossed) >= _LEAST_JOINED:
        chosen = [(_joint(bred), sum(crossed)), *chosen[: N_SLOTS - 1]]
    return chosen


def _joint(ranked: Sequence[Spec]) -> Spec:
    """The best pairs and the best longer crosses, with each of their columns alone."""
    pairs, longer = ([s[1:] for s in ranked if (len(s) > 3) == own] for own in (False, True))
    crosses = [*pairs[:_MOST_JOINED], *longer[:_MOST_JOINED]]
    return JOINT, *sorted({*crosses, *((column,) for each in crosses for column in each)})


def _merit(screen: Screen, spec: Spec, n_rows: int | None) -> float:
    """Longer ones must save more: there are more of them to be lucky."""
    size = len(spec) - 1 if spec[0] == CROSS else len(leaves(spec))
    return screen.saving(spec, n_rows) - 1.5 * max(size - 2, 0)


def _bred(
    screen: Screen,
    firsts: Iterator[Spec],
    mutate: Callable[[Spec, Spec, Material, np.random.Generator], Spec | None],
    material: Material,
    n_children: int,
    n_rows: int | None,
    rng: np.random.Generator,
    check: Callable[[], None],
) -> list[Spec]:
    merits = {spec: _merit(screen, spec, n_rows) for spec in dict.fromkeys(firsts)}
    for _ in range(_ROUNDS if merits else 0):
        check()
        parents = sorted(merits, key=merits.__getitem__, reverse=True)[:_PARENTS]
        if merits[parents[0]] < 1:  # nothing to build on
            break
        for first, second in rng.integers(len(parents), size=(n_children // _ROUNDS, 2)).tolist():
            child = mutate(parents[first], parents[second], material, rng)
            if child and child not in merits:
                merits[child] = _merit(screen, child, n_rows)
    return sorted(merits, key=merits.__getitem__, reverse=True)


def _pairs(
    screen: Screen, material: Material, count: int, rng: np.random.Generator
) -> Iterator[Spec]:
    """Mostly of columns that move together, whose small differences a network is slow to learn."""
    numbers, odds = material.numbers, material.number_odds
    ranks = screen.values[: len(numbers), :512].argsort(axis=1).argsort(axis=1)
    alike = np.atleast_2d(np.corrcoef(ranks)) ** 2
    first, second = np.triu_indices(len(numbers), 1)
    weights = odds[first] * odds[second] / (1.03 - alike[first, second])
    waits = rng.exponential(size=(len(weights), 4)) / weights[:, None] / [1, 1, 0.5, 0.3]
    for pair, sign in zip(*np.divmod(np.argsort(waits, axis=None)[:count], 4), strict=True):
        yield _SIGNS[sign], int(numbers[first[pair]]), int(numbers[second[pair]])


def _drawn(columns: np.ndarray, odds: np.ndarray, rng: np.random.Generator) -> int:
    return int(columns[(rng.exponential(size=len(odds)) / odds).argmin()])


def _nested(spec: Spec, mate: Spec, material: Material, rng: np.random.Generator) -> Spec | None:
    """Join it to a column or to another formula, or change one side."""
    sign, move = _SIGNS[int(rng.random() * len(_SIGNS))], rng.random()
    other = mate if move < 0.15 else _drawn(material.numbers, material.number_odds, rng)
    if move < 0.55:
        child: Spec = sign, spec, other
    else:
        side = 1 + (move < 0.77)
        part = (sign, spec[side], other) if rng.random() < 0.4 else other
        child = (spec[0], part, spec[2]) if side == 1 else (spec[0], spec[1], part)
    return child if len({*leaves(child)}) == len(leaves(child)) <= _MOST_LEAVES else None


def _crosses(material: Material, count: int, rng: np.random.Generator) -> Iterator[Spec]:
    codes, odds = material.codes.tolist(), material.code_odds
    alone = [
        code for _, code in sorted(zip(-odds, codes, strict=True)) if code not in material.looked_up
    ]
    yield from ((CROSS, code) for code in alone[:count])
    first, second = np.triu_indices(len(codes), 1)
    for pair in np.argsort(rng.exponential(size=len(first)) / (odds[first] * odds[second]))[:count]:
        if spec := _cross({codes[first[pair]], codes[second[pair]]}, material):
            yield spec


def _recrossed(spec: Spec, mate: Spec, material: Material, rng: np.random.Generator) -> Spec | None:
    """Add a column, or put one in another's place."""
    own, move = set(spec[1:]), rng.random()
    if move < 0.3 and len(own) > 1:
        own.remove(spec[1 + int(rng.random() * len(own))])
    return _cross(
        own | {mate[-1] if move > 0.8 else _drawn(material.codes, material.code_odds, rng)},
        material,
    )


def _cross(columns: set[int], material: Material) -> Spec | None:
    fits = len(columns) <= _MOST_CROSSED and sum(material.n_bits[each] for each in columns) < 62
    return (
        (CROSS, *sorted(columns))
        if fits and not (len(columns) == 1 and columns <= material.looked_up)
        else None
    )
