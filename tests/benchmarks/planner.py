"""The planner's standard errors, against surveys simulated independently of it."""

import numpy as np
import pandas as pd

import ucreg
from ucreg.datasets import salary_survey

from ..simulate import in_rounds
from .common import repeat, show
from .rounds import truly_placed

REPEATS = 40
SIZES = (300, 1000, 5000)
N_ROWS, NOISE = 900, 0.3
LISTS = {"n_pairs": 600, "list_size": 5}
DESIGNS = {
    "lists of five": LISTS,
    "villages": LISTS | {"groups": "village", "across": 0.2},
    "three rounds": {"n_pairs": 2700, "list_size": 2, "rounds": 3},
    "measured rows": LISTS | {"n_known": 200},
}


def trial(rng, method, n_pairs):
    survey = salary_survey(1000, n_pairs, rng=rng)
    model = ucreg.UncoupledOLS.from_formula(
        survey.formula, survey.data, survey.target, survey.pairs
    )
    fit = model.fit(method, n_boot=199, rng=rng)
    return fit.params, fit.bse


def people_in_villages(rng):
    """Give a simulated survey whose rows have their own salaries, and a village."""
    survey = salary_survey(N_ROWS, 1, rng=rng)
    data = survey.data.assign(village=np.arange(N_ROWS) // 15)
    log = (
        1.9
        + 0.1 * data.education
        + 0.05 * data.experience
        - 0.0009 * data.experience**2
    )
    log += data.sector.map({"industry": 0, "public": -0.12, "services": -0.25})
    return survey, data, np.exp(log + 0.45 * rng.standard_normal(N_ROWS))


def fielded_trial(rng, name):
    (survey, data, salary), given = people_in_villages(rng), DESIGNS[name]
    design = {key: given[key] for key in ("groups", "across") if key in given}
    options = {"groups": "village", "target_by": "village"} if design else {}
    if "n_known" in given:
        options["known"] = salary.sample(given["n_known"], random_state=rng)

    def make(pairs):
        return ucreg.UncoupledOLS.from_formula(
            survey.formula, data, survey.target, pairs, **options
        )

    amounts = given["n_pairs"], given["list_size"], given.get("rounds", 1)
    fit = in_rounds(make, data, salary, *amounts, NOISE, rng, **design).fit(
        "latent", n_boot=199, rng=rng, progress=False
    )
    placed = truly_placed(fit, salary.to_numpy())
    return fit.bse, placed + (1 - placed) * given.get("n_known", 0) / N_ROWS


def in_the_field(options, marginal, name):
    pilot, data, _ = people_in_villages(np.random.default_rng(options.seed))
    plan = ucreg.plan_survey(
        pilot.formula,
        data,
        marginal(N_ROWS),
        pilot.true_params,
        noise=NOISE,
        rng=options.seed,
        progress=False,
        **DESIGNS[name],
    ).set_index("term")
    bse, placed = zip(*repeat(options, fielded_trial, name), strict=True)
    ratio = (plan["std_err"] / pd.DataFrame(bse).mean()).dropna()
    return {
        "design": name,
        "planned / reported": f"{ratio.min():.2f} to {ratio.max():.2f}",
        "planned disclosure": plan["disclosure"].iloc[0],
        "truly placed": np.mean(placed),
    }


def run(options):
    rows, pilot = [], salary_survey(1000, rng=options.seed)
    # The marginal is the population's, with the noise of the surveys' samples.
    salaries = salary_survey(500_000, 1, rng=options.seed).target
    edges = np.r_[salaries.quantile(np.linspace(0, 0.999, 1000)), np.inf]

    def marginal(n):
        return ucreg.Marginal.from_brackets(
            edges, np.ones(1000), mean=salaries.mean(), n=n
        )

    for method in ("latent", "ra"):
        plan = ucreg.plan_survey(
            pilot.formula,
            pilot.data,
            marginal(1000),
            pilot.true_params,
            SIZES,
            method=method,
            rng=options.seed,
            progress=False,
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
    show([in_the_field(options, marginal, name) for name in DESIGNS])
