"""From settings to an unfitted estimator."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

from evoens.cli.plugins import resolve, split_spec
from evoens.cli.settings import Settings
from evoens.estimators.evolved import EvoEnsemble, EvoEnsembleClassifier, EvoEnsembleRegressor
from evoens.objectives import Objective
from evoens.selection import to_scheme


def make_estimator(settings: Settings, classify: bool, client: Any = None) -> EvoEnsemble:
    """Imports the plug-in files that the settings name."""
    given = {
        "algorithm": settings.algorithm and resolve(settings.algorithm),
        "members": settings.members and tuple(map(resolve, settings.members)),
        "constraints": settings.constraints,
        "metric": settings.metric and _objective(settings.metric),
        "population_size": settings.population,
        "n_generations": settings.generations,
        "time_limit": settings.time_limit,
        "combiner": settings.combiner,
        "mutations": settings.mutations and tuple(map(resolve, settings.mutations)),
        "crossovers": settings.crossovers and tuple(map(resolve, settings.crossovers)),
        "monotonic_cst": settings.monotone
        and {m[:-2]: 1 if m[-1] == "+" else -1 for m in settings.monotone},
    }
    losses = {"loss": settings.loss, "quantile": settings.quantile, "power": settings.power}
    if classify and (named := [name for name, value in losses.items() if value is not None]):
        raise ValueError(
            f"--{named[0]} is for regression. If the target is a count, add --task regression."
        )
    given |= losses
    model = (EvoEnsembleClassifier if classify else EvoEnsembleRegressor)(
        client=client,
        keep_rows=settings.keep_rows,
        n_jobs=settings.jobs,
        random_state=settings.seed,
    )
    model.set_params(**{name: value for name, value in given.items() if value is not None})
    if settings.cv is not None:
        model.cv = settings.cv or None
    if settings.objectives is not None or settings.extra_objectives:
        usual = to_scheme(model.algorithm).objectives
        first = usual if settings.objectives is None else settings.objectives
        specs = dict.fromkeys([*first, *(settings.extra_objectives or ())])
        model.objectives = tuple(map(_objective, specs))
    return model


def _objective(spec: Any) -> Any:
    """A plain function goes by the name in its file, which is what constraints will say."""
    if not isinstance(spec, str) or not (parts := split_spec(spec)):
        return spec
    found = resolve(spec)
    if not isinstance(found, Objective):
        return Objective(found, parts[1])
    return replace(found, name=parts[1]) if found.name == "<lambda>" else found


def cluster(address: str | None) -> AbstractContextManager[Any]:
    """Gives the value for `client=`."""
    if address is None:
        return nullcontext()
    from evoens.evolution.cluster import connect

    return connect(address)
