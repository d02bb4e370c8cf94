import numpy as np
import pytest

import ucreg

from ...simulate import FORMULA, model_of, people

FRAME = people(300).assign(x1=lambda f: (40 + 8 * f.x1).round())
CODED = FRAME.assign(x1=FRAME.x1.mask(FRAME.index < 4, 999))


def test_a_code_in_a_feature_is_named_by_models_and_by_the_planner():
    with pytest.raises(ucreg.AmbiguousInputError, match="'x1'.*999"):
        model_of(CODED, 600)
    with pytest.raises(ucreg.AmbiguousInputError, match="'x1'.*999"):
        ucreg.plan_survey(
            FORMULA, CODED, FRAME.y, {"x2": 0.1}, 300, method="ra", n_sim=2
        )


def test_the_summary_shows_the_mean_and_range_but_nobody_s_value():
    frame = people(500).assign(y=lambda f: f.y.rank())
    text = " ".join(
        model_of(frame, 900).fit(cov_type="none").summary().as_text().split()
    )
    assert (
        "has mean 250.5; the bottom 2% average 5.5, and the top 2% average 495.5"
        in text
    )


def test_strays_at_the_end_of_a_count_are_no_code_but_after_a_rating_they_are():
    pairs = ucreg.uncouple(FRAME, "y", 600, rng=0)[2]
    counts = np.repeat([0, 1, 2, 3, 4, 5, 9], [900, 300, 120, 40, 15, 6, 2])
    assert ucreg.UncoupledOLS.from_formula(FORMULA, FRAME, counts, pairs).exog_names
    with pytest.raises(ucreg.AmbiguousInputError, match="has 9"):
        ratings = np.repeat([1, 2, 3, 4, 5, 9], [50, 90, 120, 90, 50, 2])
        ucreg.UncoupledOLS.from_formula(FORMULA, FRAME, ratings, pairs)


POSITIVE = people(400, 0, "lognormal").assign(size=lambda f: 1.0 + f.index % 5)


@pytest.mark.parametrize("code", [999, 5000])
@pytest.mark.parametrize(
    "use",
    [
        lambda coded: model_of(POSITIVE, 900, known=coded(POSITIVE.y)[:200]),
        lambda coded: model_of(POSITIVE, 900, weights=coded(POSITIVE["size"])),
        lambda coded: model_of(
            POSITIVE, 900, family="poisson", exposure=coded(POSITIVE["size"])
        ),
        lambda coded: model_of(
            POSITIVE, 900, family="poisson", offset=np.log(coded(POSITIVE["size"]))
        ),
        lambda coded: model_of(POSITIVE, 900).tabulate(
            "poverty_rate", line=coded(POSITIVE["size"] / 3)
        ),
        lambda coded: ucreg.Marginal.from_sample(
            POSITIVE.y, weights=coded(POSITIVE["size"] + 0.5)
        ),
    ],
    ids=["known", "weights", "exposure", "offset", "line", "target's weights"],
)
def test_a_code_is_refused_wherever_numbers_enter(use, code):
    with pytest.raises(ucreg.AmbiguousInputError, match=f"has {code}"):
        use(lambda column: column.mask(column.index < 8, code))


def test_a_code_is_one_more_level_of_a_factor():
    coded = POSITIVE.assign(size=POSITIVE["size"].mask(POSITIVE.index < 20, 99))
    assert "C(size)[T.99.0]" in model_of(coded, 900, formula="y ~ C(size)").exog_names
