"""What a fitted evolved model offers: predictions, and the other points of its fronts."""

import warnings
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from numbers import Integral
from types import MappingProxyType
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.exceptions import NotFittedError

from evoens.ensemble.decision import Decision
from evoens.ensemble.ensemble import Ensemble, mean_outputs
from evoens.ensemble.rules import WeightedMean, WeightedSum
from evoens.ensemble.spread import Spread
from evoens.estimators.base import Predictor, TableEstimator
from evoens.estimators.fronts import leanest
from evoens.estimators.validation import Table, as_target
from evoens.evolution.state import State
from evoens.inputs.background import shrunk
from evoens.inputs.encoder import Encoder
from evoens.members.family import Model
from evoens.members.individual import Individual
from evoens.names import unknown_name
from evoens.objectives.conditions import parse_conditions
from evoens.objectives.pareto import knee
from evoens.selection.guard import guard_for
from evoens.targets.base import Truth

_FLATTERED = 0.85
_UNSCORED = -1  # the id of an ensemble that the search did not make
_COMPACTED: WeakKeyDictionary[Ensemble, tuple[Ensemble, Encoder, np.ndarray]] = WeakKeyDictionary()


class FittedFronts(TableEstimator):
    combiner: str
    front_: pd.DataFrame
    tradeoffs_: pd.DataFrame
    population_: pd.DataFrame
    explored_: pd.DataFrame
    pick_: int | None
    maximized_: tuple[str, ...]
    constraints_: tuple[str, ...]
    ensemble_objectives_: tuple[str, ...]
    _population: tuple[Individual, ...]
    _outsiders: tuple[Individual, ...] = ()  # on the front of networks, but not in the population
    _ensembles: dict[int, Ensemble]
    _state: State | None  # None in a selected model
    # By point. Models of formats 1 and 2 have none of these.
    _spreads: Mapping[int, Spread] = MappingProxyType({})
    _importances: Mapping[int, np.ndarray] = MappingProxyType({})  # table columns, and their values
    _background: np.ndarray | None = None
    _deciding: tuple[str, ...] = ()  # the columns that depend on decisions

    @property
    def ensemble_(self) -> Ensemble:
        """The ensemble that predicts."""
        self._check_fitted()
        if self.pick_ is None:
            raise NotFittedError(self._no_pick_message())
        return self._ensembles[self.pick_]

    @property
    def features_(self) -> tuple[str, ...]:
        """The columns that the pick reads."""
        read = self._encoder.table_columns(self.ensemble_.columns)
        return tuple(self._encoder.names[index] for index in read)

    def inputs_of(self, id: int | None = None) -> list[str]:
        """What a point, or the pick, reads: columns, their parts, and formulas over them."""
        ensemble = self.ensemble_ if id is None else self._point(id)
        names = self._encoder.input_names
        return list(dict.fromkeys(names[column] for column in ensemble.columns if names))

    def members_of(self, id: int | None = None) -> pd.DataFrame:
        """The members of a point of either front, or of the pick."""
        ensemble = self.ensemble_ if id is None else self._point(id)
        rows = [
            {
                "family": twins[0].genes.family,
                "widths": twins[0].genes.layout,
                "weight": share,
                "n_twins": len(twins),
                "n_parameters": sum(twin.n_parameters for twin in twins),
            }
            for twins, share in zip(ensemble.members, ensemble.shares, strict=True)
        ]
        return pd.DataFrame(rows, index=pd.Index(ensemble.member_ids, name="id"))

    def select(
        self,
        id: int | str | None = None,
        *,
        where: str | list[str] | None = None,
        by: str | None = None,
        threshold: float | None = None,
    ) -> Self:
        """A fitted estimator that holds one point and needs only that point's columns.

        Give an id from `tradeoffs_` or `front_`, "knee", "lean" for the smallest within 1% of the
        best, or nothing for the best: the most accurate, or the best `by` a column. `where`, such
        as "n_parameters <= 2000", first narrows the choice. A point that breaks the constraints is
        given only by its id, and with a warning. With a `threshold` it predicts the second of two
        classes above that probability.
        """
        self._check_fitted()
        if not isinstance(id, Integral):
            id = self._chosen(id, where, by)
        elif where is not None or by is not None:
            raise ValueError("Give an id or a condition, not both.")
        ensemble = self._point(id := int(id))
        if threshold is None:
            return self._holding(id, ensemble)
        if self._target.n_classes != 2 or not 0 < threshold < 1:
            raise ValueError("A threshold is a probability between 0 and 1, for two classes.")
        decision = Decision(np.array([-logit(threshold)], np.float32))
        with warnings.catch_warnings(action="ignore"):
            model = self._holding(id, replace(ensemble, decision=decision))
        stale = [name for name in (*self._deciding, "feasible") if name in model.tradeoffs_]
        stale += ["expected_error"] * ("error" in stale)
        model.tradeoffs_ = model.tradeoffs_.drop(columns="varies_with", errors="ignore").assign(
            **dict.fromkeys(stale, np.nan), threshold=threshold
        )
        return model

    def _chosen(self, name: Any, where: str | list[str] | None, by: str | None) -> int:
        if name not in (None, "best", "knee", "lean"):
            raise ValueError(
                f"select takes an id, 'knee', 'lean' or where='a condition', not {name!r}."
            )
        if self.pick_ is None:
            raise ValueError(self._no_pick_message())
        points = self._points_where(where)
        if by is not None:
            if name not in (None, "best"):
                raise ValueError(f"Give {name!r} or by=, not both.")
            if by not in (numbers := points.select_dtypes("number")):
                raise unknown_name("column", by, numbers.columns)
            return int((points[by] * (-1 if by in self.maximized_ else 1)).idxmin())
        if name == "knee" and len(points) > 1:
            names = list(self.ensemble_objectives_)
            F = points[names] * [-1 if name in self.maximized_ else 1 for name in names]
            F["n_parameters"] = np.log(F["n_parameters"])
            return int(points.index[knee(F.to_numpy(float))])
        ranked = points.sort_values(list(points.filter(["error", "expected_error"])), kind="stable")
        best = self.pick_ if self.pick_ in points.index else int(ranked.index[0])
        if name != "lean":
            return best
        marked = points.index[points.get("lean", points["error"] * 0).eq(True)]
        if best == self.pick_ and len(marked):
            return int(marked[0])
        errors = points.get("expected_error", points["error"]).fillna(0)  # unscored, if reweighted
        return int(points.index[leanest(errors, points["n_parameters"], errors[best])])

    def held_out_predictions(self, X: Any, y: Any) -> np.ndarray:
        """As `member_predictions`, but rows that trained the members do not flatter them.

        The model stores no folds. On such rows each is told by its twins, which err the most.
        """
        (encoded, parts), members = self._encoded_for_members(X), self._population
        n_rows = len(encoded)
        y = self._target.encode(as_target(y, len(encoded), self._classify))
        truth = Truth(y, np.full(n_rows, 1 / n_rows, np.float32), self._target)
        rows = np.arange(n_rows, dtype=np.int32)
        outputs = [np.stack([twin.outputs(encoded, rows) for twin in twins]) for twins in parts]
        losses = [self._target.row_losses(each, truth) for each in outputs]  # each (twins, rows)
        gains = [each.mean() / m.loss for each, m in zip(losses, members, strict=True) if m.loss]
        # Members that memorise do far better on their own rows than the others do.
        if not gains or min(gains) > _FLATTERED * min(max(gains), 1):
            return self._stacked(
                map(
                    np.multiply,
                    [each.mean(axis=0) for each in outputs],
                    self._scales(),
                    strict=True,
                )
            )
        if len({len(each) for each in outputs}) > 1 or len(outputs[0]) == 1:
            raise ValueError("The members were trained on these rows. Prune on other rows.")
        fold = np.sum([each / (each.mean(axis=0) + 1e-12) for each in losses], axis=0).argmax(
            axis=0
        )
        return self._stacked(
            map(
                np.multiply,
                [each[fold, :, rows].T for each in outputs],
                self._scales(),
                strict=True,
            )
        )

    def _n_members(self) -> int:
        return len(self._population)

    def _encoded_for_members(self, X: Any) -> tuple[np.ndarray, tuple[tuple[Model, ...], ...]]:
        self._check_fitted()
        one = np.ones(1, np.float32)
        everyone = Ensemble(
            (), tuple(each.twins for each in self._population), one, WeightedSum(one), one
        )
        everyone, encoder, _ = everyone.compacted(self._encoder)
        return self._encode(X, encoder), everyone.members

    def _member_outputs_of(self, X: Any) -> Iterable[np.ndarray]:
        encoded, members = self._encoded_for_members(X)
        return map(
            np.multiply,
            (mean_outputs(twins, encoded) for twins in members),
            self._scales(),
            strict=True,
        )

    def _scales(self) -> np.ndarray:
        calibrated = guard_for(self.combiner).active
        return np.array([each.scale**calibrated for each in self._population], np.float32)

    def _joining(self, positions: np.ndarray, shares: np.ndarray) -> Self:
        """Calibrated and corrected as the pick is. It has no search scores, which need rows."""
        members = [self._population[index] for index in positions]
        if getattr(self, "monotonic_cst", None) is not None and (shares < 0).any():
            raise ValueError("A negative weight would break the monotonic constraints.")
        ids, twins = tuple(m.id for m in members), tuple(m.twins for m in members)
        scaled = shares.astype(np.float32) * self._scales()[positions]
        rule = (WeightedSum if guard_for(self.combiner).active else WeightedMean)(scaled)
        ensemble = Ensemble(ids, twins, shares, rule, np.zeros(1, np.float32))
        pick = self._ensembles.get(self.pick_)  # type: ignore[arg-type]
        if pick and isinstance(pick.rule, WeightedSum) and self.combiner == "greedy":
            own, of_corrections = np.split(pick.rule.weights, [len(pick.members)])
            # A mean of calibrated members is timid, the more so the more evenly they share.
            scale_of = {each.id: each.scale for each in self._population}
            boldness = own.sum() / (pick.shares @ [scale_of.get(key, 1) for key in pick.member_ids])
            evenness = (1 - shares @ shares) / max(1 - pick.shares @ pick.shares, 1e-9)
            scaled = scaled * boldness ** np.clip(evenness, 0, 1)
            rule = WeightedSum(np.append(scaled, of_corrections).astype(np.float32))
            ensemble = replace(ensemble, rule=rule, bias=pick.bias, corrections=pick.corrections)
        ensemble = replace(ensemble, decision=pick.decision if pick else None)
        return self._holding(_UNSCORED, ensemble)

    def _point(self, id: int) -> Ensemble:
        if id in self._ensembles:
            return self._ensembles[id]
        for member in (*self._population, *self._outsiders):
            if member.id == id:
                one, zero = np.ones(1, np.float32), np.zeros(1, np.float32)
                leaning = np.array(member.genes.leaning, np.float32)
                decision = Decision(leaning) if len(leaning) else None
                return Ensemble(
                    (id,), (member.twins[:1],), one, WeightedSum(one), zero, (), decision
                )
        explored = self.explored_.index if self.explored_.index.name == "id" else []
        if id in {*explored, *self.trace_["id"]}:
            raise ValueError(f"Point {id} is no longer on the front, and was not kept.")
        known = [*self.tradeoffs_.index, *self.front_.index]
        raise ValueError(f"No point has the id {id}. The ids are {', '.join(map(str, known))}.")

    def _points_where(self, where: str | list[str] | None) -> pd.DataFrame:
        points = self.tradeoffs_
        if "feasible" in points and self._state is not None:
            points = points[points["feasible"]]
        for condition in parse_conditions(where):
            if condition.name not in points:
                raise unknown_name("column", condition.name, points.columns)
            values = points[condition.name]
            points = points[condition.holds(values)]
            if points.empty:
                raise ValueError(
                    f"No ensemble meets {where!r}: {condition.name} runs from "
                    f"{values.min():g} to {values.max():g}."
                )
        return points

    def _holding(self, id: int, ensemble: Ensemble) -> Self:
        model = copy(self)
        spread = self._spreads.get(id)
        ensemble, model._encoder, position = ensemble.compacted(
            self._encoder, spread.columns if spread else ()
        )
        model._spreads = {id: spread.moved(position)} if spread else {}
        model._importances = {key: own for key, own in self._importances.items() if key == id}
        model._background = (
            None if self._background is None else shrunk(kept_columns(self._background, position))
        )
        model._ensembles, model.pick_, model._state = {id: ensemble}, id, None
        model._outsiders = ()
        pairs = zip(ensemble.member_ids, ensemble.members, strict=True)
        known = {each.id: each for each in self._population}
        model._population = tuple(
            replace(known.get(key, Individual(key, twins)), twins=twins) for key, twins in pairs
        )
        model.population_ = self.population_.reindex(ensemble.member_ids)
        model.front_ = self.front_[self.front_.index.isin(ensemble.member_ids)]
        source = next(
            (t for t in (self.tradeoffs_, self.front_) if id in t.index), self.population_
        )
        model.tradeoffs_ = source.reindex(index=[id], columns=self.tradeoffs_.columns).assign(
            n_parameters=sum(twin.n_parameters for twin in ensemble.models)
            + model._encoder.n_parameters(ensemble.columns),
            n_members=len(ensemble.members),
            n_twins=len(ensemble.members[0]),
            n_corrections=len(ensemble.corrections),
        )
        if self.constraints_ and not model.tradeoffs_["feasible"].eq(True).all():
            verdict = "does not meet" if id in source.index else "was not checked against"
            message = f"Point {id} {verdict} the constraints ({', '.join(self.constraints_)})."
            warnings.warn(message, stacklevel=3)
        for name in ("history_", "trace_", "explored_"):  # the search is no part of a small model
            setattr(model, name, pd.DataFrame())
        return model

    def _no_pick_message(self) -> str:
        return (
            f"No ensemble meets the constraints ({', '.join(self.constraints_)}) while doing "
            "better than a constant, so none was picked. Relax them or search longer. To use one "
            "that breaks them, select it by its id."
        )

    def _positions(self, table: Table, encoder: Encoder) -> dict[int, int] | None:
        needed = encoder.needed
        if self._state is None and not self._by_name(table) and table.shape[1] == len(needed):
            return {index: place for place, index in enumerate(needed)}  # just its own columns
        return super()._positions(table, encoder)

    def _compact_pick(self) -> tuple[Ensemble, Encoder, np.ndarray]:
        if (pick := self.ensemble_) not in _COMPACTED:
            _COMPACTED[pick] = pick.compacted(self._encoder)
        return _COMPACTED[pick]

    def _predictor(self) -> Predictor:
        ensemble, encoder, _ = self._compact_pick()
        return encoder, partial(ensemble.outputs, target=self._target)

    def _decider(self) -> Predictor:
        ensemble, encoder, _ = self._compact_pick()
        return encoder, partial(ensemble.deciding, target=self._target)

    def _too_old(self, what: str) -> ValueError:
        return ValueError(
            f"This model was saved before evoens 0.3, and holds nothing to give {what} from. "
            "Resume its run, or fit it again."
        )


def kept_columns(X: np.ndarray, position: np.ndarray) -> np.ndarray:
    """The encoded columns that `Encoder.keeping` kept."""
    kept = np.diff(position, prepend=-1) > 0
    return np.ascontiguousarray(X[:, kept]) if len(kept) == X.shape[1] and kept.any() else X[:, :1]
