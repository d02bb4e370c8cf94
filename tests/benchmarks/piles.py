"""Lists that raters sort into piles, at fixed ranges or into equal numbers."""

import itertools

import pandas as pd

import ucreg

from ..simulate import covers, draw, in_piles, linked, real, slope_error, slope_ratio
from .common import headline, repeat, show

REPEATS = 20
#: The length of the lists, and the number of piles.
SORTS = (10, 2), (10, 5), (10, 10), (50, 3), (50, 10), (200, 2), (200, 10)
#: The raters' noise, and the number of lists that each row is in.
RATERS = (0, 1), (0, 2), (0.5, 3)
POPULATIONS = "census", "income", "assets", "earnings", "wages", "television"


def trial(rng, population, n_rows, size, n_piles, by, noise, times):
    frame, formula, column = draw(population, n_rows, rng)
    y, own = frame[column], linked(frame, formula)
    pairs = in_piles(y, size, n_piles, by, noise, rng, times)
    model = ucreg.UncoupledOLS.from_formula(formula, frame, y, pairs, same_units=True)
    fit, truth = (
        model.fit(cov_type="sandwich"),
        pd.Series([0.8, -0.4, 0.6], own.index[1:4]),
    )
    if population != "normal":
        truth = linked(real(population)[0], formula).drop("Intercept")
    return {
        "size": slope_ratio(fit.params, own, frame),
        "error": slope_error(fit.params, own, frame),
        "coverage": covers(fit, truth.reindex(own.index)).drop("Intercept").mean(),
    }


def means(options, *case):
    return pd.DataFrame(repeat(options, trial, *case)).mean()


def run(options):
    rows = []
    for (size, n_piles), (noise, times) in itertools.product(SORTS, RATERS):
        row = {"list": size, "piles": n_piles, "noise": noise, "lists a row": times}
        for by in "count", "value":
            found = means(options, "normal", 1000, size, n_piles, by, noise, times)
            row |= {f"{name}, by {by}": found[name] for name in ("size", "coverage")}
        rows.append(row)
    show(rows, title="Simulated, 1,000 rows")
    for n_rows, share in (1000, 1), (20_000, 0.3):
        rows = [
            {"population": name, "by": by}
            | means(options.scaled(share), name, n_rows, 50, 5, by, 0, 1).to_dict()
            for name, by in itertools.product(POPULATIONS, ("count", "value"))
        ]
        table = show(
            rows, title=f"Real, {n_rows:,} rows, each in one list of 50 with five piles"
        )
        headline("Five piles", table["error"], table["coverage"])
