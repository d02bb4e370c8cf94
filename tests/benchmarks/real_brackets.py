"""Real brackets and refusals, and brackets beside real rankings."""

import numpy as np
import pandas as pd
import patsy

import ucreg

from ..simulate import (
    answer,
    covers,
    in_brackets,
    linked,
    own_answers,
    slope_error,
)
from . import villages
from .brackets import by_interval_regression, midpoints
from .common import repeat, show

REPEATS = 20
TERMS = "age + educ + female + black + married + fulltime"
#: The five merged brackets, in dollars.
MERGED = np.array([0, 17_500, 35_000, 60_000, 110_000, np.inf])


def read_gss(folder):
    """Give the people, their own brackets, and those merged into five."""
    people = pd.read_csv(folder / "people.csv").dropna(subset=TERMS.split(" + "))
    ends = {"bracket_low": "lower", "bracket_high": "upper"}
    bounds = people[list(ends)].rename(columns=ends)
    merged = in_brackets(bounds["lower"], MERGED).mask(bounds["lower"].isna())
    return people, bounds, merged


def gss(folder, rng):
    people, bounds, merged = read_gss(folder)
    counts = bounds["lower"].value_counts().sort_index()
    table = ucreg.Marginal.from_brackets([*counts.index, np.inf], counts.to_numpy())
    placed = people["finrela"].dropna()
    pairs = answer(placed, *rng.integers(len(placed), size=(2, 2 * len(placed))))
    answered, x = people["bracket_low"].notna(), patsy.dmatrix(TERMS, people)
    studies = {
        "25 brackets": (None, None, bounds),
        "five": (None, None, merged),
        "five, and the table of 25": (table, None, merged),
        "five, the table, and placements": (table, pairs[~pairs["tie"]], merged),
        "the table and placements": (table, pairs[~pairs["tie"]], None),
    }
    for left, function in {"np.log(income)": np.log, "income": np.asarray}.items():
        fits = {}
        for name, (target, compared, own) in studies.items():
            with ucreg.confirm("nonrandom-pairs"):
                fits[name] = ucreg.UncoupledOLS.from_formula(
                    f"{left} ~ {TERMS}", people, target, compared, bounds=own
                ).fit(cov_type="sandwich", progress=False)
        slopes = {name: fit.params for name, fit in fits.items()}
        rivals = {
            "25, by midpoints": function(midpoints(bounds)),
            "five, by midpoints": function(midpoints(merged)),
            "five, by interval regression": by_interval_regression(
                x, merged, True, left == "income"
            ),
        }
        for name, values in rivals.items():
            slopes[name] = linked(people.assign(y=values), f"y ~ {TERMS}")
        truth = slopes["25 brackets"]
        rows = [
            {"answers": name, "error": slope_error(params, truth, people)}
            | ({"covers": covers(fits[name], truth).mean()} if name in fits else {})
            | ({"trust": fits[name].diagnostics.trust} if name in fits else {})
            for name, params in slopes.items()
        ]
        show(rows, title=f"{left}: {answered.sum():,} of {len(people):,} answered")


def village_trial(rng, share, households, orders, truth):
    y = households["consumption"]
    bounds = own_answers(y, "five brackets", rng)
    bounds = bounds.mask(pd.Series(rng.random(len(y)) > share, y.index))
    found = {}
    for name, pairs in {"alone": None, **orders}.items():
        model = villages.model_for(households, pairs, bounds=bounds)
        fit = model.fit(cov_type="sandwich", progress=False)
        found[name] = slope_error(fit.params, truth, households)
        found[f"{name}: covers"] = covers(fit, truth).mean()
    return found


def run(options):
    gss(options.data / "gss", np.random.default_rng(options.seed))
    households, pairs = villages.read(options.data / "villages")
    orders = {"raters": pairs, "true order": villages.in_true_order(households, pairs)}
    given = households, orders, linked(households, villages.FORMULA)
    rows = [
        {"with a bracket": 1.0, **village_trial(np.random.default_rng(0), 1, *given)}
    ]
    runs = pd.DataFrame(repeat(options, village_trial, 0.2, *given))
    show([*rows, {"with a bracket": 0.2, **runs.mean()}], title="Villages")
