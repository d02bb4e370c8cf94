"""Poisson regression of arrests on crime1, with 20 comparisons a row."""

import numpy as np
import statsmodels.api as sm
import statsmodels.formula.api as smf

import ucreg

from ..simulate import covers, draw, model_of, real, slope_error
from .common import arguments, repeat, rms, show


def poisson(frame, formula):
    return smf.glm(formula, frame, family=sm.families.Poisson()).fit().params


def trial(rng, method, n_rows, truth):
    frame, formula, _ = draw("crime1", n_rows, rng)
    model = model_of(
        frame, 10 * n_rows, rng, formula, family="poisson", same_units=True
    )
    try:
        fit = model.fit(method, n_boot=299, rng=rng)
    except ucreg.EstimationError:
        return None
    error = slope_error(fit.params, poisson(frame, formula), frame)
    return [error, *covers(fit, truth).drop("Intercept")]


def main():
    options, rows = arguments(__doc__, 200), []
    truth = poisson(*real("crime1")[:2])
    for n_rows in (1000, 2725):
        for method in ("ra", "latent"):
            runs = np.array(
                [run for run in repeat(options, trial, method, n_rows, truth) if run]
            )
            coverage = runs[:, 1:].mean(axis=0)
            rows.append(
                {"rows": n_rows, "method": method, "slope error": rms(runs[:, 0])}
                | {"coverage": coverage.mean(), "worst slope": coverage.min()}
                | {"no minimum": 1 - len(runs) / options.repeats}
            )
    show(rows)


if __name__ == "__main__":
    main()
