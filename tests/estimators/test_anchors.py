"""Comparisons with vignettes or amounts of known value."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import ucreg

from ..simulate import (
    FORMULA,
    Groups,
    against_anchors,
    anchors_of,
    answer,
    assert_exact_posterior,
    linked,
    own_answers,
    pairs_inside,
    people,
    point,
    slope_error,
    text_of,
    with_anchors,
)

pytestmark = pytest.mark.usefixtures("unwarned")
FRAME = Groups(80, 0).sample(12, 0).assign(rural=lambda f: f.group % 2)
FRAME["y"] = np.exp((FRAME["y"] - FRAME["rural"]) / 3)
ANCHORS = anchors_of(FRAME.y)
POOLED = "np.log(y) ~ x1 + x2 + x3 + rural"


def model_with(pairs, frame=FRAME, formula=POOLED, anchors=ANCHORS, **options):
    return ucreg.UncoupledOLS.from_formula(
        formula, frame, frame.y, pairs, same_units=True, anchors=anchors, **options
    )


def in_lists(size=4, noise=0.0, times=3):
    n_lists, where = times * 960 // size, {"groups": "group", "anchors": ANCHORS}
    lists = ucreg.design_lists(FRAME, n_lists, size, rng=0, **where)
    return with_anchors(FRAME.y, lists, ANCHORS, noise, 0)


def in_pairs():
    inside = pairs_inside(FRAME, 2500, 0)
    return pd.concat([inside, against_anchors(FRAME.y, ANCHORS, 0)], ignore_index=True)


def test_the_posterior_matches_exact_sampling():
    data = pd.DataFrame({"x": [-1.0, 0.3, 0.8, -0.2, 1.5]})
    orders = [(4, "high", 1, 0), (2, "low"), ("low", 3), (2, 1)]
    lists = pd.Series(orders).explode().rename("id").rename_axis("list").reset_index()
    how = {"item": "id", "rank": "rank", "by": "list", "larger_rank_is": "lower"}
    pairs = ucreg.pairs_from_rankings(lists.assign(rank=lists.index + 1), **how)
    target, anchors = (
        special.ndtri(np.arange(0.5, 2000) / 2000),
        {"high": 0.8, "low": -1},
    )
    model = ucreg.UncoupledOLS.from_formula("x", data, target, pairs, anchors=anchors)

    def likelihood(z, rng):
        values, agrees = dict(enumerate(z.T)) | anchors, True
        for order in orders:
            seen = [values[k] + 0.6 * rng.standard_normal(len(z)) for k in order]
            agrees &= (np.diff(seen, axis=0) < 0).all(axis=0)
        return agrees

    fit = point(model, "latent", noise=0.6, error_rate=0)
    assert_exact_posterior(fit, likelihood, 0.04)


@pytest.mark.parametrize("make", [in_lists, in_pairs, lambda: in_lists(noise=0.4)])
@pytest.mark.parametrize("named", [{"target_by": "group"}, {}])
def test_anchors_tell_the_levels_of_groups(make, named):
    fit = model_with(make(), **named).fit(cov_type="sandwich")
    truth = linked(FRAME, POOLED)
    assert fit.converged and slope_error(fit.params, truth, FRAME) < 0.1
    assert (abs(fit.params - truth) < 2 * fit.bse).all()
    text = text_of(fit)
    assert "come from anchors" in text and "with one of 3 anchors" in text


def test_without_them_such_pairs_are_refused():
    with pytest.raises(ucreg.AmbiguousInputError, match="anchors="):
        model_with(pairs_inside(FRAME, 2500, 0), formula=FORMULA, anchors=None)


@pytest.mark.parametrize("shape", ["lognormal", "zeros", "ratings"])
def test_answers_about_anchors_alone_are_enough(shape, tmp_path):
    frame = people(2000, 0, shape)
    anchors = anchors_of(frame.y)
    pairs = pd.concat([against_anchors(frame.y, anchors, seed) for seed in range(3)])
    fit = model_with(pairs, frame, FORMULA, anchors).fit(cov_type="sandwich")
    assert (abs(fit.params - linked(frame)) < 2 * fit.bse).all()
    fit.save(tmp_path / "fit")
    assert str(ucreg.load(tmp_path / "fit").summary()) == str(fit.summary())
    assert fit.n_pairs == 6000 and len(fit.next_lists(10, rng=0)) == 20
    assert len(ucreg.plot_diagnostics(fit)) == 3


def test_an_amount_between_two_ratings_is_no_noise():
    frame, anchors = people(1500, 0, "ratings"), {"a": 1.5, "b": 3.5}
    lists = ucreg.design_lists(frame, 1000, 4, anchors=anchors, rng=0)
    lists["rank"] = pd.concat([frame.y, pd.Series(anchors)])[lists["item"]].to_numpy()
    how = {"item": "item", "rank": "rank", "by": "list_id", "larger_rank_is": "higher"}
    model = model_with(ucreg.pairs_from_rankings(lists, **how), frame, FORMULA, anchors)
    assert slope_error(point(model, "latent").params, linked(frame), frame) < 0.04


def test_anchors_may_be_sorted_into_piles():
    lists = ucreg.design_lists(FRAME, 240, 12, groups="group", anchors=ANCHORS, rng=0)
    values = pd.concat([FRAME.y, pd.Series(ANCHORS)])[lists["item"]].to_numpy()
    lists["pile"] = np.ceil(pd.Series(values).groupby(lists["list_id"]).rank() / 3)
    how = {"item": "item", "rank": "pile", "by": "list_id", "larger_rank_is": "higher"}
    model = model_with(ucreg.pairs_from_rankings(lists, **how), target_by="group")
    assert (
        slope_error(point(model, "latent").params, linked(FRAME, POOLED), FRAME) < 0.1
    )


def test_they_place_a_subset_and_join_own_answers():
    pairs = against_anchors(FRAME.y, ANCHORS, 0)
    rural = model_with(pairs, formula="np.log(y) ~ 1", subset=FRAME.rural == 1)
    mean = np.log(FRAME.y[FRAME.rural == 1]).mean()
    assert point(rural, "latent").params.iloc[0] == pytest.approx(mean, abs=0.05)
    bounds = own_answers(FRAME.y, "one threshold", 0)
    assert point(model_with(pairs, bounds=bounds), "latent").diagnostics.trust > 0.5


def test_designed_lists_have_one_anchor_each_and_groups_see_them_all():
    lists = ucreg.design_lists(FRAME, 480, 4, groups="group", anchors=[*ANCHORS], rng=0)
    anchors, rows = (part for _, part in lists.groupby(~lists["item"].isin(ANCHORS)))
    assert anchors["list_id"].is_unique and len(anchors) == 480
    assert rows["item"].value_counts().eq(2).all()
    assert set(anchors["position"]) == {1, 2, 3, 4, 5}
    group = FRAME.group[rows["item"]].groupby(rows["list_id"].to_numpy()).first()
    counts = pd.crosstab(group[anchors["list_id"]].to_numpy(), anchors["item"].array)
    assert counts.eq(2).all(axis=None)


def test_randomising_spends_nothing_on_anchors():
    frame = people(4000)
    anchors = anchors_of(frame.y)
    pairs = against_anchors(frame.y, anchors, 0)
    told = ucreg.randomize_answers(pairs, 2, anchors=anchors, rng=0)
    assert np.allclose(told["flip_rate"], special.expit(-2))
    fit = model_with(told, frame, FORMULA, anchors).fit(cov_type="sandwich")
    assert fit.diagnostics.epsilon == pytest.approx(2)
    assert (abs(fit.params - linked(frame)) < 2 * fit.bse).all()


@pytest.mark.parametrize(
    ("anchors", "message"),
    [
        (list(ANCHORS), "must map ids in pairs to their values"),
        (ANCHORS | {3: 1.0}, "an id of its own.*3"),
        (ANCHORS | {"anchor 1": np.nan}, "finite numbers; found nan"),
        (ANCHORS | {"anchor 1": "20k"}, "numbers; found '20k'"),
        (ANCHORS | {"anchor 1": 20_000}, "beyond every value of the target: 20"),
        ({"other": 1.0}, "No answer in pairs names any of anchors: 'other'"),
        ({"anchor 1": 1.0}, "2 ids that data lacks"),
    ],
)
def test_bad_anchors_are_refused(anchors, message):
    with pytest.raises(ucreg.InputError, match=message):
        model_with(in_pairs(), anchors=anchors)


def test_other_methods_and_models_without_pairs_refuse_them():
    with pytest.raises(ucreg.InputError, match="'ra' cannot be combined with anchors="):
        model_with(in_pairs()).fit("ra")
    with pytest.raises(ucreg.InputError, match="so it needs pairs"):
        model_with(None, bounds=(FRAME.y, FRAME.y))
    only_anchors = pd.DataFrame({"higher": ["anchor 2"], "lower": ["anchor 1"]})
    with pytest.raises(ucreg.InputError, match="no usable pairs"):
        model_with(only_anchors)


def test_each_row_may_have_an_amount_of_its_own():
    frame = people(1500)
    amounts = frame.y.sample(frac=1, random_state=0).set_axis(range(-1500, 0)) * 0.9
    pairs = answer(pd.concat([frame.y, amounts]), *np.arange(3000).reshape(2, -1))
    fit = model_with(pairs, frame, FORMULA, amounts).fit(cov_type="sandwich")
    assert (abs(fit.params - linked(frame)) < 2 * fit.bse).all()


@pytest.mark.parametrize("options", [{}, {"noise": 0}])
def test_a_threshold_of_a_binary_target_gives_its_values(options):
    frame, anchors = people(2000, 0, "binary"), {"half": 0.5}
    model = model_with(against_anchors(frame.y, anchors, 0), frame, FORMULA, anchors)
    params = point(model, "latent", **options).params
    assert slope_error(params, linked(frame), frame) < 0.05


def test_a_value_that_the_answers_belie_is_ambiguous():
    wrong = ANCHORS | {"anchor 3": FRAME.y.quantile(0.05)}
    with pytest.raises(ucreg.AmbiguousInputError, match=r"above 5% .* higher in 7\d%"):
        model_with(in_pairs(), anchors=wrong)


def test_one_row_against_one_anchor_survives_a_file(tmp_path):
    lists = ucreg.design_lists(FRAME, 1920, 1, anchors=ANCHORS, rng=0)
    assert lists["item"].value_counts().drop(list(ANCHORS)).eq(2).all()
    pairs = with_anchors(FRAME.y, lists, ANCHORS, 0, 0)
    pairs.to_csv(tmp_path / "pairs.csv", index=False)
    found, expected = (
        point(model_with(own), "latent").params
        for own in (pd.read_csv(tmp_path / "pairs.csv"), pairs)
    )
    pd.testing.assert_series_equal(found, expected)
