"""Networks and trees together for 30 seconds, against the best peer on each suite table."""

import pandas as pd
from common import (
    evolved,
    geometric_mean,
    load_table,
    parser,
    peer_losses,
    show,
    split,
    suite_names,
    trial,
)


def main():
    options = parser(__doc__).parse_args()
    best, rows = peer_losses(options.data).drop(columns="study").min(axis=1), {}
    for name in suite_names(options.data):
        X, y, classify = load_table(options.data, f"suite/{name}")
        model = evolved(classify, members=("rbf", "mlp", "trees"), time_limit=30)
        loss, seconds = trial(model, split(X, y, classify), classify)
        rows[name] = {"over best peer": loss / best[name], "seconds": seconds}
    table = pd.DataFrame(rows).T
    table.loc["geometric mean"] = geometric_mean(table)
    show(table, "with_trees")


if __name__ == "__main__":
    main()
