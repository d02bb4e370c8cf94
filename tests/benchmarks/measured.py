"""Measured households correct the villages' raters; and the test's false alarms."""

import itertools

import numpy as np
import pandas as pd

from ..simulate import covers, linked, model_of, people, slope_error
from . import villages
from .common import arguments, repeat, rms, show


def fires(fit):
    return "rater-bias" in [finding.code for finding in fit.diagnostics.findings]


def village_trial(rng, order, share, households, pairs, truth):
    known = households["consumption"].sample(frac=share, random_state=rng)
    fit = villages.model_for(households, pairs, known=known).fit("latent", rng=rng)
    alone = linked(households.loc[known.index], villages.FORMULA)
    return {
        "measured alone": slope_error(alone, truth, households),
        "with pairs": slope_error(fit.params, truth, households),
        "coverage": covers(fit, truth).drop("Intercept").mean(),
        # The test needs a second bootstrap, so a tenth of the draws run it.
        "rater-bias": fires(fit) if rng.random() < 0.1 else np.nan,
    }


def fair_trial(rng, shape, n_known, truth):
    frame = people(1000, rng, shape)
    known = frame.y.sample(n_known, random_state=rng)
    model = model_of(frame, 3000, rng, known=known, same_units=True)
    fits = {
        method: model.fit(method, n_boot=399, rng=rng) for method in ("ra", "latent")
    }
    return {"rater-bias": fires(fits["latent"])} | {
        f"coverage, {method}": covers(fit, truth).mean() for method, fit in fits.items()
    }


def main():
    options, rows = arguments(__doc__, 200, folder=True), []
    households, pairs = villages.read(options.folder)
    truth = linked(households, villages.FORMULA)
    orders = {"raters'": pairs, "true": villages.in_true_order(households, pairs)}
    for order, share in itertools.product(orders, (0.05, 0.1)):
        answers = orders[order][["higher", "lower", "tie", "list_id"]]
        answers = answers.assign(list_id=pd.factorize(answers["list_id"])[0])
        runs = repeat(options, village_trial, order, share, households, answers, truth)
        runs = pd.DataFrame(runs).astype(float)
        errors = runs[["measured alone", "with pairs"]].apply(rms)
        rows.append(
            {"order": order, "measured": share}
            | runs.mean().to_dict()
            | errors.to_dict()
        )
    show(rows, title="Villages")
    rows = []
    for shape in ("normal", "lognormal", "count"):
        truth = linked(people(2_000_000, 1, shape))
        for n_known in (20, 100):
            runs = pd.DataFrame(repeat(options, fair_trial, shape, n_known, truth))
            rows.append({"target": shape, "measured": n_known} | runs.mean().to_dict())
    show(rows, title="Simulated: unbiased raters, 1,000 rows, 3,000 random pairs")


if __name__ == "__main__":
    main()
