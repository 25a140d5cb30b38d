"""EvoEnsembleClassifier and EvoEnsembleRegressor."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from contextlib import closing
from copy import copy
from dataclasses import replace
from math import inf
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import Interval, StrOptions

from evoens import limits
from evoens.data.copies import Copies
from evoens.data.frames import TypedTable
from evoens.data.identities import IdentityWarning, identity_note, repeating_identities
from evoens.data.splits import make_splits
from evoens.ensemble.combiners import find_combiner
from evoens.ensemble.front import Front
from evoens.estimators import fronts
from evoens.estimators.base import TableClassifier, TableRegressor
from evoens.estimators.fingerprint import describe, digest, refuse_changes
from evoens.estimators.fitted import FittedFronts
from evoens.estimators.validation import as_context, as_groups, column_names
from evoens.evolution import budget
from evoens.evolution.executors import Executor, ThreadExecutor
from evoens.evolution.loop import Evolution
from evoens.evolution.monitor import Monitor
from evoens.evolution.problem import context_groups, make_folds, scored_rows
from evoens.evolution.state import State
from evoens.evolution.tasks import Workbench
from evoens.exits import refusing_exit
from evoens.networks.family import Shape
from evoens.networks.members import families_on_codes, to_families
from evoens.networks.runtime import load_kernels, single_threaded_blas, thread_count
from evoens.objectives.scorer import Scorer
from evoens.operators.breeder import Breeder
from evoens.operators.steering import Steering
from evoens.selection import to_scheme
from evoens.storage.upgrades import former_encoder

_CELLS = "cells of the input columns"
_AUTO = StrOptions({"auto"})
# Changing one of these would make a resumed run differ from an unbroken one.
_SEARCH_SETTINGS = [
    *("algorithm", "members", "objectives", "constraints", "metric", "combiner"),
    *("population_size", "mutations", "crossovers", "inherit", "keep_rows", "random_state"),
]


class EvoEnsemble(FittedFronts):
    """Evolves RBF and MLP networks, and the front of ensembles that they can form.

    Parameters
    ----------
    algorithm : "nsga2", "moead", "divace", "cnne", "mrncl", "spea2", "random", or a scheme
    members : the kinds of member: "rbf", "mlp", "trees" or scikit-learn estimators
    objectives : two to six names, functions, `Objective`s or scikit-learn scorer names.
        "auto" is the algorithm's own: for most, error, correlation and regularization.
    constraints : conditions such as "parity_gap <= 0.03"
    metric : what "error" measures; "auto" is log loss, or RMSE for regression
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
    history_ : a row per generation
    population_, trace_, explored_ : the last population, every population, every ensemble scored
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "population_size": [_AUTO, Interval(Integral, 2, None, closed="left")],
        "n_generations": [_AUTO, Interval(Integral, 0, None, closed="left")],
        "time_limit": [None, Interval(Real, 0, None, closed="neither")],
        "cv": ["cv_object"],
        "combiner": [str],
        "inherit": ["boolean"],
        "keep_rows": ["boolean"],
        "warm_start": ["boolean"],
        "callback": [None, callable],
        "n_jobs": [None, Integral],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        algorithm: Any = "nsga2",
        *,
        members: Any = ("rbf", "mlp"),
        objectives: Any = "auto",
        constraints: Any = None,
        metric: Any = "auto",
        population_size: int | str = "auto",
        n_generations: int | str = "auto",
        time_limit: float | None = None,
        cv: Any = 5,
        combiner: str = "greedy",
        mutations: Any = "auto",
        crossovers: Any = "auto",
        inherit: bool = True,
        keep_rows: bool = False,
        warm_start: bool = False,
        callback: Callable[[dict[str, Any]], object] | None = None,
        client: Any = None,
        n_jobs: int | None = -1,
        random_state: Any = 0,
    ) -> None:
        self.algorithm = algorithm
        self.members = members
        self.objectives = objectives
        self.constraints = constraints
        self.metric = metric
        self.population_size = population_size
        self.n_generations = n_generations
        self.time_limit = time_limit
        self.cv = cv
        self.combiner = combiner
        self.mutations = mutations
        self.crossovers = crossovers
        self.inherit = inherit
        self.keep_rows = keep_rows
        self.warm_start = warm_start
        self.callback = callback
        self.client = client
        self.n_jobs = n_jobs
        self.random_state = random_state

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
            evolution = draft._set_up(X, y, sample_weight, groups, context, monitor or Monitor())
            try:
                draft._evolve(evolution)
                self._adopt(draft, evolution, evolution.finish())
            except (KeyboardInterrupt, ConnectionError):
                evolution.clock.stop()
                if evolution.latest.population:
                    self._adopt(draft, evolution, evolution.finish())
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
        return self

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

    def _set_up(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, context: Any, monitor: Monitor
    ) -> Evolution:
        table, y, weights = self._check_inputs(X, y, sample_weight)
        groups, context = as_groups(groups, len(y)), as_context(context, len(y))
        scheme, families = to_scheme(self.algorithm), to_families(self.members, self._classify)
        combiner = find_combiner(self.combiner, self._classify)
        earlier = getattr(self, "_state", None) if self.warm_start else None
        earlier = monitor.resume_from() or earlier
        seed = earlier.seed if earlier else self._seed()
        given = self.population_size
        size = budget.population_size(len(families)) if isinstance(given, str) else int(given)
        advice = "Run more generations instead."
        limits.require_at_most(limits.MAX_POPULATION, size, "networks in a population", advice)
        load_kernels()
        clock = budget.Clock(self.time_limit or inf)
        former = earlier is not None and earlier.former_folds
        names, kept = column_names(table), weights > 0
        context = None if context is None else context[kept]
        if former:
            typed = TypedTable(table if kept.all() else table[kept], names)
            copies = Copies.none(len(typed.values))
        else:
            typed = TypedTable.of(table if kept.all() else table[kept], names)
            copies = Copies.find(typed.values, y[kept], self._classify)
        if groups is None and isinstance(typed.values, pd.DataFrame):
            for name in repeating_identities(typed.values, names, y[kept], self._classify)[:1]:
                warnings.warn(identity_note(name, "groups="), IdentityWarning, stacklevel=3)
        cells = digest(pd.DataFrame(typed.values, copy=False), names)
        merged, weights = copies.merged(weights[kept], y[kept], context), weights.copy()
        weights[kept], own = merged, merged > 0
        typed, kept = typed.rows(own), weights > 0
        context = None if context is None else context[own]
        target = self._fit_target(y[kept], weights[kept])
        if earlier and earlier.encoder:
            refuse_changes(earlier.fingerprint, {_CELLS: cells})
        encoder = earlier and (earlier.encoder or former_encoder(typed.values, names))
        encoder = encoder or self._fit_encoder(typed)
        self._note_columns(table)
        data = self._dataset(typed.values, y[kept], weights[kept], target, encoder)
        families = families_on_codes(families, target.classes)
        data.context_group = context_groups(context)
        leader = np.cumsum(own)[copies.leader[own]] - 1
        splits = make_splits(self.cv, table, y, groups, kept, self._classify, seed, leader)
        refit = not (former or self.cv is None or isinstance(self.cv, Integral))
        folds = make_folds(data, splits, refit)
        rows = scored_rows(folds, self._target, y[kept], weights[kept], context, names)
        sizes = len(folds), len(rows.y_true), data.X.shape[1], data.targets.shape[1]
        limits.require_memory(
            limits.population_bytes(size, *sizes, thread_count(self.n_jobs)),
            f"A population of {size:,} in {len(folds)} folds on this table",
            "Lower population_size or cv, or drop columns.",
        )
        objectives = scheme.objectives if self.objectives == "auto" else self.objectives
        scorer = Scorer(objectives, self.constraints, self.metric, rows)
        shape = Shape(len(folds[0].train), data.X.shape[1], data.n_classes, data.least_rows)
        steering = Steering.of(scorer.levers, data)
        breeder = Breeder(families, shape, steering, self.mutations, self.crossovers, self.inherit)
        fingerprint = {name: describe(getattr(self, name)) for name in _SEARCH_SETTINGS} | {
            _CELLS: cells,
            "target values": digest(data.y, self._target.classes, self._target.mean),
            "sample weights": digest(data.weight),
            "context columns": digest(context),
            "folds": digest(*(fold.train for fold in folds)),
        }
        if earlier:
            refuse_changes(earlier.fingerprint, fingerprint)
        state = earlier or State(seed, size, fingerprint, former_folds=False)
        state = replace(state, fingerprint=fingerprint, encoder=encoder)
        corrects = scheme.corrects and "correlation" in scorer.objectives
        corrects &= self.combiner == "greedy" and "rbf" in families
        # A correction recalls its own rows, so only rows that it has not seen can judge it.
        corrects &= not any(np.isin(fold.test, fold.train, kind="table").any() for fold in folds)
        run = Evolution(folds, scorer, scheme, breeder, combiner, clock, monitor, state, corrects)
        if earlier and not earlier.encoder and earlier.population and not run.repeats_its_scores():
            raise ValueError("Cannot go on from the earlier run: the input columns differ.")
        return run

    def _evolve(self, evolution: Evolution) -> None:
        last = None if isinstance(self.n_generations, str) else int(self.n_generations)
        if last is None and self.time_limit is None:
            last = evolution.scheme.n_generations or budget.n_generations(bool(self.constraints))
        evolution.monitor.on_start(last, self.time_limit)

        def callback(state: State) -> object:
            return self.callback and self.callback(dict(state.history[-1]))

        workbench = Workbench(evolution.folds, evolution.breeder.families)
        with closing(self._executor(workbench)) as executor:
            evolution.run(executor, last, callback)

    def _executor(self, workbench: Workbench) -> Executor:
        if self.client is None:
            return ThreadExecutor(workbench, thread_count(self.n_jobs))
        from evoens.evolution.cluster import ClusterExecutor  # Dask is slow to import

        return ClusterExecutor(workbench, self.client)

    def _adopt(self, draft: Self, evolution: Evolution, front: Front) -> None:
        """Take over the draft's encoder, and turn the run into the fitted attributes."""
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(vars(draft))
        state, scorer = evolution.latest, evolution.scorer
        self._state, self.n_generations_ = evolution.state, state.generation
        self.objectives_, self.ensemble_objectives_ = scorer.objectives, scorer.ensemble_objectives
        self.maximized_ = tuple(name for name, each in scorer.measured.items() if each.maximize)
        self.constraints_, self.metric_ = tuple(map(str, scorer.conditions)), scorer.metric
        self.history_, self.trace_ = fronts.history_table(state), fronts.trace_table(state)
        self.population_ = population = fronts.population_table(state)
        self.front_ = population[population["on_front"]].drop(columns="on_front")
        by_id = {member.id: member for member in state.population}
        n_twins = evolution.out_of_fold.n_shipping
        members = (by_id[key] for key in population.index)
        self._population = tuple(replace(each, twins=each.twins[:n_twins]) for each in members)
        self.explored_ = fronts.ensembles_table(front, bool(scorer.conditions))
        # Ensembles are numbered on from the networks, so an id names one point of either front.
        ids = pd.Index(state.next_id + np.arange(len(front.optimal)), name="id")
        self.tradeoffs_ = self.explored_.iloc[front.optimal].set_axis(ids)
        self._ensembles = {k: front.ensembles[at] for k, at in zip(ids, front.optimal, strict=True)}
        acceptable = not scorer.conditions or front.scores.violation[front.pick] == 0
        self.pick_ = int(ids[front.optimal == front.pick][0]) if acceptable else None


class EvoEnsembleClassifier(EvoEnsemble, TableClassifier):
    __doc__ = EvoEnsemble.__doc__


class EvoEnsembleRegressor(EvoEnsemble, TableRegressor):
    __doc__ = EvoEnsemble.__doc__
