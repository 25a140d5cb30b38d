"""What each part is worth: test loss without it over the default's, at equal generations."""

import pandas as pd
from common import evolved, geometric_mean, load_table, parser, show, split, suite_names, trial

VARIANTS = {
    "default": {},
    "no correlation": {"objectives": ("error", "regularization")},
    "no regularization": {"objectives": ("error", "correlation")},
    "no crossover": {"crossovers": ()},
    "no inheritance": {"inherit": False},
    "rbf only": {"members": ("rbf",)},
    "mlp only": {"members": ("mlp",)},
    "first population": {"n_generations": 0},
    "textbook": {"cv": None, "combiner": "mean"},
}


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--seed", type=int, default=0)
    options = arguments.parse_args()
    losses = {}
    for name in suite_names(options.data):
        X, y, classify = load_table(options.data, f"suite/{name}")
        parts = split(X, y, classify)
        losses[name] = {
            label: trial(evolved(classify, random_state=options.seed, **settings), parts, classify)[
                0
            ]
            for label, settings in VARIANTS.items()
        }
    table = pd.DataFrame(losses).T
    table = table.div(table.pop("default"), axis=0)
    table.loc["geometric mean"] = geometric_mean(table)
    show(table, "ablations")


if __name__ == "__main__":
    main()
