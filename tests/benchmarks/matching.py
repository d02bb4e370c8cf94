"""Where quantile matching needs no pairs, and where it does. All data are simulated."""

import numpy as np
import pandas as pd

import ucreg
from ucreg.baselines import QuantileMatching

from ..simulate import point
from .common import arguments, repeat, rms, show

N_ROWS, NOISE = 2000, 0.7
#: The mean of y, and the sd of the noise that quantile matching is told.
CASES = {
    "line": (lambda f: f.x1, NOISE),
    "rising curve": (lambda f: np.exp(0.7 * f.x1), NOISE),
    "line, noise given as half": (lambda f: f.x1, NOISE / 2),
    "line, wrong direction": (lambda f: -f.x1, NOISE),
    "U shape": (lambda f: f.x1**2 / np.sqrt(2), NOISE),
    "two features": (lambda f: (f.x1 + f.x2) / np.sqrt(2), NOISE),
}


def trial(rng, case):
    """Give each method's distance from the true mean, over that mean's spread."""
    function, stated = CASES[case]
    train, others, test = (
        pd.DataFrame(rng.standard_normal((N_ROWS, 2)), columns=["x1", "x2"])
        for _ in range(3)
    )
    linked = train.assign(y=rng.normal(function(train), NOISE))
    data, _, pairs = ucreg.uncouple(linked, "y", N_ROWS, rng=rng)
    target = rng.normal(function(others), NOISE)
    model = ucreg.UncoupledOLS.from_formula("y ~ x1 + x2", data, target, pairs)
    predictions = {
        "matching": QuantileMatching(target, data.x1).fit().predict(test),
        "deconvolved": QuantileMatching(target, data.x1, noise=stated)
        .fit()
        .predict(test),
        "latent mean": point(model, "latent").predict(test, which="mean"),
    }
    truth = function(test)
    return {name: rms(p - truth) / truth.std() for name, p in predictions.items()}


def main():
    options = arguments(__doc__, 20)
    show(
        {"case": case} | rms(pd.DataFrame(repeat(options, trial, case))).to_dict()
        for case in CASES
    )


if __name__ == "__main__":
    main()
