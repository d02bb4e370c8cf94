"""What estimating the shape costs where it is normal, and gains where it is not."""

import numpy as np
import statsmodels.api as sm
import statsmodels.formula.api as smf

import ucreg

from ..simulate import FORMULA, people, slope_error
from .common import arguments, repeat, rms, show

#: The population, its rows, the raters' noise, and the family.
CASES = (
    ("lognormal", 1000, 0.0, "gaussian"),
    ("lognormal", 20_000, 0.0, "gaussian"),
    ("lognormal", 5000, 0.5, "gaussian"),
    ("heavy", 5000, 0.0, "gaussian"),
    ("heavy", 5000, 0.5, "gaussian"),
    ("unequal", 5000, 0.0, "gaussian"),
    ("zeros", 5000, 0.0, "gaussian"),
    ("poisson", 5000, 0.0, "poisson"),
)
FAMILIES = {"gaussian": sm.families.Gaussian(), "poisson": sm.families.Poisson()}


def trial(rng, population, n_rows, noise, family):
    """Give each shape's error, slopes' size, s.e., noise, and whether tails show."""
    frame = people(n_rows, rng, population)
    truth = smf.glm(FORMULA, frame, family=FAMILIES[family]).fit().params
    parts = ucreg.uncouple(frame, "y", 2 * n_rows, noise=noise, rng=rng)
    kind, own = ucreg.UncoupledOLS, {}
    if family != "gaussian":
        kind, own = ucreg.UncoupledGLM, {"family": family}
    model = kind.from_formula(FORMULA, *parts, same_units=True, **own)
    results = []
    for shape in ("auto", "normal"):
        fit = model.fit("latent", shape=shape, cov_type="sandwich", progress=False)
        size = fit.params.iloc[1:] @ truth.iloc[1:] / (truth.iloc[1:] ** 2).sum()
        error, se = slope_error(fit.params, truth, frame), fit.bse.iloc[1:].mean()
        tails = "tails differ" in fit._checks["shape"].values["found"]
        results.append([error, size, se, fit.diagnostics.noise, tails])
    return results


def main():
    options, rows = arguments(__doc__, 40), []
    for case in CASES:
        auto, normal = np.array(repeat(options, trial, *case)).transpose(1, 2, 0)
        rows.append(
            dict(zip(("population", "rows", "noise"), map(str, case), strict=False))
            | {"error": rms(auto[0]), "normal's": rms(normal[0])}
            | {"size": auto[1].mean(), "normal's ": normal[1].mean()}
            | {"s.e. ratio": auto[2].mean() / normal[2].mean()}
            | {"noise found": auto[3].mean(), "tails found": auto[4].mean()}
        )
    show(rows)


if __name__ == "__main__":
    main()
