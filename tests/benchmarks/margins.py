"""Coverage of margins, an adjusted mean and a decomposition; simulated, by latent."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import special

from ..simulate import model_of, people
from .common import arguments, repeat, show

N_ROWS, N_PAIRS = 500, 2000
FORMULA = "y ~ x1 + x2 + x3 + I(x1**2)"
CASES = {
    "OLS": {},
    "OLS, same units": {"same_units": True},
    "logit": {"family": "binomial"},
}


def population(n, rng, binary):
    """The group x3 differs in x1, so part of its gap is explained."""
    frame = people(n, rng)
    z = frame.y + 0.4 * frame.x3
    y = 1.0 * (z > 0.7) if binary else np.exp(0.4 * z)
    return frame.assign(x1=frame.x1 + 0.5 * frame.x3, y=y)


def by_hand(frame, b, binary):
    """Give each quantity in these rows, and its variance over samples of rows."""

    def fitted(x1, x3):
        linear = b @ np.broadcast_arrays(1, x1, frame.x2, x3, x1**2)
        return pd.Series(special.expit(linear) if binary else linear)

    x1, x3 = frame.x1, frame.x3
    each = {
        "slope": (fitted(x1 + 1e-5, x3) - fitted(x1 - 1e-5, x3)) / 2e-5,
        "step": fitted(x1, 1) - fitted(x1, 0),
        "adjusted mean": fitted(x1, 1),
    }
    found = {name: (v.mean(), v.sem() ** 2) for name, v in each.items()}
    if not binary:
        for name, group in (("explained", 0), ("gap", x3)):
            by = fitted(x1, group).groupby(x3)
            found[name] = by.mean().diff()[1], (by.sem() ** 2).sum()
    return pd.DataFrame(found, ["value", "variance"]).T


def trial(rng, case, linked, truth):
    options, binary = dict(CASES[case]), case == "logit"
    frame = population(N_ROWS, rng, binary)
    if "same_units" not in options:
        options["target"] = population(N_ROWS, rng, binary).y
    model = model_of(frame, N_PAIRS, rng, FORMULA, **options)
    fit = model.fit("latent", n_boot=99, rng=rng)
    margins = fit.get_margeff(dummy=True)
    mean = fit.get_prediction(frame.assign(x3=1), average=True)
    value = [*margins.margeff[["x1", "x3"]], *mean.predicted]
    se = [*margins.margeff_se[["x1", "x3"]], *mean.se]
    if not binary:
        x = frame[["x1", "x2", "x3"]].assign(**{"I(x1 ** 2)": frame.x1**2})
        gap = x[frame.x3 == 1].mean() - x[frame.x3 == 0].mean()
        test = fit.t_test({"explained": gap.drop("x3"), "gap": gap})
        value, se = [*value, *test.effect], [*se, *test.sd]
    se, own = np.array(se), by_hand(frame, linked, binary).value
    wider = np.sqrt(se**2 + by_hand(frame, fit.params.to_numpy(), binary).variance)
    return pd.DataFrame(
        {
            "these rows": abs(value - own) < 1.96 * se,
            "population": abs(value - truth) < 1.96 * se,
            "with rows' variance": abs(value - truth) < 1.96 * wider,
        }
    )


def main():
    options, rows = arguments(__doc__, 200), []
    for case in CASES:
        binary = case == "logit"
        everyone = population(300_000, 0, binary)
        family = sm.families.Binomial() if binary else sm.families.Gaussian()
        linked = smf.glm(FORMULA, everyone, family=family).fit().params.to_numpy()
        truth = by_hand(everyone, linked, binary).value
        runs = pd.concat(repeat(options, trial, case, linked, truth))
        for name, covered in runs.groupby(level=0, sort=False):
            rows.append({"model": case, "quantity": name, **covered.mean()})
    show(rows)


if __name__ == "__main__":
    main()
