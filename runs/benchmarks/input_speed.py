"""Each kind of input through fit and predict, on made-up tables whose signal is in that input.

"inputs" names the last few that the pick reads, to show that the kind under test is among them.
"""

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score

from runs.benchmarks.common import (
    Parser,
    evolved,
    one_row_ms,
    show,
    sized,
    split,
    tabulate,
    timed,
)


def numbers(n, rng):
    return {"value": (value := rng.normal(size=n))}, value


def categories(n, rng):
    codes = rng.integers(600, size=n)
    return {"shop": [f"shop {code}" for code in codes]}, rng.normal(size=600)[codes]


def whole_codes(n, rng):
    codes = rng.integers(200, size=n)
    return {"postcode": 10_000 + codes}, rng.normal(size=200)[codes]


def text(n, rng):
    words = np.array(["".join(each) for each in rng.choice([*"abcdefghijklmnop"], (300, 6))])
    drawn = rng.integers(len(words), size=(n, 12))
    return {"remark": [*map(" ".join, words[drawn])]}, (drawn < 100).sum(axis=1) / 2


def dates(n, rng):
    ordered = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1500, size=n), "D")
    paid = ordered + pd.to_timedelta(wait := rng.integers(30, size=n), "D")
    columns = {"ordered": ordered.strftime("%Y-%m-%d"), "paid": paid.strftime("%Y-%m-%d")}
    return columns, wait / 10 + (ordered.day_of_week > 4)


def units(n, rng):
    mileage = rng.uniform(8, 30, n).round(1)
    return {"mileage": [f"{each} kmpl" for each in mileage]}, mileage / 6


def formulas(n, rng):
    cost = rng.lognormal(sigma=2, size=n)
    price = cost * (markup := rng.uniform(1, 1.1, n))
    return {"cost": cost, "price": price}, 30 * markup


def crosses(n, rng):
    store, item = rng.integers(20, size=(2, n))
    columns = {"store": [f"s{each}" for each in store], "item": [f"i{each}" for each in item]}
    return columns, rng.normal(size=(20, 20))[store, item]


KINDS = {
    make.__name__: make
    for make in (numbers, categories, whole_codes, text, dates, units, formulas, crosses)
}


def measure(kind, n_predicted):
    rng, n = np.random.default_rng(0), sized(9000, 150)
    columns, signal = KINDS[kind](n, rng)
    X = pd.DataFrame(columns | {"other": rng.normal(size=n)})
    parts = split(X, np.asarray(signal) + rng.normal(0, 0.3, n), False)
    model, fitting = timed(evolved(False).fit, parts.X, parts.y)
    batch = parts.X_test.sample(n_predicted, replace=True, random_state=0)
    return {
        "kind": kind,
        "r2": r2_score(parts.y_test, model.predict(parts.X_test)),
        "fit seconds": fitting,
        "one row ms": one_row_ms(model.predict, parts.X_test[:1]),
        "seconds per million rows": timed(model.predict, batch)[1] * 1e6 / len(batch),
        "inputs": "; ".join(model.inputs_of()[-3:]),
    }


def main():
    arguments = Parser(__doc__)
    arguments.add_argument("--tables", nargs="+", choices=KINDS, default=list(KINDS))
    arguments.add_argument("--rows", type=int, default=1_000_000, help="to predict at once")
    options = arguments.parse_args()
    rows = (measure(kind, sized(options.rows, 200)) for kind in options.tables)
    show(tabulate("input_speed", rows, "kind").drop(columns="inputs"))


if __name__ == "__main__":
    main()
