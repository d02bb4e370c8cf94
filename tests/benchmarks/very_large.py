"""Coverage at 100,000 rows, with and without the question on the tails."""

import pandas as pd

import ucreg

from ..simulate import covers, draw, linked, own_answers, real, slope_error
from .common import headline, repeat, show
from .large import HELD_OUT, POPULATIONS

REPEATS = 8
N_ROWS = 100_000


def trial(rng, population, truth):
    frame, formula, column = draw(population, N_ROWS, rng)
    parts, found = ucreg.uncouple(frame, column, 2 * N_ROWS, rng=rng), {}
    tails = own_answers(frame[column], "the tails", rng, real(population)[0][column])
    for name, bounds in {"": None, "with the question: ": tails}.items():
        model = ucreg.UncoupledOLS.from_formula(
            formula, *parts, bounds=bounds, same_units=True
        )
        fit = model.fit(cov_type="sandwich", progress=False)
        found[f"{name}error"] = slope_error(fit.params, linked(frame, formula), frame)
        found[f"{name}coverage"] = covers(fit, truth).drop("Intercept").mean()
    return found


def run(options):
    rows = []
    for population in POPULATIONS + HELD_OUT:
        runs = repeat(options, trial, population, linked(*real(population)[:2]))
        rows.append({"population": population, **pd.DataFrame(runs).mean()})
    table = pd.DataFrame(rows)
    headline(f"Pairs, at {N_ROWS:,} rows", table["error"], table["coverage"])
    asked = table.filter(like="question").to_numpy().T
    headline("The same, with a question on the tails", *asked)
    average = table.mean(numeric_only=True).to_dict()
    show([*rows, average | {"population": "average"}])
