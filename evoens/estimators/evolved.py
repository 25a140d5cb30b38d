"""EvoEnsembleClassifier and EvoEnsembleRegressor."""

import warnings
from collections.abc import Callable, Iterable
from contextlib import closing
from copy import copy
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from math import inf, isfinite
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import Interval, StrOptions

from evoens import limits
from evoens.ensemble.combiners import find_combiner
from evoens.ensemble.decision import Decision
from evoens.ensemble.ensemble import Ensemble, mean_outputs
from evoens.ensemble.out_of_fold import Blend
from evoens.ensemble.spread import Spread
from evoens.estimators import fronts
from evoens.estimators.base import TableClassifier, TableRegressor
from evoens.estimators.explaining import Explained
from evoens.estimators.fingerprint import describe, digest, refuse_changes, refuse_other_errors
from evoens.estimators.monotone import directions_by_column, refuse_what_cannot_obey
from evoens.estimators.rows import Given, TrainingRows
from evoens.evolution import budget
from evoens.evolution.executors import Executor, ThreadExecutor
from evoens.evolution.loop import Evolution
from evoens.evolution.monitor import Monitor
from evoens.evolution.pool import Pool
from evoens.evolution.stage import Run
from evoens.evolution.state import State
from evoens.evolution.tasks import Workbench
from evoens.exits import refusing_exit
from evoens.inputs.encoder import Encoder
from evoens.members import to_families
from evoens.members.family import Shape
from evoens.members.individual import Individual
from evoens.objectives.conditions import parse_conditions
from evoens.objectives.margins import Margin
from evoens.objectives.resolve import metric_request
from evoens.objectives.scorer import Scorer
from evoens.operators.breeder import Breeder
from evoens.operators.steering import Steering
from evoens.selection import to_scheme
from evoens.selection.guard import guard_for
from evoens.stages import STAGES, load_kernels
from evoens.storage.upgrades import former_encoder
from evoens.targets import SQUARED, Loss, choose_loss
from evoens.threads import single_threaded_blas, thread_count

_CELLS = "cells of the input columns"
_AUTO = StrOptions({"auto"})
# Changing one of these would make a resumed run differ from an unbroken one.
_SEARCH_SETTINGS = [
    *("algorithm", "members", "objectives", "constraints", "metric", "combiner"),
    *("population_size", "mutations", "crossovers", "inherit", "keep_rows", "random_state"),
    *("monotonic_cst", "loss", "quantile", "power"),
]


@dataclass(eq=False, repr=False)
class EvoEnsemble(Explained):
    """Evolves RBF and MLP networks, and the front of ensembles that they can form.

    Parameters
    ----------
    algorithm : "nsga2", "moead", "divace", "cnne", "mrncl", "spea2", "random", or a scheme
    members : the kinds of member: "rbf", "mlp", "trees" or scikit-learn estimators
    objectives : two to six names, functions, `Objective`s or scikit-learn scorer names.
        "auto" is the algorithm's own: for most, error, correlation and regularization.
    constraints : conditions such as "parity_gap <= 0.03"
    metric : what "error" measures; "auto" is the loss: log loss, or RMSE for squared error
    loss : for regression: "squared_error", "absolute_error", "poisson", "gamma", "tweedie" with
        its `power`, or "quantile" with its `quantile`. "auto" follows the metric.
    monotonic_cst : by column name, 1 if predictions may never fall as it rises, or -1
    population_size, n_generations : generations count from the first population, which is 0.
        With a time limit, "auto" generations go on until the time is used.
    time_limit : seconds for the whole fit
    cv : folds, a scikit-learn splitter, or None to score on the training rows
    combiner : "greedy", or "mean" for the textbook form; the manual lists the others
    mutations, crossovers : names and functions; "auto" stands for all built-in ones
    inherit : whether children start from their parents' weights
    keep_rows : whether the model may store single training rows and rare labels
    warm_start : go on from the last fit, up to `n_generations` in all
    callback : called with each generation's row of the history; a true answer ends the run
    client : a dask.distributed Client to train on, or its scheduler's address
    n_jobs : threads. The model does not depend on it.
    random_state : a seed

    Attributes
    ----------
    front_ : the Pareto front of networks
    tradeoffs_ : the Pareto front of ensembles; see `select`
    pick_ : the id of the ensemble that predicts; None if none meets the constraints
    margins_ : by constraint, how far inside its bound the points lie, to hold on new rows
    history_ : a row per generation
    population_, trace_, explored_ : the last population, every population, every ensemble scored
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "population_size": [_AUTO, Interval(Integral, 2, None, closed="left")],
        "n_generations": [_AUTO, Interval(Integral, 0, None, closed="left")],
        "time_limit": [None, Interval(Real, 0, None, closed="neither")],
        "cv": ["cv_object"],
        "monotonic_cst": [None, dict, "array-like"],
        "combiner": [str],
        "inherit": ["boolean"],
        "keep_rows": ["boolean"],
        "warm_start": ["boolean"],
        "callback": [None, callable],
        "n_jobs": [None, Integral],
        "random_state": ["random_state"],
    }

    algorithm: Any = "nsga2"
    _: KW_ONLY
    members: Any = ("rbf", "mlp")
    objectives: Any = "auto"
    constraints: Any = None
    metric: Any = "auto"
    monotonic_cst: Any = None
    population_size: int | str = "auto"
    n_generations: int | str = "auto"
    time_limit: float | None = None
    cv: Any = 5
    combiner: str = "greedy"
    mutations: Any = "auto"
    crossovers: Any = "auto"
    inherit: bool = True
    keep_rows: bool = False
    warm_start: bool = False
    callback: Callable[[dict[str, Any]], object] | None = None
    client: Any = None
    n_jobs: int | None = -1
    random_state: Any = 0

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        context: Any = None,
        monitor: Monitor | None = None,
    ) -> Self:
        """Evolve on a DataFrame or an array.

        Rows of one of the `groups` share a fold. `context` holds extra columns that objectives
        read and networks never see. After Ctrl-C, or the loss of the cluster, the exception is
        raised and the estimator holds the best model so far.
        """
        draft = copy(self)  # a fit that fails leaves an earlier one whole
        with single_threaded_blas(), refusing_exit():
            evolution = draft._set_up(
                Given.of(*draft._check_inputs(X, y, sample_weight), groups, context),
                monitor or Monitor(),
            )
            try:
                draft._evolve(evolution)
                self._adopt(draft, evolution)
            except KeyboardInterrupt, ConnectionError:
                evolution.clock.stop()
                if evolution.latest.population:
                    self._adopt(draft, evolution)
                raise
        if evolution.state.generation < 0 and not evolution.monitor.should_stop():
            warnings.warn(
                f"time_limit={self.time_limit} was too short for one generation. The model is "
                f"built from the {len(self._population)} network(s) trained in time.",
                ConvergenceWarning,
                stacklevel=2,
            )
        if self.pick_ is None:
            warnings.warn(self._no_pick_message(), stacklevel=2)
        elif doubts := self._doubts(evolution.latest):
            warnings.warn(doubts, stacklevel=2)
        return self

    def _doubts(self, state: State) -> str:
        """Of constraints that the pick meets on the scored rows, but may well break on new ones."""
        pick, doubts = self.tradeoffs_.loc[self.pick_], []
        for each in parse_conditions(self.constraints_):
            margin = state.margins.get(str(each), Margin())
            if not each.tightened(margin.needed * 0.8).holds(pick[each.name]):
                noise = f"by some {margin.needed:.2g}" if isfinite(margin.needed) else "too much"
                doubts.append(
                    f"The rows are too few to assure '{each}'. The pick has {pick[each.name]:.3g}, "
                    f"but that can vary {noise} on new rows."
                )
        return " ".join(doubts)

    def __sklearn_clone__(self) -> Self:
        """Clones share the client, a live connection, and the callback, which may keep notes."""
        shared = {"client": self.client, "callback": self.callback}
        bare = copy(self).set_params(**dict.fromkeys(shared))
        return super(EvoEnsemble, bare).__sklearn_clone__().set_params(**shared)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))  # the default would go through `__getstate__`
        twin.__dict__.update(vars(self))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        """Another process, such as a job of GridSearchCV, connects by the scheduler's address."""
        state = dict(super().__getstate__())
        if hasattr(self.client, "scheduler"):
            state["client"] = getattr(self.client.scheduler, "address", None)
        return state

    def _set_up(self, given: Given, monitor: Monitor) -> Evolution:
        scheme = to_scheme(self.algorithm)
        families = to_families(self.members, self._classify)
        combiner = find_combiner(self.combiner, self._classify)
        earlier = getattr(self, "_state", None) if self.warm_start else None
        earlier = monitor.resume_from() or earlier
        seed, size = earlier.seed if earlier else self._seed(), self.population_size
        size = budget.population_size(len(families)) if isinstance(size, str) else int(size)
        advice = "Run more generations instead."
        limits.require_at_most(limits.MAX_POPULATION, size, "networks in a population", advice)

        load_kernels()
        clock = budget.Clock(self.time_limit or inf)
        rows = TrainingRows.of(given, self._classify, bool(earlier and earlier.former_folds))
        if earlier:
            refuse_changes(earlier.fingerprint, {_CELLS: rows.digest})
        encoder = earlier and (
            earlier.encoder or former_encoder(rows.table.values, rows.table.names)
        )
        self._note_columns(given.table)
        target = self._fit_target(rows.y, rows.weights, SQUARED if rows.former else self._loss())
        encoder = encoder or self._fit_encoder(rows.table, deriving=True)
        data = self._dataset(rows.table, rows.y, rows.weights, target, encoder)
        if monotone := directions_by_column(self.monotonic_cst, encoder):
            refuse_what_cannot_obey(families, combiner, target)
            data.monotone = monotone
            if data.directions[data.readable()].all():  # the other families would read nothing
                families = {"mlp": families["mlp"]}
        with clock.paused():
            families = {name: family.prepared(target) for name, family in families.items()}
            target.examples(data.X, data.goals, data.weight)  # which compiles its loss
        every = rows.folds(data, self.cv, seed, thread_count(self.n_jobs))
        scored, folds, data = rows.scored(every), every.of_members, every.data
        sizes = len(folds), len(scored.y_true), len(folds[0].columns), data.goals.shape[1]
        limits.require_memory(
            limits.population_bytes(size, *sizes, thread_count(self.n_jobs)),
            f"A population of {size:,} in {len(folds)} folds on this table",
            "Lower population_size or cv, or drop columns.",
        )
        objectives = scheme.objectives if self.objectives == "auto" else self.objectives
        scorer = Scorer(objectives, self.constraints, self.metric, scored)
        shape = Shape(len(folds[0].train), len(folds[0].columns), target.n_classes, data.least_rows)
        steering = Steering.of(scorer, data)
        breeder = Breeder(families, shape, steering, self.mutations, self.crossovers, self.inherit)
        run = Run(
            Pool(scored, every),
            scorer,
            scheme,
            guard_for(self.combiner)(scorer.traded_off),
            breeder,
            combiner,
            thread_count(self.n_jobs),
        )

        fingerprint = {
            name: describe(value) for name, value in vars(self).items() if name in _SEARCH_SETTINGS
        } | {
            _CELLS: rows.digest,
            "target values": digest(data.y, target.classes, getattr(target, "mean", 0.0)),
            "the metric's list of arguments": describe(metric_request(self.metric)[1]),
            "sample weights": digest(data.weight),
            "context columns": digest(rows.context),
            "folds": digest(*(fold.train for fold in folds)),
        }
        if earlier:
            refuse_changes(earlier.fingerprint, fingerprint)
        state = earlier or State(seed, size, fingerprint, former_folds=False)
        state = replace(state, fingerprint=fingerprint, encoder=encoder)
        evolution = Evolution(run, [stage(run) for stage in STAGES], clock, monitor, state)
        if earlier and not earlier.encoder:  # its digest of the columns depended on the processor
            refuse_other_errors(earlier, scorer.score(run.pool.candidates(earlier.population)))
        return evolution

    def _loss(self) -> Loss:
        return SQUARED

    def _evolve(self, evolution: Evolution) -> None:
        last = None if isinstance(self.n_generations, str) else int(self.n_generations)
        if last is None and self.time_limit is None:
            scorer = evolution.run.scorer
            steered = bool(scorer.undecided.conditions) or scorer.column_prices is not None
            last = evolution.run.scheme.n_generations or budget.n_generations(steered)
        evolution.monitor.on_start(last, self.time_limit)

        def callback(state: State) -> object:
            return self.callback and self.callback(dict(state.history[-1]))

        pool, families = evolution.run.pool, evolution.run.breeder.families
        pool.start_executor = lambda folds: self._executor(Workbench(folds, families))
        with closing(pool):
            evolution.evolve(last, callback)

    def _executor(self, workbench: Workbench) -> Executor:
        if self.client is None:
            return ThreadExecutor(workbench, thread_count(self.n_jobs))
        from evoens.evolution.cluster import ClusterExecutor  # Dask is slow to import

        return ClusterExecutor(workbench, self.client)

    def _adopt(self, draft: Self, evolution: Evolution) -> None:
        """Take over the draft's encoder, and turn the run into the fitted attributes."""
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(vars(draft))
        self._encoder = evolution.run.scorer.rows.encoder
        state, scorer = evolution.latest, evolution.run.scorer
        self._state, self.n_generations_ = evolution.state, state.generation
        self.objectives_, self.ensemble_objectives_ = scorer.objectives, scorer.ensemble_objectives
        self.maximized_ = tuple(name for name, each in scorer.measured.items() if each.maximize)
        self.constraints_, self.metric_ = tuple(map(str, scorer.conditions)), scorer.metric
        self.history_ = fronts.history_table(state)
        self.trace_ = fronts.trace_table(state)
        self.population_ = fronts.networks_table(state.trace[-1], state)
        self.front_ = fronts.networks_table(state.front, state).drop(columns="on_front")
        pool, by_id = evolution.run.pool, {member.id: member for member in state.everyone}

        def shipping(ids: Iterable[int]) -> tuple[Individual, ...]:
            members = (by_id[id] for id in ids)
            return tuple(
                replace(m, twins=m.twins[: 1 if m.folds else pool.n_shipping]) for m in members
            )

        self._population = shipping(self.population_.index)
        self._outsiders = shipping(self.front_.index.difference(self.population_.index))
        self.explored_ = fronts.explored_table(state)
        self.tradeoffs_ = fronts.tradeoffs_table(state, scorer, pool)
        found = {point.id: point.blend for point in state.points}
        blends = {id: found[id] for id in self.tradeoffs_.index}
        self._ensembles = {id: pool.shipped(blend) for id, blend in blends.items()}
        self.pick_ = None if scorer.conditions and state.points[0].violation else state.points[0].id
        self.margins_ = {name: margin.kept for name, margin in state.margins.items()}
        self._deciding = scorer.deciding
        blends |= {id: Blend.alone(by_id[id], pool.no_bias) for id in self.front_.index}
        for stage in evolution.stages:
            self.__dict__.update(stage.finish(state, blends))


class EvoEnsembleClassifier(EvoEnsemble, TableClassifier):
    __doc__ = EvoEnsemble.__doc__

    def thresholds(self, X: Any) -> np.ndarray:
        """Per row, the probability above which the second of two classes is predicted."""
        ensemble, encoder, _ = self._compact_pick()
        if self._target.n_classes != 2:
            raise ValueError("Only a model of two classes has thresholds.")
        rule = ensemble.decision or Decision(np.zeros(1, np.float32))
        shifts = (encoder, partial(mean_outputs, (rule,)))
        return self._in_chunks(X, lambda: shifts, lambda each: expit(-each[0].astype(float)))


@dataclass(eq=False, repr=False, kw_only=True)
class EvoEnsembleRegressor(EvoEnsemble, TableRegressor):
    __doc__ = EvoEnsemble.__doc__
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = EvoEnsemble._parameter_constraints | {
        "loss": [str],
        "quantile": [None, Interval(Real, 0, 1, closed="neither")],
        "power": [None, Interval(Real, 1, 2, closed="both")],
    }

    loss: str = "auto"
    quantile: float | None = None
    power: float | None = None

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """(rows, 2): bounds that this share of new targets should lie within."""
        ensemble, encoder, spread = self._with_spread()

        def bounds(encoded: np.ndarray) -> np.ndarray:
            means = self._target.means(ensemble.outputs(encoded, self._target))
            return spread.bounds(means[0], encoded, coverage)

        return self._in_chunks(X, lambda: (encoder, bounds), self._target.in_units)

    def _with_spread(self) -> tuple[Ensemble, Encoder, Spread]:
        pick = self.ensemble_
        if self._background is None:
            raise self._too_old("intervals")
        if (spread := self._spreads.get(self.pick_)) is None:  # type: ignore[arg-type]
            raise ValueError(
                "Intervals come from out-of-fold errors, which this model lacks: it was fitted "
                "with cv=None, or reweighted since, or is on neither front."
            )
        ensemble, encoder, position = pick.compacted(self._encoder, spread.columns)
        return ensemble, encoder, spread.moved(position)

    def _loss(self) -> Loss:
        options = {"quantile": self.quantile, "power": self.power}
        return choose_loss(self.loss, options, *metric_request(self.metric))
