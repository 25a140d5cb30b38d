"""What each part of the search is worth along the front: variants that get the same time.

Random search has the same first population, teacher, thinning, inputs and corrections, and lacks
only parents. "along" is the geometric mean of the test losses at 100 to 100,000 parameters. Ratios
are over NSGA-II's, which always runs.
"""

from contextlib import nullcontext
from unittest.mock import patch

import pandas as pd

from evoens.stages.construction import proposals
from runs.benchmarks.common import (
    Parser,
    evolved,
    geometric_mean,
    load_split,
    losses_by_size,
    show,
    summarise,
    tabulate,
    trial,
)

STRUCTURAL = ("add_connection", "delete_connection", "add_unit", "delete_unit")
ON_INPUTS = ("add_input", "change_input", "delete_input")
MUTATIONS = (*STRUCTURAL, "training_genes", "restart", "new_genes", *ON_INPUTS)
CROSSOVERS = ("exchange_basis", "exchange_topology", "exchange_inputs")


def without(*names):
    return {
        "mutations": [each for each in MUTATIONS if each not in names],
        "crossovers": [each for each in CROSSOVERS if each not in names],
    }


GROUPS = {
    "control": {name: {"algorithm": name} for name in ("random", "moead")},
    "operators": {f"no_{name}": without(name) for name in (*STRUCTURAL, *CROSSOVERS[:2])}
    | {"no_regrowth": without("add_connection", "add_unit", "exchange_topology")}
    | {"no_inheritance": {"inherit": False}},
    "inputs": {"random_inputs": {}, "no_inputs": without(*ON_INPUTS, "exchange_inputs")},
    "parts": {
        "no_correlation": {"objectives": ("error", "regularization")},
        "no_regularization": {"objectives": ("error", "correlation")},
        "rbf_only": {"members": ("rbf",)},
        "mlp_only": {"members": ("mlp",)},
        "first_population": {"n_generations": 0},
        "textbook": {"cv": None, "combiner": "mean"},
    },
}
VARIANTS = {"nsga2": {}} | {name: own for group in GROUPS.values() for name, own in group.items()}


def drawing_inputs():
    """As many formulas and crosses are screened against the residuals, but none has a parent."""

    def formula(_, __, material, rng):
        def grown(columns):
            if len(columns) == 1:
                return columns[0]
            cut = rng.integers(1, len(columns))
            return str(rng.choice(proposals._SIGNS)), grown(columns[:cut]), grown(columns[cut:])

        return grown(some(material.numbers, material.number_odds, rng))

    def cross(_, __, material, rng):
        return proposals._cross({*some(material.codes, material.code_odds, rng)}, material)

    def some(columns, odds, rng):
        count = min(rng.integers(2, 5), len(columns))
        return rng.choice(columns, count, replace=False, p=odds / odds.sum()).tolist()

    return patch.multiple(proposals, _nested=formula, _recrossed=cross)


def measure(name, variants, options):
    parts, limit = load_split(name), options.time_limit
    if not (limit or options.equal_generations):
        limit = options.default_fits * trial(evolved(parts.classify), parts)[1]
    for seed in range(options.seeds):
        for variant in variants:
            model = evolved(
                parts.classify, time_limit=limit, random_state=seed, **VARIANTS[variant]
            )
            with drawing_inputs() if variant == "random_inputs" else nullcontext():
                loss, seconds = trial(model, parts)
            small = losses_by_size(model, parts)
            losses = {"pick": loss, "along": geometric_mean([*small.values()]), **small}
            effort = {"seconds": seconds, "generations": model.n_generations_}
            yield {"table": name, "variant": variant, "seed": seed, **losses, **effort}


def main():
    arguments = Parser(__doc__, "suite")
    arguments.add_argument("--variants", nargs="+", choices=GROUPS | VARIANTS, default=["control"])
    arguments.add_argument("--seeds", type=int, default=1, help="of the search")
    budget = arguments.add_mutually_exclusive_group()
    budget.add_argument("--default-fits", type=float, default=1.5, help="a table's time limit")
    budget.add_argument("--time-limit", type=float, help="seconds, the same on every table")
    budget.add_argument("--equal-generations", action="store_true", help="and no time limit")
    options = arguments.parse_args()
    chosen = (name for each in options.variants for name in GROUPS.get(each, [each]))
    variants = list(dict.fromkeys(["nsga2", *chosen]))
    rows = (row for name in options.tables for row in measure(name, variants, options))
    table = tabulate("ablations", rows, ["variant", "table", "seed"]).drop(columns="generations")
    pairs = [(name, "nsga2") for name in variants[1:] if name != "random"]
    pairs += [(name, "random") for name in ("nsga2", "moead") if {name, "random"} <= {*variants}]
    ratios = {f"{own} over {other}": table.loc[own] / table.loc[other] for own, other in pairs}
    show(pd.DataFrame({label: geometric_mean(each) for label, each in ratios.items()}).T)
    for column in ("along", "pick"):
        summarise(pd.DataFrame({f"{column}: {k}": each[column] for k, each in ratios.items()}))


if __name__ == "__main__":
    main()
