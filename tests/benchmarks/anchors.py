"""Pairs that stay inside villages, and three anchors that all villages share."""

import itertools

import pandas as pd

import ucreg

from ..simulate import (
    FORMULA,
    Groups,
    against_anchors,
    anchors_of,
    covers,
    linked,
    slope_error,
    slope_ratio,
    with_anchors,
)
from . import villages
from .common import repeat, show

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
    return {
        "error": slope_error(fit.params, linked(frame), frame),
        "size": slope_ratio(fit.params, linked(frame), frame),
        "coverage": covers(fit, truth).drop("Intercept").mean(),
    }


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
    show(rows, title="Simulated villages of twelve")
