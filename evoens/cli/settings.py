"""The settings of a run. Each is at once an option, a key of problem files and a stored value."""

from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

from typer import Argument, Option

from evoens.names import unknown_name

Names = list[str] | None
Column = str | None


def _column(flag: str, text: str) -> Any:
    return Option(flag, metavar="COLUMN", help=text)


def _named(flag: str, text: str) -> Any:
    return Option(flag, metavar="NAME", help=text)


@dataclass(frozen=True)
class FileFormat:
    """How one file is written. None leaves a matter to be worked out from the file."""

    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")
    ] = None
    skip_rows: Annotated[int | None, Option(metavar="N", help="Rows above the table.")] = None
    separator: Annotated[
        str | None, Option(metavar="MARK", help="One character, 'tab' or 'space'.")
    ] = None
    decimal: Annotated[str | None, Option(metavar="MARK", help="'.' or ','.")] = None
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="How to read 01/02/2024.")
    ] = None
    encoding: Annotated[str, _named("--encoding", "Western Windows saves cp1252.")] = "utf-8"
    sheet: Annotated[str | None, _named("--sheet", "A sheet's name or position.")] = None
    missing: Annotated[
        Names, Option(metavar="MARK", help="One more mark for a missing cell. Repeatable.")
    ] = None

    def read_options(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(FileFormat)}
        return {name: value for name, value in values.items() if value is not None}


@dataclass(frozen=True, kw_only=True)
class Settings(FileFormat):
    """None stands for the estimator's own default. docs/command-line.md describes each field."""

    data: Annotated[
        str,
        Argument(metavar="TABLE", help="A file, openml:ID, or a name such as iris or banana."),
    ]
    target: Annotated[
        Column, _column("--target", "The column to predict: a name, or a position (-1 is last).")
    ] = None
    task: Annotated[
        Literal["classification", "regression"] | None,
        Option(help="By default it is inferred from the target."),
    ] = None
    context: Annotated[
        Names, _column("--context", "Seen by objectives, never by networks. Repeatable.")
    ] = None
    shared: Annotated[
        Names, _column("--shared", "Seen by objectives, and a feature too. Repeatable.")
    ] = None
    groups: Annotated[
        Column, _column("--groups", "Rows with one value stay on one side of every split.")
    ] = None
    time: Annotated[
        Column, _column("--time", "Folds and held-out rows come after the rows that train.")
    ] = None
    weight: Annotated[Column, _column("--weight", "Holds the rows' weights.")] = None
    ignore: Annotated[Names, _column("--ignore", "Is no feature. Repeatable.")] = None
    categories: Annotated[Names, _column("--categories", "Is read as labels. Repeatable.")] = None
    numbers: Annotated[Names, _column("--numbers", "Is read as numbers. Repeatable.")] = None
    skip_unlabelled: Annotated[
        bool, Option("--skip-unlabelled", help="Leave out rows whose target is missing.")
    ] = False
    n_samples: Annotated[
        int | None, Option(metavar="N", min=2, help="Rows of a synthetic problem.")
    ] = None
    holdout: Annotated[
        float, Option(metavar="SHARE", help="Rows kept back for testing; 0 trains on all.")
    ] = 0.2

    algorithm: Annotated[
        str | None,
        _named("--algorithm", "nsga2 (the default), moead, divace, cnne, ... or FILE.py:NAME."),
    ] = None
    members: Annotated[
        Names, Option(metavar="KINDS", help="Kinds of member, such as rbf,mlp (the default).")
    ] = None
    objectives: Names = None  # the whole list; problem files only
    extra_objectives: Annotated[
        Names,
        _named("--objective", "Adds to the algorithm's own: a name or FILE.py:NAME. Repeatable."),
    ] = None
    constraints: Annotated[
        Names,
        Option("--constraint", metavar="CONDITION", help="As in 'parity_gap <= 0.03'. Repeatable."),
    ] = None
    metric: Annotated[
        str | None, _named("--metric", "What error measures; by default the loss.")
    ] = None
    loss: Annotated[
        str | None,
        _named("--loss", "squared_error, absolute_error, quantile, poisson, gamma or tweedie."),
    ] = None
    quantile: Annotated[float | None, Option(metavar="SHARE", help="Of the quantile loss.")] = None
    power: Annotated[float | None, Option(metavar="P", help="Of the Tweedie loss, 1 to 2.")] = None
    monotone: Annotated[
        Names,
        Option(
            metavar="COLUMN:+", help="Predictions only rise with it; with :- they fall. Repeatable."
        ),
    ] = None
    mutations: Annotated[
        Names,
        _named("--mutation", "A name, FILE.py:NAME, or auto for all built in. Repeatable."),
    ] = None
    crossovers: Annotated[Names, _named("--crossover", "As for --mutation.")] = None
    combiner: Annotated[
        str | None, _named("--combiner", "How members are joined: greedy (the default), mean, ...")
    ] = None
    keep_rows: Annotated[
        bool, Option("--keep-rows", help="Let the model store single rows and rare labels.")
    ] = False
    cv: Annotated[
        int | None, Option(metavar="K", min=0, help="Folds; 0 scores on the training rows.")
    ] = None
    population: Annotated[
        int | None, Option(metavar="N", min=2, help="Networks in the population.")
    ] = None
    generations: Annotated[
        int | None, Option(metavar="N", min=0, help="Generations after the first population.")
    ] = None
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="For the search and the front of ensembles.")
    ] = None
    seed: Annotated[
        int, Option(metavar="N", help="For the held-out rows, synthetic data and the search.")
    ] = 0
    jobs: Annotated[
        int, Option(metavar="N", help="Threads; -1 uses every core. The model is the same.")
    ] = -1

    def __post_init__(self) -> None:
        if not 0 <= self.holdout < 1:
            raise ValueError(f"holdout is a share from 0 up to 1, such as 0.2, not {self.holdout}.")
        if self.cv == 1:
            raise ValueError("cv is 2 or more folds, or 0 to score on the training rows.")
        if self.cv == 0 and self.time:
            raise ValueError("--time orders the folds, so it cannot go with --cv 0.")
        if self.time_limit is not None and not 0 < self.time_limit < float("inf"):
            raise ValueError(f"The time limit must be above 0 seconds, not {self.time_limit}.")
        if not 0 <= self.seed < 2**32:
            raise ValueError(f"The seed must be from 0 to {2**32 - 1}, not {self.seed}.")
        if self.jobs == 0:
            raise ValueError("jobs is a number of threads, or -1 for every core.")
        for each in self.monotone or ():
            if not each.endswith((":+", ":-")):
                raise ValueError(f"monotone takes COLUMN:+ or COLUMN:-, not {each!r}.")
        if self.members:
            kinds = [kind.strip() for listed in self.members for kind in listed.split(",")]
            object.__setattr__(self, "members", kinds)


def checked(kind: Any, values: dict[str, Any], also: tuple[str, ...] = ()) -> Any:
    """A dataclass from the values of a file. `also` are keys that the caller has taken out."""
    from pydantic import ConfigDict, TypeAdapter, ValidationError

    known = [field.name for field in fields(kind)]
    for key in values:
        if key not in known:
            raise unknown_name("key", key, [*known, *also])
    try:  # a column's position and an OpenML id may be written as numbers
        adapter = TypeAdapter(list[kind], config=ConfigDict(coerce_numbers_to_str=True))
        return adapter.validate_python([values])[0]
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{key}: " for key in first["loc"][1:2])
        raise ValueError(where + first["msg"].removeprefix("Value error, ")) from None
