"""Warnings for fits that may be wrong, notes for the rest, and no false alarms."""

import numpy as np
import pandas as pd
import pytest

import ucreg
from ucreg._estimators.latent.simulate import random_lists

from ..simulate import (
    FORMULA,
    answer,
    fielded,
    linked,
    model_of,
    own_answers,
    pairs_inside,
    people,
    point,
    slope_ratio,
    text_of,
)


def fit_of(frame, pairs, method="latent", target=None, **options):
    target = frame.y if target is None else target
    model = ucreg.UncoupledOLS.from_formula(
        FORMULA, frame, target, pairs, same_units=True, **options
    )
    return point(model, method)


def severities(fit):
    return {finding.code: finding.severity for finding in fit.diagnostics.findings}


def test_what_is_allowed_for_is_a_note_and_warnings_come_first():
    frame = people(600)
    pairs = ucreg.uncouple(frame, "y", 900, list_size=4, noise=0.6, rng=0)[2]
    assert severities(fit_of(frame, pairs))["noisy-answers"] == "note"
    frame["y"] += 100  # Everyone is then placed within a tenth, which is a note.
    ra = fit_of(frame, pairs, "ra")
    assert severities(ra)["noisy-answers"] == "warning"
    lines = [note.split(":")[0] for note in ra.summary().notes if "] " in note]
    assert lines == sorted(lines, reverse=True) and set(lines) == {"Warning", "Note"}


@pytest.mark.parametrize("errors", [{"noise": 0.6}, {"error_rate": 0.15}])
def test_raters_who_plainly_disagree_are_warned_of_unless_they_are_checked(errors):
    frame = people(600)
    pairs = ucreg.uncouple(frame, "y", 3000, rng=0, **errors)[2]
    words = r"describe what raters perceive.*known=.*bounds="
    with pytest.warns(ucreg.InferenceWarning, match=words):
        fit_of(frame, pairs)
    bounds = own_answers(frame.y, "five brackets", 0)
    for check in {"known": frame.y[:100]}, {"bounds": bounds}:
        assert "warning" not in severities(fit_of(frame, pairs, **check)).values()


def test_slight_noise_and_known_flips_are_no_disagreement():
    frame = people(1000)
    slight = ucreg.uncouple(frame, "y", 4000, noise=0.15, rng=0)[2]
    flipped = ucreg.randomize_answers(
        ucreg.uncouple(frame, "y", 1500, rng=0)[2], 6, rng=0
    )
    for pairs in slight, flipped:
        assert severities(fit_of(frame, pairs)).get("wrong-answers") != "warning"


@ucreg.confirm("nonrandom-pairs")
def test_no_finding_advises_what_is_in_use():
    frame = people(600, 0, "curved").assign(group=lambda f: f.index // 6)
    model = model_of(frame, 4000, error_rate=0.1)
    fits = [
        point(model, "latent", noise=0.8, error_rate=0, index="linear"),
        fit_of(frame, pairs_inside(frame, 1500, 0), groups="group"),
    ]
    messages = [f.message for fit in fits for f in fit.diagnostics.findings]
    assert len(messages) >= 4 and not any('method="latent"' in m for m in messages)


def test_a_thin_round_of_lists_is_random():
    frame = people(800)
    pairs = fielded(ucreg.design_lists(frame, 220, 5, rng=0)[:900], frame.y, 0, 0)
    for method in ("latent", "ra"):
        assert "nonrandom-pairs" not in severities(fit_of(frame, pairs, method))


def test_a_top_three_of_ten_is_random_for_latent_alone():
    frame, rng = people(600), np.random.default_rng(0)
    lists = pd.DataFrame({"id": random_lists(600, 300, 10, rng).ravel()})
    lists["task"], lists["y"] = lists.index // 10, frame.y.to_numpy()[lists.id]
    lists["rank"] = lists.groupby("task").y.rank(ascending=False).clip(upper=4)
    how = {"item": "id", "rank": "rank", "by": "task", "larger_rank_is": "lower"}
    pairs = ucreg.pairs_from_rankings(lists, **how).query("not tie")
    assert "nonrandom-pairs" not in severities(fit_of(frame, pairs))
    assert severities(fit_of(frame, pairs, "ra"))["nonrandom-pairs"] == "warning"


@pytest.mark.parametrize(("first", "clusters"), [(500, "person"), (900, None)])
def test_pairs_within_named_waves_are_allowed_for(first, clusters):
    frame = people(1000).assign(wave=lambda f: 1 * (f.index >= first))
    frame = frame.assign(
        x3=frame.wave, y=frame.y + frame.wave, person=frame.index % first
    )
    rng, parts = np.random.default_rng(0), [own for _, own in frame.groupby("wave")]
    pairs = pd.concat(
        ucreg.uncouple(own, "y", 2 * len(own), rng=rng)[2] for own in parts
    )
    options = {
        "target": frame.groupby("wave").y,
        "target_by": "wave",
        "groups": clusters,
    }
    assert "nonrandom-pairs" not in severities(fit_of(frame, pairs, **options))


@ucreg.confirm("nonrandom-pairs")
def test_another_tools_complete_log_is_valid_and_a_thinned_one_is_not():
    frame, rng = people(600), np.random.default_rng(0)
    rounds, score = [], np.zeros(600)
    for _ in range(12):  # A Swiss tournament pairs those with equal scores.
        order = np.lexsort((rng.random(600), score))
        rounds.append(answer(frame.y, order[::2], order[1::2]))
        score[rounds[-1].higher] += 1
    whole, late = fit_of(frame, pd.concat(rounds)), fit_of(frame, pd.concat(rounds[5:]))
    assert slope_ratio(whole.params, linked(frame), frame) == pytest.approx(1, abs=0.03)
    assert "warning" not in severities(whole).values()
    assert "complete log" in str(whole.summary()).replace("\n  ", " ")
    assert abs(slope_ratio(late.params, linked(frame), frame) - 1) > 0.1
    assert "warning" in severities(late).values()


def test_the_inconsistent_share_is_at_least_what_repeats_prove():
    frame, rng = people(300, 0, "binary"), np.random.default_rng(0)
    lists = np.tile(random_lists(300, 600, 2, rng), (3, 1))
    pairs = answer(frame.y, *rng.permuted(lists, axis=1).T).drop(columns="tie")
    low, high = np.sort(pairs.to_numpy()).T
    wins = pd.Series(pairs.higher == low).groupby([low, high]).agg(["sum", "size"])
    proved = np.minimum(wins["sum"], wins["size"] - wins["sum"]).sum() / len(pairs)
    found = fit_of(frame, pairs).diagnostics
    assert min(found.error_rate, found.error_rate_interval[0]) >= proved - 1e-9 > 0.1


def test_a_summary_shows_only_what_bears_on_its_method(fits):
    latent, ra, tt = (str(fits[method].summary()) for method in ("latent", "ra", "tt"))
    assert "Rank linearity" not in latent and "Latent index" not in ra + tt
    assert "line:" in ra and "line:" not in tt and "in the target's units" in latent
    frame = people(300, 0, "lognormal")
    parts = ucreg.uncouple(frame, "y", 600, rng=0)
    fit = point(ucreg.UncoupledOLS.from_formula("np.log(y) ~ x3", *parts), "latent")
    assert "latent index lacks" not in text_of(fit)
    assert "on the scale of np.log(y)" in str(fit.summary())
    panels = ucreg.plot_diagnostics(fit)
    assert len(panels[0].lines) == 1 and all(panel.lines for panel in panels)
