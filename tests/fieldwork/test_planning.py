import numpy as np
import pytest
from numpy.testing import assert_allclose

import ucreg

from ..simulate import FORMULA, model_of, people, point

EFFECTS = {"x1": 0.4, "x2": -0.2, "x3": 0.3}


@pytest.mark.parametrize("method", ["latent", "ra"])
def test_the_plan_matches_surveys_simulated_apart_from_it(method):
    pilot, formula = people(600, 0, "lognormal"), "np.log(y) ~ x1 + x2 + x3"
    plan = ucreg.plan_survey(
        formula,
        pilot.drop(columns="y"),
        pilot.y,
        EFFECTS,
        [300, 3000],
        method=method,
        n_sim=12,
        rng=0,
    )
    for n_pairs, rows in plan.groupby("n_pairs"):
        studies = (
            ucreg.uncouple(people(600, seed, "lognormal"), "y", n_pairs, rng=seed)
            for seed in range(1, 9)
        )
        fits = [
            ucreg.UncoupledOLS.from_formula(formula, *parts).fit(
                method, n_boot=199, rng=0
            )
            for parts in studies
        ]
        assert_allclose(
            rows["std_err"],
            np.mean([fit.bse.iloc[1:] for fit in fits], axis=0),
            rtol=0.15,
        )
        assert_allclose(
            rows["disclosure"],
            np.mean([fit.diagnostics.disclosure for fit in fits]),
            atol=0.05,
        )
    assert plan["power"].iloc[2] < plan["power"].iloc[5]


def test_no_effect_has_the_level_as_its_power_and_ra_has_its_bias():
    pilot = people(2000, 0, "lognormal").assign(y=lambda f: f.y**2)
    guesses = point(model_of(pilot, 40_000), "latent").params[["x1", "x2"]]
    plan = ucreg.plan_survey(
        FORMULA, pilot, pilot.y, guesses, 20_000, method="ra", n_sim=6, rng=0
    ).set_index("term")
    assert plan.loc["x3", "power"] == pytest.approx(0.05)
    assert plan.loc["x1", "bias"] < -3 * plan.loc["x1", "bias_se"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"effects": {"x9": 1}}, "'x1', 'x2', 'x3'"),
        ({"effects": {"x1": 50}}, "more than its distribution allows"),
        ({"n_pairs": [0]}, "n_pairs"),
        ({"n_pairs": 1}, "could not be fitted"),
        ({"nsim": 3}, "'n_sim'"),
    ],
)
def test_bad_plans(options, message):
    pilot = people(100)
    with pytest.raises(ValueError, match=message):
        ucreg.plan_survey(FORMULA, pilot, pilot.y, **{"effects": EFFECTS} | options)
