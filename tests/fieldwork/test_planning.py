from functools import partial

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import ucreg

from ..simulate import FORMULA, in_rounds, linked, people

EFFECTS = {"x1": 0.4, "x2": -0.2, "x3": 0.3}


@pytest.mark.usefixtures("unwarned")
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
        n_sim=6,
        rng=0,
    )
    for n_pairs, rows in plan.groupby("n_pairs"):
        studies = (
            ucreg.uncouple(people(600, seed, "lognormal"), "y", n_pairs, rng=seed)
            for seed in range(1, 6)
        )
        fits = [
            ucreg.UncoupledOLS.from_formula(formula, *parts).fit(
                method, cov_type="sandwich"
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
    guesses = linked(pilot)[["x1", "x2"]]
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
        ({"n_pairs": 10**10}, "over the limit"),
        ({"rounds": 2, "method": "ra"}, "method='latent'"),
        ({"rounds": 2, "balanced": False}, "balanced=False"),
        ({"n_known": 101}, "n_known"),
        ({"icc": 0.2}, "groups="),
        ({"groups": "x3", "n_pairs": 200, "n_sim": 2}, "give across= or n_known="),
        ({"across": 0.2}, "groups="),
    ],
)
def test_bad_plans(options, message):
    pilot = people(100)
    with pytest.raises(ValueError, match=message):
        ucreg.plan_survey(FORMULA, pilot, pilot.y, **{"effects": EFFECTS} | options)


@pytest.mark.usefixtures("unwarned")
@pytest.mark.parametrize(
    ("effort", "design"),
    [
        ({"n_pairs": 250, "list_size": 4, "rounds": 2}, {}),
        ({"n_pairs": 600, "n_known": 100}, {"groups": "group", "across": 0.3}),
    ],
)
def test_the_plan_matches_surveys_fielded_with_the_public_functions(effort, design):
    def sample(seed):
        return people(400, seed).assign(group=np.arange(400) // 10)

    pilot, fits = sample(0), []
    effects = {"x1": 0.8, "x2": -0.4, "x3": 0.6}
    plan = ucreg.plan_survey(
        FORMULA, pilot, pilot.y, effects, noise=0.4, n_sim=10, rng=0, **effort, **design
    )
    for frame in map(sample, range(1, 11)):
        options = design and {
            "groups": "group",
            "target_by": "group",
            "known": frame.y[::4],
        }
        make = partial(
            ucreg.UncoupledOLS.from_formula, FORMULA, frame, frame.y, **options
        )
        amounts = effort["n_pairs"], effort.get("list_size", 2), effort.get("rounds", 1)
        model = in_rounds(make, frame, frame.y, *amounts, 0.4, 0, **design)
        fits.append(model.fit("latent", cov_type="sandwich"))
    assert_allclose(
        plan["std_err"], np.mean([f.bse.iloc[1:] for f in fits], 0), rtol=0.2
    )
    exposed = np.mean([fit.diagnostics.disclosure for fit in fits])
    assert_allclose(plan["disclosure"], exposed, atol=0.05)


def test_every_combination_gets_its_lines_and_a_bar_shows_progress(capsys):
    pilot = people(200).assign(group=np.arange(200) // 20)
    plan = ucreg.plan_survey(
        FORMULA,
        pilot,
        pilot.y,
        EFFECTS,
        [300, 600],
        n_known=[0, 40],
        groups="group",
        icc=0.2,
        n_sim=2,
        rng=0,
        progress=True,
    )
    assert plan.groupby(["n_pairs", "n_known"]).size().tolist() == [3] * 4
    assert "rounds" not in plan
    assert "8/8" in capsys.readouterr().err
    legend = ucreg.plot_plan(
        plan, terms="x1", value="std_err", ax=Figure().subplots()
    ).get_legend()
    assert [text.get_text() for text in legend.texts] == [
        "n_known=0",
        "n_known=40",
        "x1",
    ]


def test_a_plan_shows_what_brackets_would_buy():
    frame = people(500, 0)
    given = "y ~ x1 + x2", frame, frame.y, {"x1": 0.8, "x2": -0.4}
    options = {"n_sim": 3, "rng": 0, "same_units": True}
    edges = [-np.inf, -0.9, -0.1, 0.6, 1.4, np.inf]
    pairs_alone = ucreg.plan_survey(*given, 150, **options)
    plan = ucreg.plan_survey(*given, [0, 150], edges=edges, **options)
    # The linked fit's standard error is the residual's sd over the root of the rows.
    # Five brackets add about 15% to it.
    np.testing.assert_allclose(plan["std_err"], 1.15 * 1.04 / np.sqrt(500), rtol=0.15)
    assert plan["std_err"].max() < 0.7 * pairs_alone["std_err"].min()
    assert ucreg.plot_plan(plan).get_xscale() == "symlog"
    private = ucreg.plan_survey(*given, 0, edges=edges, epsilon=1, **options)
    assert private["std_err"].min() > 2 * plan["std_err"].max()
    for wrong in {"edges": [0, 1, 2]}, {"edges": edges, "method": "ra"}:
        with pytest.raises(ucreg.InputError, match="edges"):
            ucreg.plan_survey(*given, 150, **wrong)
