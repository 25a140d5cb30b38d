"""The commands and their options."""

from collections.abc import Callable
from dataclasses import MISSING, fields
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any, get_origin

from typer import Argument, Exit, Option, Typer, echo

from evoens import __version__
from evoens.cli.settings import FileFormat, Names, Settings

# Plain help starts faster than Rich's, and leaves brackets in users' text alone.
app = Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)

Run = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
Model = Annotated[Path, Argument(metavar="RUN", help="A run folder or a model file.")]
Out = Annotated[
    Path | None, Option(metavar="FOLDER", help="Where to write; by default under runs/out/.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what evoens wrote there before.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Train on the workers of this Dask scheduler.")
]
Pick = Annotated[
    str | None,
    Option(metavar="ID", help="An id from either front, knee or lean; by default the pick."),
]
Where = Annotated[
    Names, Option(metavar="CONDITION", help="Choose among those with, say, 'n_parameters <= 2000'.")
]
By = Annotated[str | None, Option(metavar="COLUMN", help="Choose the best by this column.")]
Threshold = Annotated[
    float | None, Option(metavar="P", help="Predict the second class above this probability.")
]
Interval = Annotated[
    float | None, Option(metavar="SHARE", help="Add bounds that hold this share of the targets.")
]
Generations = Annotated[int | None, Option(metavar="N", min=0, help="Generations in all.")]
TimeLimit = Annotated[float | None, Option(metavar="SECONDS", help="Search time in all.")]
Jobs = Annotated[int | None, Option(metavar="N", help="Threads; -1 uses every core.")]


def command_with(kind: type, without: tuple[str, ...] = ()) -> Callable[[Callable[..., None]], Any]:
    """Register a command whose first parameter is a dataclass, filled from an option per field."""
    shared = [
        Parameter(
            field.name,
            Parameter.KEYWORD_ONLY,
            default=Parameter.empty if field.default is MISSING else field.default,
            annotation=field.type,
        )
        for field in sorted(fields(kind), key=lambda field: not field.kw_only)  # file format last
        if get_origin(field.type) is Annotated and field.name not in without
    ]

    def register(function: Callable[..., None]) -> Any:
        def command(**values: Any) -> None:
            function(kind(**{each.name: values.pop(each.name) for each in shared}), **values)

        _, *own = signature(function).parameters.values()
        parameters = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in own] + shared
        vars(command)["__signature__"] = signature(function).replace(parameters=parameters)
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        return app.command(function.__name__, help=function.__doc__)(command)

    return register


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _print_version(asked: bool) -> None:
    if asked:
        echo(f"evoens {__version__}")
        raise Exit


@app.callback()
def evoens(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version and exit.")
    ] = False,
) -> None:
    """Evolves Pareto ensembles of RBF and MLP networks on tables.

    To try it: evoens fit breast_cancer --out first
    """


@command_with(Settings)
def fit(
    settings: Settings, out: Out = None, overwrite: Overwrite = False, scheduler: Scheduler = None
) -> None:
    """Evolve ensembles on a table, and keep the run in a folder."""
    from evoens.cli.fitting import default_folder, start_run

    start_run(settings, out or default_folder(settings.data), overwrite, scheduler)


@command_with(FileFormat)
def predict(
    file_format: FileFormat,
    run: Model,
    table: Annotated[Path, Argument(metavar="TABLE", help="The rows to predict.")],
    pick: Pick = None,
    where: Where = None,
    by: By = None,
    threshold: Threshold = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write here, not to stdout.")] = None,
    proba: Annotated[bool, Option("--proba", help="Add each class's probability.")] = False,
    interval: Interval = None,
    reasons: Annotated[
        int, Option(metavar="N", min=0, help="Add the N columns that count most in each row.")
    ] = 0,
    id_column: Annotated[
        str | None, Option("--id", metavar="COLUMN", help="Carry this column through.")
    ] = None,
) -> None:
    """Write a prediction for each row of a table, as CSV."""
    from evoens.cli.predicting import Extras, chosen_point, predict_table

    model = chosen_point(run, pick, where, by, threshold)
    predict_table(model, run, table, file_format, out, Extras(proba, interval, reasons), id_column)


@app.command()
def run(
    problem: Annotated[Path, Argument(metavar="PROBLEM", help="A problem file, in TOML.")],
    out: Out = None,
    overwrite: Overwrite = False,
    generations: Generations = None,
    time_limit: TimeLimit = None,
    seed: Annotated[int | None, Option(metavar="N", help="Run this seed only.")] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Run the experiment that a problem file describes."""
    from evoens.cli.problem_file import run_problem

    changes = _given(generations=generations, time_limit=time_limit, seed=seed, jobs=jobs)
    run_problem(problem, changes, out, overwrite, scheduler)


@app.command()
def resume(
    run: Run,
    generations: Generations = None,
    time_limit: TimeLimit = None,
    plugins: Annotated[
        Names,
        Option(
            "--plugin",
            "--objective",
            metavar="FILE.py",
            help="A plug-in file that the run used. Repeatable.",
        ),
    ] = None,
    table: Annotated[
        str | None, Option("--table", metavar="TABLE", help="Where the table is, if it moved.")
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Finish a run that was stopped or killed, or extend one."""
    from evoens.cli.resuming import resume_run

    changes = _given(generations=generations, time_limit=time_limit, data=table, jobs=jobs)
    resume_run(run, changes, plugins or [], scheduler)


@app.command()
def show(run: Model) -> None:
    """Print both fronts of a run, with the pick marked."""
    from evoens.cli.summary import show_run

    show_run(run)


@app.command()
def report(
    run: Run,
    table: Annotated[
        str | None,
        Option("--table", metavar="TABLE", help="The run's table, to redo what needs its rows."),
    ] = None,
    plugins: Annotated[
        Names, Option("--plugin", metavar="FILE.py", help="A plug-in file of the run. Repeatable.")
    ] = None,
) -> None:
    """Draw a run's pictures and report.html again."""
    from evoens.cli.reporting import redraw

    redraw(run, table, plugins or [])


@app.command()
def export(
    run: Model,
    onnx: Annotated[Path, Option(metavar="FILE", help="The ONNX file to write.")],
    pick: Pick = None,
    where: Where = None,
    by: By = None,
    threshold: Threshold = None,
    interval: Interval = None,
) -> None:
    """Write one ensemble, with its encoding, as an ONNX model."""
    from evoens.cli.predicting import chosen_point, export_model

    export_model(chosen_point(run, pick, where, by, threshold), run, onnx, interval)


@command_with(Settings, without=("algorithm",))
def compare(
    settings: Settings,
    algorithms: Annotated[
        Names,
        Option(
            "--algorithm",
            "--algorithms",
            metavar="NAMES",
            help="Algorithms, baselines or FILE.py:NAME; by default nsga2,moead,random. "
            "The others are tested against the first. Repeatable.",
        ),
    ] = None,
    seeds: Annotated[
        int, Option(metavar="N", min=2, help="How many seeds, each with its own split.")
    ] = 5,
    out: Out = None,
    overwrite: Overwrite = False,
    scheduler: Scheduler = None,
) -> None:
    """Test algorithms against each other on the same splits."""
    from evoens.cli.comparing import compare_algorithms

    compare_algorithms(settings, algorithms, seeds, out, overwrite, scheduler)
