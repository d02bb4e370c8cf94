"""Raters who favour the row that is shown first, simulated and real."""

import itertools

import pandas as pd

import ucreg

from ..simulate import covers, draw, linked, real, shown_in_order, sides_of, slope_error
from . import real_surveys
from .common import repeat, show

REPEATS = 30
#: Each population, and the dummy that may decide who is shown first.
DUMMIES = {"income": "marr", "test scores": "female", "wages": "south"}
DESIGNS = "random", "by a feature", "both ways"


def trial(rng, population, n_rows, design, effect):
    frame, formula, column = draw(population, n_rows, rng)
    named = frame.assign(y=frame[column], x3=frame[DUMMIES[population]])
    sides = sides_of(named, 3 * n_rows, design, rng)
    pairs = shown_in_order(named, *sides, effect, 0.3, rng)
    fit, ignoring = (
        ucreg.UncoupledOLS.from_formula(
            formula, frame, named.y, own, same_units=True
        ).fit(cov_type="sandwich")
        for own in (pairs, pairs.drop(columns="higher_first"))
    )
    own, truth = linked(frame, formula), linked(real(population)[0], formula)
    low, high = fit.diagnostics.order_effect_interval
    return {
        "found": fit.diagnostics.order_effect,
        "its coverage": low < effect < high,
        "error": slope_error(fit.params, own, frame),
        "coverage": covers(fit, truth).drop("Intercept").mean(),
        "error, ignored": slope_error(ignoring.params, own, frame),
        "coverage, ignored": covers(ignoring, truth).drop("Intercept").mean(),
    }


def run(options):
    cases = [(1000, *case) for case in itertools.product(DESIGNS, (0, 0.25, 0.5))]
    rows = []
    for n_rows, design, effect in [*cases, (20_000, "by a feature", 0.5)]:
        own = options.scaled(1 if n_rows == 1000 else 1 / 5)
        runs = [repeat(own, trial, name, n_rows, design, effect) for name in DUMMIES]
        found = pd.DataFrame(itertools.chain(*runs)).mean().to_dict()
        rows.append({"rows": n_rows, "order": design, "effect": effect} | found)
    show(rows)
    *parts, _ = real_surveys.movies(options.data)
    fit = ucreg.UncoupledOLS.from_formula(*parts, same_units=True).fit(cov_type="none")
    low, high = fit.diagnostics.order_effect_interval
    row = {"effect": fit.diagnostics.order_effect, "lower": low, "upper": high}
    show([row], title="Film reviews")
