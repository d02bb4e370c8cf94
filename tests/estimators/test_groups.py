"""Pairs inside groups: group targets, means, effects and absorbed factors."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import ucreg
from ucreg import AmbiguousInputError

from ..simulate import (
    FORMULA,
    Groups,
    all_pairs,
    confirmed,
    findings,
    linked,
    pairs_inside,
    point,
    slope_error,
    slope_ratio,
    text_of,
    unequal_groups,
    within,
)


def model_with(frame, pairs, formula=FORMULA, target=None, **options):
    target = frame.y if target is None else target
    options.setdefault("same_units", True)
    return ucreg.UncoupledOLS.from_formula(
        formula, frame.drop(columns=["y", "z"]), target, pairs, **options
    )


def latent(*args, **options):
    return point(model_with(*args, **options), "latent")


def by_means(frame):
    return {"target_by": "group", "group_means": frame.groupby("group").y.mean()}


def by_targets(frame):
    return {"target_by": "group", "target": frame.groupby("group").y}


@pytest.mark.usefixtures("unwarned")
@pytest.mark.parametrize(
    ("shape", "size", "source"),
    [
        ("skewed", 8, by_means),
        ("skewed", 400, by_targets),
        ("ratings", 8, by_targets),
        ("ratings", 400, by_means),
    ],
)
def test_targets_or_means_recover_both_linked_fits(shape, size, source):
    frame = Groups(4000 // size, 0, shape=shape).sample(size, 1)
    pairs = pairs_inside(frame, 10_000, 2)
    pooled, absorbed = (
        latent(frame, pairs, absorb=a, **source(frame)) for a in (None, "group")
    )
    assert slope_error(pooled.params, linked(frame), frame) < 0.06
    assert slope_error(absorbed.params, within(frame), frame) < 0.07
    assert "nonrandom-pairs" not in findings(pooled)


@pytest.mark.usefixtures("unwarned")
@pytest.mark.parametrize("spread", [0.3, 3])
def test_a_small_group_s_mean_is_as_precise_as_its_own_values_make_it(spread):
    frame = unequal_groups([50, 10] * 30, spread, 0)
    model = model_with(frame, pairs_inside(frame, 5400, 1), **by_targets(frame))
    peer = smf.ols(FORMULA, frame).fit(cov_type="HC2")
    assert_allclose(model.fit(cov_type="sandwich").bse["x3"], peer.bse["x3"], rtol=0.1)


@pytest.mark.parametrize("same_units", [True, False])
@pytest.mark.parametrize(("spread", "across"), [(1, 0), (3, 0), (3, 0.5)])
def test_spreads_that_the_pairs_cannot_show_are_a_finding(spread, across, same_units):
    frame, other = (unequal_groups([12] * 100, spread, seed) for seed in (0, 1))
    pairs = pairs_inside(frame, 3600, 2, across)
    given = by_targets(frame if same_units else other) | {"same_units": same_units}
    fit = latent(frame, pairs, **given)
    too_steep = slope_ratio(fit.params, linked(frame), frame) > 1.15
    assert ("group-spread" in findings(fit)) == too_steep == (spread > 1 and not across)


def test_that_finding_is_of_the_fit_s_own_rows_and_slopes():
    frame = unequal_groups([12] * 100, 3, 0)
    pairs, given = pairs_inside(frame, 3600, 2), by_targets(frame)
    for level, word in enumerate(("flatter", "steeper")):
        fit = latent(frame, pairs, "y ~ x1 + x2", subset=frame.x3 == level, **given)
        assert word in findings(fit)["group-spread"]
    assert "group-spread" not in findings(latent(frame, pairs, "y ~ x3", **given))


def test_pairs_inside_small_groups_are_refused_alone_as_they_bias_the_slopes():
    frame = Groups(500, 0, shape="skewed").sample(8, 1)
    pairs = pairs_inside(frame, 10_000, 2)
    plain = confirmed("stay inside.*group_means=", lambda: latent(frame, pairs))
    assert slope_error(plain.params, within(frame), frame) > 0.12


@pytest.mark.parametrize(
    ("across", "lists"), [(0.15, False), (0.15, True), (1.0, False)]
)
def test_pairs_across_groups_give_their_levels(across, lists):
    frame = Groups(200, 0, shape="skewed").sample(20, 1)
    pairs = pairs_inside(frame, 12_000, 2, across)
    if lists:
        spanning = ucreg.uncouple(frame, "y", int(2000 * across), list_size=4, rng=0)[2]
        pairs = pd.concat(
            [pairs_inside(frame, int(12_000 * (1 - across)), 2), spanning]
        )
    assert (
        slope_error(
            latent(frame, pairs, target_by="group").params, linked(frame), frame
        )
        < 0.08
    )
    assert (
        slope_error(latent(frame, pairs, absorb="group").params, within(frame), frame)
        < 0.07
    )


@pytest.mark.usefixtures("unwarned")
def test_a_stated_share_scales_the_slopes_and_a_range_widens_them():
    frame = Groups(400, 0, related=0).sample(10, 1)
    pairs = pairs_inside(frame, 12_000, 2)
    share = 1 - frame.groupby("group").y.var().mean() / frame.y.var()
    fits = {
        s: model_with(frame, pairs, absorb="group", between_share=s).fit(
            "latent", n_boot=99, rng=0
        )
        for s in (share, 0.1, 0.5, (0.1, 0.5))
    }
    assert slope_ratio(fits[share].params, within(frame), frame) == pytest.approx(
        1, abs=0.04
    )
    assert_allclose(fits[0.5].params / fits[0.1].params, np.sqrt(0.5 / 0.9), rtol=0.02)
    low, high = fits[0.1, 0.5].conf_int().loc["x1"]
    assert low < fits[0.5].params["x1"] < fits[0.1].params["x1"] < high
    unnamed = latent(frame, pairs, between_share=share)
    assert slope_ratio(unnamed.params, linked(frame), frame) == pytest.approx(
        1, abs=0.06
    )


@pytest.mark.usefixtures("unwarned")
@pytest.mark.parametrize("oversampled", ["tails", "middle"])
def test_a_stated_share_is_the_population_s_under_survey_weights(oversampled):
    everyone = Groups(300, 0, related=0).sample(100, 1)
    share = 1 - everyone.groupby("group").y.var().mean() / everyone.y.var()
    far = (0.8 * everyone.x1 - 0.4 * everyone.x2).abs()
    chance = 1 + 4.0 * (far > 1.2 if oversampled == "tails" else far < 0.5)
    drawn = np.random.default_rng(2).random(len(far)) < 0.2 * chance / chance.mean()
    frame = everyone.assign(w=1 / chance)[drawn]
    options = {"weights": "w", "between_share": share, "same_units": False}
    fit = latent(frame, pairs_inside(frame, 18_000, 3), target=everyone.y, **options)
    oracle = smf.wls(FORMULA, frame, weights=frame.w).fit().params
    assert slope_ratio(fit.params, oracle, everyone) == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize(
    ("shape", "absorb"), [("skewed", ["group", "year"]), ("counts", "group")]
)
def test_all_pairs_give_the_linked_fixed_effects_fit(shape, absorb):
    frame = Groups(20, 0, shape=shape).sample(6, 1).iloc[5:]
    frame = frame.assign(year=np.random.default_rng(0).integers(4, size=len(frame)))
    fit = latent(frame, all_pairs(frame.y), absorb=absorb)
    dummies = " + ".join(f"C({name})" for name in np.ravel(absorb))
    oracle = smf.ols(f"{FORMULA} + {dummies}", frame).fit().params
    assert list(fit.params.index) == ["x1", "x2", "x3"]
    assert_allclose(fit.params, oracle[fit.params.index], atol=0.005)
    assert "1 singleton" in fit.summary().as_text()


@pytest.mark.usefixtures("unwarned")
@pytest.mark.parametrize(
    ("source", "absorb"),
    [("all pairs", "group"), ("measured", "group"), ("measured", ["group", "year"])],
)
def test_poisson_effects_are_absorbed_as_dummies_would_be(absorb, source, tmp_path):
    frame = Groups(30, 0, shape="skewed").sample(6, 1)
    frame = frame.assign(year=frame.index % 4, hours=1 + frame.index % 5)
    options = {"family": "poisson", "exposure": "hours", "groups": "group"}
    pairs = all_pairs(frame.y)
    if source == "measured":
        pairs, options["known"] = pairs[::50], frame.y
    fit = ucreg.UncoupledGLM.from_formula(
        FORMULA, frame, frame.y, pairs, absorb=absorb, same_units=True, **options
    ).fit("latent", cov_type="sandwich")
    dummies = " + ".join(f"C({name})" for name in np.ravel(absorb))
    oracle = smf.glm(
        f"{FORMULA} + {dummies}",
        frame,
        family=sm.families.Poisson(),
        exposure=frame.hours,
    ).fit(cov_type="cluster", cov_kwds={"groups": frame.group, "use_correction": False})
    assert_allclose(fit.params, oracle.params[fit.params.index], atol=0.005)
    # The others allow for leverage, which the oracle ignores.
    tolerance = 1e-3 if (source, absorb) == ("measured", "group") else 0.05
    assert_allclose(fit.bse, oracle.bse[fit.params.index] * np.sqrt(30 / 29), tolerance)
    assert fit.fittedvalues.mean() == pytest.approx(frame.y.mean())
    assert_allclose(np.exp(fit.predict(which="linear")), fit.fittedvalues)
    margins = fit.get_margeff()
    assert_allclose(margins.margeff, frame.y.mean() * fit.params, rtol=1e-5)
    assert_allclose(margins.margeff_se, frame.y.mean() * fit.bse, rtol=1e-5)
    low, high = (fit.predict(frame.assign(x3=value)).mean() for value in (0, 1))
    assert fit.get_margeff(dummy=True).margeff["x3"] == pytest.approx(high - low)
    held = fit.get_margeff(atexog={"x3": 1}).margeff["x1"]
    assert held == pytest.approx(high * fit.params["x1"], rel=1e-5)
    fit.save(tmp_path / "fit")
    assert_allclose(ucreg.load(tmp_path / "fit").predict(frame), fit.fittedvalues)


def test_ra_absorbs_effects_as_dummies_would_be_if_pairs_are_random():
    frame = Groups(40, 0).sample(10, 1)
    pairs = ucreg.uncouple(frame, "y", 4000, rng=0)[2]
    absorbed = model_with(frame, pairs, absorb="group").fit("ra", cov_type="sandwich")
    dummies = model_with(frame, pairs, FORMULA + " + C(group)").fit(
        "ra", cov_type="sandwich"
    )
    assert_allclose(absorbed.params, dummies.params[absorbed.params.index])
    assert_allclose(absorbed.bse, dummies.bse[absorbed.params.index], rtol=0.1)
    assert "x1" in absorbed.summary().as_text()
    mostly_inside = model_with(frame, pairs_inside(frame, 4000, 0, 0.3), absorb="group")
    with pytest.raises(ucreg.InputError, match="random pairs.*stay inside"):
        mostly_inside.fit("ra")
    with pytest.raises(ucreg.InputError, match="not linear"):
        absorbed.model.fit("tt")


@pytest.mark.usefixtures("unwarned")
@pytest.mark.parametrize(("source", "q"), [(by_means, 0.25), (by_targets, 0.8)])
def test_small_groups_give_the_linked_quantiles_and_shares(source, q):
    frame = Groups(500, 0, shape="skewed").sample(8, 1)
    pairs, options = pairs_inside(frame, 10_000, 2), source(frame)
    share = "I(1.0 * (y < 0.8)) ~ x1 + x2 + x3"
    fit = latent(frame, pairs, share, **options)
    assert slope_error(fit.params, linked(frame, share), frame) < 0.08
    model = ucreg.UncoupledQuantReg.from_formula(
        FORMULA,
        frame,
        options.pop("target", frame.y),
        pairs,
        same_units=True,
        **options,
    )
    expected = smf.quantreg(FORMULA, frame).fit(q=q).params
    assert slope_error(model.fit(q, cov_type="none").params, expected, frame) < 0.08


@pytest.mark.parametrize("left", ["np.log(y)", "I(1.0 * (y < 0.8))"])
def test_measured_rows_overrule_what_the_model_makes_of_the_means(left):
    frame, formula = (
        Groups(60, 0, shape="skewed").sample(8, 1),
        f"{left} ~ x1 + x2 + x3",
    )
    pairs = pairs_inside(frame, 900, 2)
    fit = latent(frame, pairs, formula, known=frame.y, **by_means(frame))
    assert_allclose(fit.params, linked(frame, formula))


def test_all_pairs_inside_groups_with_their_own_values_give_it_too():
    frame = Groups(30, 0, shape="skewed").sample(6, 1)
    pairs = pd.concat(all_pairs(y) for _, y in frame.groupby("group").y)
    fit = latent(frame, pairs, absorb="group", **by_targets(frame))
    assert_allclose(fit.params, within(frame), atol=0.005)
    assert fit.diagnostics.disclosure > 0.95
    assert "groups' targets" in findings(fit)["disclosure"]


def test_weighted_absorption_matches_weighted_least_squares():
    frame = Groups(15, 0).sample(8, 1).assign(w=lambda f: 1 + f.index % 3)
    target = ucreg.Marginal.from_sample(frame.y, weights=frame.w)
    fit = latent(frame, all_pairs(frame.y), target=target, weights="w", absorb="group")
    oracle = smf.wls(FORMULA + " + C(group)", frame, weights=frame.w).fit().params
    assert_allclose(fit.params, oracle[fit.params.index], atol=0.01)


def test_an_empty_list_absorbs_nothing():
    frame = Groups(15, 0).sample(8, 1)
    pairs = ucreg.uncouple(frame, "y", 500, rng=0)[2]
    assert_allclose(latent(frame, pairs, absorb=[]).params, latent(frame, pairs).params)


def test_means_in_money_serve_a_logarithm():
    frame, formula = (
        Groups(400, 0, shape="skewed").sample(10, 1),
        "np.log(y) ~ x1 + x2 + x3",
    )
    fit = latent(frame, pairs_inside(frame, 12_000, 2), formula, **by_means(frame))
    assert_allclose(fit.params, linked(frame, formula), atol=0.025)


def test_targets_may_be_a_mix_and_fix_the_raw_gap():
    frame = Groups(3, 0, shape="skewed").sample(500, 1)
    first, second, third = (y for _, y in frame.groupby("group").y)
    table = ucreg.Marginal.from_quantiles(
        second.quantile(np.arange(1, 10) / 10), mean=second.mean()
    )
    law = stats.lognorm(np.log(third).std(), scale=np.exp(np.log(third).mean()))
    options = {
        "target": {2: law, 0: first, 1: table},
        "target_by": "group",
        "same_units": False,
    }
    pairs = pairs_inside(frame, 4000, 2)
    raw = latent(frame, pairs, "y ~ 0 + C(group)", **options)
    assert_allclose(raw.params, [first.mean(), second.mean(), law.mean()])
    assert (
        slope_error(latent(frame, pairs, **options).params, linked(frame), frame) < 0.08
    )


def test_the_noise_of_groups_samples_reaches_the_intervals():
    groups = Groups(2, 0)
    frame = groups.sample(1000, 1)
    pairs, gaps = pairs_inside(frame, 3000, 2), []
    for size in (80, 8000):
        target = groups.sample(size, 3).groupby("group").y
        model = model_with(
            frame, pairs, "y ~ C(group)", target, target_by="group", same_units=False
        )
        gaps.append(
            model.fit("latent", n_boot=299, rng=0).bse.iloc[1]
            / np.sqrt(target.var().sum() / size)
        )
    assert_allclose(gaps, 1, atol=0.15)


def test_some_groups_may_lack_a_mean():
    frame = Groups(300, 0).sample(12, 1)
    some = frame.groupby("group").y.mean().iloc[::2]
    fit = latent(
        frame, pairs_inside(frame, 10_000, 2), target_by="group", group_means=some
    )
    assert slope_error(fit.params, linked(frame), frame) < 0.07
    assert "150 means" in fit.summary().as_text()


def with_rural(size=10):
    frame = Groups(2400 // size, 0).sample(size, 1).assign(rural=lambda f: f.group % 2)
    return frame.assign(y=frame.y - 0.8 * frame.rural)


@pytest.mark.parametrize("source", ["means", "targets", "across", "known"])
def test_constant_terms_are_allowed_when_something_shows_them(source):
    frame, formula = with_rural(), FORMULA + " + rural"
    options = {
        "means": by_means(frame),
        "targets": by_targets(frame),
        "across": {"target_by": "group"},
        "known": {"known": frame.y.iloc[::3]},
    }[source]
    pairs = pairs_inside(frame, 7000, 2, 0.3 * (source == "across"))
    fit = model_with(frame, pairs, formula, **options).fit("latent", n_boot=99, rng=0)
    assert fit.params["rural"] == pytest.approx(
        linked(frame, formula)["rural"], abs=0.12
    )
    assert 0 < fit.bse["rural"] < 0.15
    if source != "known":
        by_kind = fit.predict(which="mean").groupby(frame.rural).mean()
        assert_allclose(by_kind, frame.groupby("rural").y.mean(), atol=0.1)


@ucreg.confirm("nonrandom-pairs")
@pytest.mark.parametrize("options", [{}, {"between_share": 0.3}, {"target_by": "half"}])
def test_constant_terms_are_refused_otherwise(options):
    frame = with_rural().assign(half=lambda f: f.group // 120)
    pairs = pairs_inside(frame, 5000, 2)
    if (
        "target_by" in options
    ):  # Means of larger groups say nothing of what varies in them.
        options = options | {"group_means": frame.groupby("half").y.mean()}
    with pytest.raises(ucreg.InputError, match="'rural' never differs"):
        model_with(frame, pairs, FORMULA + " + rural", **options)
    with pytest.raises(
        ucreg.InputError, match="'rural' of index_formula never differs"
    ):
        point(model_with(frame, pairs, **options), "latent", index_formula="rural")


def test_means_of_larger_groups_do_not_tell_the_levels():
    frame = with_rural().assign(half=lambda f: f.group // 120)
    told = {"target_by": "half", "group_means": frame.groupby("half").y.mean()}
    with pytest.raises(AmbiguousInputError, match="inside the groups of 'group'"):
        latent(frame, pairs_inside(frame, 7000, 2), **told)


@pytest.mark.parametrize(("absorb", "means"), [(None, True), ("group", False)])
def test_measured_rows_correct_biased_raters_inside_groups(absorb, means):
    frame = Groups(400, 0).sample(10, 1)
    pairs = pairs_inside(frame.assign(seen=frame.y + frame.x2), 9000, 2, value="seen")
    options = by_means(frame) if means else {"target_by": "group"}
    truth = within(frame) if absorb else linked(frame)
    some, every = (
        latent(frame, pairs, known=frame.y.iloc[::k], absorb=absorb, **options)
        for k in (3, 1)
    )
    assert slope_error(some.params, truth, frame) < 0.12
    assert_allclose(every.params, truth, atol=1e-8)
    assert "rater-bias" in findings(some)


def test_absorbed_terms_are_reported_and_predictions_are_at_the_average_effect(
    tmp_path,
):
    frame = with_rural()
    with pytest.warns(ucreg.DroppedDataWarning, match="1 absorbed column .'rural'"):
        model = model_with(
            frame,
            pairs_inside(frame, 5000, 2),
            FORMULA + " + rural",
            absorb="group",
            **by_means(frame),
        )
    fit = model.fit("latent", n_boot=50, rng=0)
    assert "also absorb 'Intercept', 'rural'" in text_of(fit)
    assert list(fit.wald_test_terms().table.index) == ["x1", "x2", "x3"]
    linear = frame[fit.params.index] @ fit.params
    assert_allclose(fit.fittedvalues, linear - linear.mean() + frame.y.mean())
    fit.save(tmp_path / "fit")
    assert_allclose(ucreg.load(tmp_path / "fit").predict(frame), fit.fittedvalues)
    with pytest.raises(ucreg.InputError, match="absorb="):
        fit.predict(which="mean")


@pytest.mark.parametrize(
    ("source", "absorb"), [(by_means, "group"), (by_targets, None)]
)
def test_a_saved_file_holds_nothing_about_any_group(source, absorb, tmp_path):
    frame = Groups(80, 0, shape="skewed").sample(3, 1).iloc[2:]
    frame = frame.assign(group="hamlet-" + frame.group.astype(str))
    model = model_with(
        frame, pairs_inside(frame, 600, 2), absorb=absorb, **source(frame)
    )
    model.fit("latent", n_boot=50, rng=0).save(tmp_path / "fit")
    text = (tmp_path / "fit").read_text()
    saved = np.array(re.findall(r"-?\d+\.\d+(?:e-?\d+)?", text), dtype=float)
    private = np.r_[frame.y, frame.groupby("group").y.mean()]
    assert "hamlet-" not in text
    assert np.abs(saved[:, None] - private).min() > 1e-11


def test_small_groups_means_add_to_disclosure():
    frame = Groups(600, 0, shape="skewed").sample(2, 1)
    pairs = ucreg.uncouple(frame, "y", 1200, rng=0)[2]
    plain, told = (
        latent(frame, pairs, **o).diagnostics.disclosure for o in ({}, by_means(frame))
    )
    assert told > plain + 0.04


FRAME = Groups(12, 0, shape="skewed").sample(20, 1)
INSIDE, MEANS = pairs_inside(FRAME, 700, 2), FRAME.groupby("group").y.mean()
SAMPLES = dict(list(FRAME.groupby("group").y))
BY = {"target_by": "group"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            BY | {"target": {k: SAMPLES[k] for k in range(11)}},
            "no values for 1 level.*11",
        ),
        (BY | {"target": SAMPLES | {"x": [1, 2]}}, "level that 'group' lacks: 'x'"),
        (BY | {"target": SAMPLES | {3: [np.nan]}}, "no values for 1 level.*: 3"),
        (BY | {"target": SAMPLES | {3: ["a"]}}, "target of 3 must hold numbers"),
        (BY | {"target": SAMPLES | {3: [1, 2]}}, "numbers differ for 3"),
        (BY | {"target": SAMPLES, "group_means": MEANS}, "cannot be combined"),
        ({"target": SAMPLES}, "target_by="),
        ({"group_means": MEANS}, "needs target_by="),
        (BY | {"group_means": MEANS * 1000}, "cannot have"),
        (BY | {"group_means": np.log(MEANS)}, "own scale"),
        (BY | {"group_means": MEANS + 1}, "average .* the pooled target's mean"),
        (BY | {"group_means": MEANS * 0 + np.r_[[0.5] * 10, 5, 5]}, "vary .* as much"),
        (BY | {"group_means": MEANS.rename(str)}, "lacks: '0'"),
        (BY | {"group_means": MEANS.head(3)}, "only 3 levels"),
        (BY | {"group_means": pd.concat([MEANS, MEANS.head(1)])}, "repeats 0"),
        (BY | {"group_means": MEANS.to_numpy()}, "Series or dict"),
        (BY | {"group_means": MEANS, "between_share": 0.3}, "cannot be combined"),
        (BY, "group_means=.*known=.*between_share="),
        ({"absorb": "group"}, "target_by=.*pairs across.*known=.*between_share="),
        ({"absorb": "grop"}, "It has .*'group'"),
        ({"absorb": 3}, "got 3"),
        ({"between_share": 30}, "share from 0"),
        ({"between_share": (0.5, 0.2)}, r"\(low, high\)"),
        ({"between_share": "some"}, "finite number"),
    ],
)
def test_bad_groups_are_refused(options, message):
    with pytest.raises(ucreg.InputError, match=message):
        model_with(FRAME, INSIDE, **options)


@pytest.mark.usefixtures("unwarned")
@pytest.mark.parametrize("shape", ["ratings", "counts"])
@pytest.mark.parametrize("source", ["some means", "share", "a few pairs"])
def test_a_tied_target_takes_every_source_of_the_groups_levels(source, shape):
    frame = Groups(100, 0, 0.5 * (source != "share"), shape=shape).sample(20, 1)
    inside = frame.groupby("group").z.var().mean()
    options = (
        BY
        | {
            "some means": {"group_means": frame.groupby("group").y.mean()[::2]},
            "share": {"between_share": 1 - inside / frame.z.var()},
            "a few pairs": {},
        }[source]
    )
    pairs = pairs_inside(frame, 6000, 2, 0.1 * (source == "a few pairs"))
    model = model_with(frame, pairs, absorb="group", **options)
    fit = model.fit("latent", cov_type="sandwich")
    assert fit.converged
    assert (abs(fit.params - within(frame)) < 2.5 * fit.bse).all()
    assert slope_error(fit.params, within(frame), frame) < 0.12


@pytest.mark.usefixtures("unwarned")
@pytest.mark.parametrize("source", ["means", "share"])
def test_many_ties_do_not_lock_groups_at_the_wrong_ratings(source):
    ratios = []
    for seed in range(4):
        frame = Groups(40, seed, 0, "ratings").sample(20, seed + 4)
        share = 1 - frame.groupby("group").z.var().mean() / frame.z.var()
        options = by_means(frame) if source == "means" else {"between_share": share}
        fit = latent(frame, pairs_inside(frame, 4800, seed), **BY | options)
        ratios.append(slope_ratio(fit.params, linked(frame), frame))
    assert np.mean(ratios) == pytest.approx(1, abs=0.01 if source == "means" else 0.07)


def far_apart(seed, share, across, target):
    """Give groups whose effects have this share of the variance, and their pairs."""
    rng, group = np.random.default_rng(seed), np.arange(900) // 15
    x1, e = rng.standard_normal((2, 900))
    z = np.sqrt(share) * rng.standard_normal(60)[group]
    z += np.sqrt(1 - share) * (0.6 * x1 + 0.8 * e)
    frame = pd.DataFrame({"x1": x1, "z": z, "y": target(z), "group": group})
    return frame, pairs_inside(frame, 2700, rng, across)


@pytest.mark.usefixtures("unwarned")
@pytest.mark.parametrize("threshold", [0, 0.7, 1.5])
@pytest.mark.parametrize("seed", range(3))
def test_pairs_across_groups_that_nearly_separate_a_binary_target(seed, threshold):
    frame, pairs = far_apart(seed, 0.8, 0.2, lambda z: 1.0 * (z > threshold))
    fit = latent(frame, pairs, "y ~ x1", **BY)
    assert fit.converged
    assert fit.diagnostics.noise < 0.05
    assert slope_error(fit.params, linked(frame, "y ~ x1"), frame) < 0.08


def test_effects_whose_variance_runs_away_have_not_converged():
    fit = latent(*far_apart(0, 0.5, 0.2, np.exp), "y ~ x1", **BY)._checks._study.latent
    assert fit.converged
    state = replace(fit.state, values=fit.state.values | {"between": 0.99})
    assert not replace(fit, state=state).converged


@pytest.mark.usefixtures("unwarned")
@pytest.mark.parametrize("seed", range(4))
def test_groups_levels_are_not_taken_for_curvature(seed):
    frame = Groups(8, seed, shape="skewed").sample(100, seed + 4)
    fit = latent(frame, pairs_inside(frame, 2000, seed), **by_means(frame))
    assert fit.diagnostics.misfit_pvalue > 0.01


@pytest.mark.parametrize("method", ["ra", "tt"])
def test_other_methods_name_latent(method):
    with pytest.raises(ucreg.InputError, match="latent"):
        model_with(FRAME, INSIDE, **by_means(FRAME)).fit(method)


def test_rows_with_no_group_are_dropped():
    gapped = FRAME.assign(group=FRAME.group.mask(FRAME.index == 0))
    with pytest.warns(ucreg.DroppedDataWarning, match="1 row .*target_by="):
        model_with(gapped, INSIDE, **by_means(FRAME))


@pytest.mark.parametrize("same_units", [False, True])
def test_intervals_for_tiny_absorbed_groups_are_centred(same_units):
    groups = Groups(300, 0)
    frame = groups.sample(3, 1)
    target = (frame if same_units else groups.sample(3, 2)).groupby("group").y
    options = {"target_by": "group", "absorb": "group", "same_units": same_units}
    model = model_with(frame, pairs_inside(frame, 1500, 2), target=target, **options)
    fit = model.fit("latent", n_boot=99, rng=0)
    assert (abs(fit.bootstrap_params.mean() - fit.params) < 0.5 * fit.bse).all()
    assert slope_error(fit.params, within(frame), frame) < 0.15


def test_small_tables_are_added_up():
    frame, formula = (
        Groups(150, 0, shape="skewed").sample(12, 1),
        "np.log(y) ~ x1 + x2 + x3",
    )
    edges = [0, 0.4, 0.8, 1.4, 2.4, 4, 30]
    tables = {
        k: ucreg.Marginal.from_brackets(
            edges, np.histogram(y, edges)[0], mean=y.mean(), n=12
        )
        for k, y in frame.groupby("group").y
    }
    fit = latent(
        frame, pairs_inside(frame, 6000, 2), formula, tables, target_by="group"
    )
    assert slope_error(fit.params, linked(frame, formula), frame) < 0.06


def test_true_answers_inside_groups_raise_no_false_findings():
    frame = with_rural().assign(y=lambda f: 1.0 * (f.y > 0))
    fit = latent(
        frame, pairs_inside(frame, 5000, 2), FORMULA + " + rural", **by_means(frame)
    )
    assert not {"few-pairs", "excess-ties", "nonrandom-pairs"} & set(findings(fit))


def test_means_of_another_year_get_a_warning():
    with pytest.raises(ucreg.AmbiguousInputError, match="one year and population"):
        model_with(FRAME, INSIDE, group_means=1.15 * MEANS, **BY)


def test_a_derived_mean_carries_the_noise_of_the_pooled_sample():
    rng, n, m = np.random.default_rng(0), 1000, 100

    def draw(size):
        g, x = np.arange(size) % 2, rng.normal(size=size)
        return pd.DataFrame({"g": g, "x": x, "y": g + x + rng.normal(size=size)})

    frame, target = draw(n), draw(m).y
    i = rng.integers(n, size=3000)
    j = (i + 2 * rng.integers(1, n // 2, size=3000)) % n
    swap = frame.y.to_numpy()[i] < frame.y.to_numpy()[j]
    pairs = np.c_[np.where(swap, j, i), np.where(swap, i, j)]
    fit = ucreg.UncoupledOLS.from_formula(
        "y ~ x + g", frame[["x", "g"]], target, pairs, target_by="g", group_means={0: 0}
    ).fit("latent", cov_type="sandwich")
    assert_allclose(fit.bse["g"], target.std() / np.sqrt(m) / 0.5, rtol=0.05)
