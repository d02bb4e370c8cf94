import io
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.genmod import families

import ucreg

from ..simulate import (
    FORMULA,
    confirmed,
    fielded,
    findings,
    in_rounds,
    linked,
    model_of,
    people,
    point,
    slope_error,
    villages,
)


def maker(frame, formula=FORMULA, kind=ucreg.UncoupledOLS, **options):
    return lambda pairs: kind.from_formula(formula, frame, frame.y, pairs, **options)


@pytest.fixture(scope="module")
def two_rounds():
    frame = people(500, 0, "lognormal")
    first = fielded(ucreg.design_lists(frame, 1000, rng=0), frame.y, 0, 0)
    fit = point(maker(frame)(first), "latent")
    sent = pd.read_csv(io.StringIO(fit.next_lists(1000, rng=0).to_csv(index=False)))
    return frame, fit, first, fielded(sent, frame.y, 0, 0)


@pytest.mark.usefixtures("unwarned")
@pytest.mark.parametrize(("size", "noise", "most"), [(2, 0.35, 0.9), (5, 0, 0.6)])
def test_rounds_beat_one_round_of_the_same_cost(size, noise, most):
    errors = np.zeros((4, 2))
    for seed, k in np.ndindex(errors.shape):
        frame, n_lists = people(400, seed, "lognormal"), 2000 if size == 2 else 360
        model = in_rounds(
            maker(frame), frame, frame.y, n_lists, size, (1, 4)[k], noise, seed
        )
        errors[seed, k] = slope_error(
            point(model, "latent").params, linked(frame), frame
        )
    once, in_four = np.sqrt(np.mean(errors**2, axis=0))
    assert in_four < most * once


def test_latent_uses_every_round_with_no_false_alarm(two_rounds):
    frame, _, first, second = two_rounds
    both = pd.read_csv(io.StringIO(pd.concat([first, second]).to_csv(index=False)))
    fit = point(maker(frame)(both), "latent")
    assert fit.n_pairs == 2000
    assert not findings(fit)
    model = confirmed("alike", lambda: maker(frame)(both.drop(columns="list_id")))
    unmarked = point(model, "latent")
    assert "nonrandom-pairs" in findings(unmarked)
    assert_allclose(fit.params, unmarked.params, rtol=0.01)


@pytest.mark.parametrize("method", ["ra", "tt"])
def test_the_paper_s_methods_use_the_random_round_and_say_so(two_rounds, method):
    frame, _, first, second = two_rounds
    model = maker(frame)(pd.concat([first, second]))
    with pytest.warns(ucreg.DroppedDataWarning, match="1,000 pairs .chosen by"):
        fit = model.fit(method, n_boot=49, rng=0)
    alone = maker(frame)(first).fit(method, n_boot=49, rng=0)
    assert_allclose(fit.conf_int(), alone.conf_int())
    assert fit.n_pairs == 1000
    assert "chosen by earlier answers" in fit.summary().as_text()
    # Whoever holds the data has the answers that this fit left out.
    assert fit.diagnostics.disclosure == point(model, "latent").diagnostics.disclosure


def test_chosen_lists_alone_are_refused(two_rounds):
    frame, _, _, second = two_rounds
    with pytest.raises(ucreg.InputError, match="every round"):
        maker(frame)(second)


def test_chosen_pairs_are_close_new_and_shuffled(two_rounds):
    frame, fit, first, second = two_rounds
    rank = frame.y.rank()

    def gaps(pairs):
        return rank[pairs.higher].to_numpy() - rank[pairs.lower].to_numpy()

    assert gaps(second).mean() < 0.6 * gaps(first).mean()
    assert pd.concat([first, second]).duplicated(["higher", "lower"]).sum() < 10
    shown = rank[fit.next_lists(1000, rng=0)["item"]].to_numpy().reshape(-1, 2)
    assert abs(np.mean(shown[:, 0] > shown[:, 1]) - 0.5) < 0.05
    assert abs(np.corrcoef(np.arange(1000), shown[:, 0])[0, 1]) < 0.1


@pytest.mark.parametrize("size", [2, 4])
def test_the_cap_counts_every_round(two_rounds, size):
    _, fit, _, _ = two_rounds  # Everyone has been in four pairs.
    lists = fit.next_lists(200, size, max_per_row=10, rng=0)
    assert lists["item"].value_counts().max() == 6 // (size - 1)
    with pytest.raises(ucreg.InputError, match="room for only 250 more"):
        fit.next_lists(251, max_per_row=5)


def test_rounds_keep_to_groups_and_to_the_rows_that_were_fitted():
    frame = villages(40, 12, 0)
    frame.index = [f"p{k}" for k in range(len(frame))]
    design = {"groups": "group", "across": 0.25}
    pairs = fielded(ucreg.design_lists(frame, 400, 3, rng=0, **design), frame.y, 0.3, 0)
    gapped = frame.assign(x1=frame.x1.mask(frame.index == "p7"))
    with pytest.warns(ucreg.DroppedDataWarning):
        fit = point(maker(gapped, target_by="group")(pairs), "latent")
    lists = fit.next_lists(600, 4, rng=0, **design)
    spans = lists.join(frame, on="item").groupby("list_id").nunique()
    assert (spans["item"] == 4).all()
    assert (spans["group"] > 1).sum() == 150
    assert "p7" not in set(lists["item"])


def test_rounds_aim_at_the_fitted_coefficient():
    frame = people(600).assign(rare=lambda f: 1.0 * (f.index < 30))
    pairs = fielded(ucreg.design_lists(frame, 1200, rng=0), frame.y, 0, 0)
    shares = [
        (
            point(maker(frame, f)(pairs), "latent").next_lists(600, rng=0)["item"] < 30
        ).mean()
        for f in ("y ~ x1", "y ~ x1 + rare")
    ]
    assert shares[1] > 2 * shares[0]


@pytest.mark.parametrize("shape", ["count", "binary"])
def test_rounds_on_a_tied_target(shape):
    frame = people(600, 1, shape)
    family = {"count": "poisson", "binary": "binomial"}[shape]
    make = maker(frame, kind=ucreg.UncoupledGLM, family=family, same_units=True)
    fit = point(in_rounds(make, frame, frame.y, 2400, 2, 3, 0, 0), "latent")
    truth = smf.glm(FORMULA, frame, family=getattr(families, family.title())()).fit()
    assert slope_error(fit.params, truth.params, frame) < 0.05
    assert set(findings(fit)) <= {"disclosure"}


def test_any_fit_with_its_rows_can_choose(two_rounds, tmp_path):
    frame, fit, first, _ = two_rounds
    pd.testing.assert_frame_equal(
        point(maker(frame)(first), "ra").next_lists(50, rng=0),
        fit.next_lists(50, rng=0),
    )
    fit.save(tmp_path / "fit")
    for other in (ucreg.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit))):
        with pytest.raises(ucreg.InputError, match="Fit the model again"):
            other.next_lists(10)


def test_the_mark_survives_whatever_names_the_lists(two_rounds):
    frame, fit, first, _ = two_rounds
    lists = fit.next_lists(100, rng=0).assign(rater=np.arange(200) // 20)
    lists["rank"] = frame.y[lists["item"]].to_numpy()
    wide = lists.pivot(index="list_id", columns="position", values="item").reset_index()
    for pairs in (
        ucreg.pairs_from_rankings(
            lists, item="item", rank="rank", by="rater", larger_rank_is="higher"
        ),
        ucreg.pairs_from_outcomes(wide.assign(won=wide[1]), 1, 2, winner="won").drop(
            columns="count"
        ),
        ucreg.pairs_from_orderings(wide, [1, 2], first_is="higher"),
    ):
        with pytest.warns(ucreg.DroppedDataWarning, match="100 pairs .chosen"):
            point(maker(frame)(pd.concat([first, pairs])), "ra")


def test_a_forgotten_round_is_refused_but_a_few_dropped_answers_are_not(two_rounds):
    frame, _, first, second = two_rounds
    with pytest.raises(ucreg.AmbiguousInputError, match="90% of the answers"):
        maker(frame)(pd.concat([first[:100], second]))
    fit = point(maker(frame)(pd.concat([first[:950], second])), "latent")
    assert "nonrandom-pairs" not in findings(fit)


def test_a_row_with_no_variance_left_does_not_stop_a_round():
    fit = point(model_of(people(200, 0, "count"), 600), "latent", noise=0)
    state = fit._checks.study("").latent.state
    state.moments[1][0] = 0
    assert len(fit.next_lists(100, 2, rng=0)) == 200


@pytest.mark.parametrize("left", ["np.log1p(np.abs(y) / w)", "I(-y * w)"])
def test_a_quantile_of_a_left_side_that_falls_with_the_target_chooses_lists(left):
    frame = people(300).assign(w=lambda f: 1 + f.index % 6)
    pairs = ucreg.uncouple(frame, "y", 300, rng=0)[2]
    model = ucreg.UncoupledQuantReg.from_formula(f"{left} ~ x1", frame, frame.y, pairs)
    assert model.fit(cov_type="none").next_lists(5, rng=0)["list_id"].nunique() == 5
