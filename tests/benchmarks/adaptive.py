"""The adaptive correction against the full one, as simulated raters get worse."""

import numpy as np
import pandas as pd

import ucreg

from ..simulate import FORMULA, covers, linked, people, slope_error
from .common import arguments, repeat, rms, show

N_ROWS, N_MEASURED = 800, 80
#: Raters overrate x2 by so many sd, or all misjudge each row by so many.
BIASES = [("x2", size) for size in (0, 0.1, 0.2, 0.3, 0.5, 1)] + [
    ("shared", size) for size in (0.5, 0.75, 1, 3)
]


def trial(rng, kind, size, truth):
    frame = people(N_ROWS, rng, "lognormal")
    z = np.log(frame.y) / np.log(frame.y).std()
    seen = z + size * (frame.x2 if kind == "x2" else rng.standard_normal(N_ROWS))
    data, _, pairs = ucreg.uncouple(frame.assign(y=seen), "y", 3 * N_ROWS, rng=rng)
    formula = FORMULA.replace("y", "np.log(y)")
    model = ucreg.UncoupledOLS.from_formula(
        formula, data, frame.y, pairs, same_units=True, known=frame.y[:N_MEASURED]
    )
    fits = [
        model.fit("latent", cov_type="sandwich", correction=correction)
        for correction in ("full", "adaptive")
    ]
    own = linked(frame, formula)
    errors = [slope_error(fit.params, own, frame) for fit in fits]
    width = (fits[1].bse / fits[0].bse)[1:].mean()
    trust = fits[1]._checks._study.estimate.trust
    return *errors, trust, width, *covers(fits[1], truth)


def main():
    options, rows = arguments(__doc__, 200), []
    truth = pd.Series({"Intercept": 0, "x1": 0.4, "x2": -0.2, "x3": 0.3})
    for kind, size in BIASES:
        runs = np.array(repeat(options, trial, kind, size, truth), dtype=float)
        (full, adaptive), means = rms(runs[:, :2]), runs.mean(axis=0)
        rows.append(
            {"bias": kind, "sd": size, "full": full, "adaptive": adaptive}
            | {"trust": means[2], "s.e. ratio": means[3]}
            | {"coverage": means[4:].mean(), "lowest": means[4:].min()}
        )
    show(rows, 2)


if __name__ == "__main__":
    main()
