"""Pairs that stay inside villages, with three anchors or with each one's target."""

import itertools

import pandas as pd

import ucreg

from ..simulate import (
    FORMULA,
    Groups,
    against_anchors,
    anchors_of,
    covers,
    findings,
    linked,
    pairs_inside,
    slope_error,
    slope_ratio,
    unequal_groups,
    with_anchors,
)
from . import villages
from .common import headline, repeat, show

REPEATS = 40
#: The share of the rows that are compared with one anchor, beside their lists.
SHARES = {"each row against one": 1, "a quarter against one": 0.25}
DESIGNS = "one in each list", *SHARES


def added_to_lists(y, pairs, anchors, rng):
    """Put an anchor into each list, and give the lists in their true order."""
    lists = pairs.melt("list_id", ["higher", "lower"], value_name="item")
    lists = lists[["list_id", "item"]].drop_duplicates()
    extra = lists.drop_duplicates("list_id")
    extra = extra.assign(item=rng.choice(list(anchors), len(extra)))
    return with_anchors(y, pd.concat([lists, extra]), anchors, 0, rng)


def scores(fit, frame, truth):
    return {
        "error": slope_error(fit.params, linked(frame), frame),
        "size": slope_ratio(fit.params, linked(frame), frame),
        "coverage": covers(fit, truth).drop("Intercept").mean(),
    }


def real_trial(rng, design, households, pairs):
    y, truth = households["consumption"], linked(households, villages.FORMULA)
    anchors = anchors_of(y)
    if design in SHARES:
        asked = y.sample(frac=SHARES[design], random_state=rng)
        pairs = pd.concat([pairs, against_anchors(asked, anchors, rng)])
    else:
        pairs = added_to_lists(y, pairs, anchors, rng)
    model = villages.model_for(households, pairs, anchors=anchors, target_by="hamlet")
    params = model.fit(cov_type="none").params
    return {
        "error": slope_error(params, truth, households),
        "size": slope_ratio(params, truth, households),
    }


def simulated_trial(rng, n_groups, design, noise, truth):
    frame = Groups(n_groups, rng).sample(12, rng)
    anchors, how = anchors_of(frame.y), {"groups": "group", "rng": rng}
    if design in SHARES:
        lists = ucreg.design_lists(frame, 9 * n_groups, 4, **how)
        asked = frame.sample(frac=SHARES[design], random_state=rng).index
        singles = pd.DataFrame({"list_id": asked.astype(str), "item": asked})
        other = singles.assign(item=rng.choice(list(anchors), len(singles)))
        lists = pd.concat([lists, singles, other])
    else:
        lists = ucreg.design_lists(frame, 9 * n_groups, 4, anchors=anchors, **how)
    pairs = with_anchors(frame.y, lists, anchors, noise, rng)
    given = {"anchors": anchors, "target_by": "group", "groups": "group"}
    fit = ucreg.UncoupledOLS.from_formula(
        FORMULA, frame, frame.y, pairs, same_units=True, **given
    ).fit(cov_type="sandwich")
    return scores(fit, frame, truth)


def unequal_trial(rng, size, spread, same_units, truth):
    sizes = [size] * (1200 // size)
    frame, other = (unequal_groups(sizes, spread, rng) for _ in range(2))
    target = (frame if same_units else other).groupby("group").y
    pairs = pairs_inside(frame, 3 * len(frame), rng)
    fit = ucreg.UncoupledOLS.from_formula(
        FORMULA, frame, target, pairs, target_by="group", same_units=same_units
    ).fit(cov_type="sandwich")
    return scores(fit, frame, truth) | {"warned": "group-spread" in findings(fit)}


def unequal_spreads(options):
    truth, rows = linked(unequal_groups([500_000] * 2, 1, 0)), []
    for case in itertools.product((12, 100), (1, 2, 3), (True, False)):
        runs = pd.DataFrame(repeat(options, unequal_trial, *case, truth))
        names = "village", "spread", "same_units"
        rows.append(dict(zip(names, case, strict=True)) | runs.mean().to_dict())
    table = show(rows, title="Simulated villages, each with its target")
    headline("Pairs inside villages, with targets", table["error"], table["coverage"])


def run(options):
    households, pairs = villages.read(options.data / "villages")
    pairs, rows = villages.in_true_order(households, pairs), []
    for design in DESIGNS:
        runs = repeat(options.scaled(1 / 10), real_trial, design, households, pairs)
        runs = pd.DataFrame(runs)
        worst = {"worst error": runs["error"].max()}
        rows.append({"anchors": design} | runs.mean().to_dict() | worst)
    show(rows, title="Indonesian hamlets, in the true order")
    truth, rows = linked(Groups(200_000, 0).sample(2, 0)), []
    for n_groups, design, noise in itertools.product((80, 1600), DESIGNS, (0, 0.4)):
        own = options.scaled(1 if n_groups == 80 else 1 / 5)
        runs = pd.DataFrame(
            repeat(own, simulated_trial, n_groups, design, noise, truth)
        )
        case = {"rows": 12 * n_groups, "anchors": design, "noise": noise}
        rows.append(case | runs.mean().to_dict())
    table = show(rows, title="Simulated villages of twelve")
    headline("Pairs inside villages, with anchors", table["error"], table["coverage"])
    unequal_spreads(options)
