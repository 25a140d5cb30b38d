"""Writes houses.csv, applicants.csv and flights.csv beside this file. All are synthetic."""

from pathlib import Path

import numpy as np
import pandas as pd


def houses(n_rows, rng):
    """Prices rise with area and fall with age. Their noise and the claims grow with the house."""
    area, age = rng.integers(30, 200, n_rows), rng.integers(80, size=n_rows)
    town = rng.choice(["hill", "port", "vale"], n_rows)
    price = 3000 * area * np.exp(0.3 * (town == "hill") - age / 200) * rng.gamma(25, 0.04, n_rows)
    n_claims = rng.poisson(0.1 + age / 100 + 0.4 * (town == "port"))
    claims = rng.gamma(2 * n_claims, 5 * area)
    table = pd.DataFrame({"area": area, "age": age, "town": town})
    return table.assign(price=price.round(-3).astype(int), claims=claims.round().astype(int))


def applicants(n_rows, rng):
    """Income, debt and years in work decide. Men earn more, and work part-time less often."""
    sex = rng.choice(["f", "m"], n_rows)
    income = (rng.lognormal(3.6, 0.35, n_rows) * np.where(sex == "m", 1.3, 1)).round().astype(int)
    debt, years = rng.gamma(2, 6, n_rows).round().astype(int), rng.poisson(5, n_rows)
    merit = 4 * np.log(income / 40) - debt / 8 + years / 4 + rng.logistic(size=n_rows)
    job = np.where(rng.random(n_rows) < np.where(sex == "m", 0.15, 0.7), "part", "full")
    table = pd.DataFrame({"income": income, "debt": debt, "years": years, "job": job, "sex": sex})
    return table.assign(approved=np.where(merit > 0, "yes", "no"))


def flights(n_rows, rng):
    """Late hours and wind cause delays."""
    day, hour = np.sort(rng.integers(1, 366, n_rows)), rng.integers(5, 24, n_rows)
    wind, miles = rng.gamma(2, 5, n_rows).round().astype(int), rng.integers(50, 1250, n_rows)
    late = rng.random(n_rows) < 1 / (1 + np.exp(5.5 - 0.2 * hour - 0.12 * wind))
    table = pd.DataFrame({"day": day, "hour": hour, "wind": wind, "miles": 2 * miles})
    return table.assign(late=late.astype(int))


if __name__ == "__main__":
    folder = Path(__file__).parent
    houses(800, np.random.default_rng(0)).to_csv(folder / "houses.csv", index=False)
    applicants(3000, np.random.default_rng(0)).to_csv(folder / "applicants.csv", index=False)
    flights(2500, np.random.default_rng(0)).to_csv(folder / "flights.csv", index=False)
