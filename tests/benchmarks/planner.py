"""The planner's standard errors, against surveys simulated independently of it."""

import numpy as np
import pandas as pd

import ucreg
from ucreg.datasets import salary_survey

from .common import arguments, repeat, show

SIZES = (300, 1000, 5000)


def trial(rng, method, n_pairs):
    survey = salary_survey(1000, n_pairs, rng=rng)
    model = ucreg.UncoupledOLS.from_formula(
        survey.formula, survey.data, survey.target, survey.pairs
    )
    fit = model.fit(method, n_boot=199, rng=rng)
    return fit.params, fit.bse


def main():
    options, rows = arguments(__doc__, 300), []
    pilot = salary_survey(1000, rng=options.seed)
    # The marginal is the population's, with the noise of the surveys' 1,000 values.
    salaries = salary_survey(500_000, 1, rng=options.seed).target
    edges = np.r_[salaries.quantile(np.linspace(0, 0.999, 1000)), np.inf]
    marginal = ucreg.Marginal.from_brackets(
        edges, np.ones(1000), mean=salaries.mean(), n=1000
    )
    for method in ("latent", "ra"):
        plan = ucreg.plan_survey(
            pilot.formula,
            pilot.data,
            marginal,
            pilot.true_params,
            SIZES,
            method=method,
            rng=options.seed,
        )
        for n_pairs, planned in plan.set_index("term").groupby("n_pairs")["std_err"]:
            params, bse = map(
                pd.DataFrame, zip(*repeat(options, trial, method, n_pairs), strict=True)
            )
            row = {"method": method, "pairs": n_pairs}
            for name, actual in (("reported", bse.mean()), ("actual", params.std())):
                ratio = (planned / actual).dropna()
                row[f"planned / {name}"] = f"{np.min(ratio):.2f} to {np.max(ratio):.2f}"
            rows.append(row)
    show(rows)


if __name__ == "__main__":
    main()
