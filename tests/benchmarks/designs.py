"""The survey designs of the calibration benchmark.

A design gives a population, from which the true coefficients are computed, and draws
studies of it.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

import ucreg

from .. import simulate
from ..simulate import FORMULA, Groups, pairs_inside, people, sampled_by_outcome

EVERY = ("mean", "glm", "quantile", "share")
#: A quantile of a tied target has no standard error.
TIED = ("mean", "glm", "share")
POPULATION = 400_000


class Study(NamedTuple):
    data: pd.DataFrame
    target: object
    pairs: pd.DataFrame
    options: dict
    #: The population, if each study has groups of its own that are all there are.
    population: pd.DataFrame | None = None


class Design(NamedTuple):
    population: Callable[[], pd.DataFrame]
    draw: Callable[[np.random.Generator], Study]
    estimands: tuple[str, ...] = EVERY
    formula: str = FORMULA
    fit_options: dict | None = None


def skewed(frame):
    return frame.assign(z=frame.y, y=np.exp(0.3 * frame.y))


def regions(n, rng):
    """Draw incomes in three regions, with Gini coefficients 0.26, 0.33 and 0.42."""
    region, (x1, e) = rng.integers(3, size=n), rng.standard_normal((2, n))
    frame = pd.DataFrame(
        {"x1": x1, "x2": 1.0 * (region == 1), "x3": 1.0 * (region == 2)}
    )
    log = 0.25 * x1 + np.array([0.2, 0, -0.1])[region]
    return frame.assign(y=np.exp(log + np.array([0.4, 0.55, 0.75])[region] * e))


def rows_of(kind, n, rng):
    """Draw rows of a simulated or real population."""
    if kind == "skewed":
        return skewed(people(n, rng))
    if kind == "regions":
        return regions(n, rng)
    if kind == "clustered":
        return skewed(simulate.villages(n // 8, 8, rng))
    return simulate.draw(kind, n, rng)[0]


def at_random(kind, n_rows, n_pairs, estimands=EVERY, fit_options=None, **settings):
    """Make a design whose pairs or lists are drawn at random among all rows."""
    formula = simulate.real(kind)[1] if kind in simulate.REAL else FORMULA
    column = formula.split()[0]

    def population():
        if kind in simulate.REAL:
            return simulate.real(kind)[0]
        return rows_of(kind, POPULATION, np.random.default_rng(1))

    def draw(rng, same=False, n_target=n_rows, n_known=0, **raters):
        frame = rows_of(kind, n_rows, rng)
        data, target, pairs = ucreg.uncouple(frame, column, n_pairs, rng=rng, **raters)
        options = {"same_units": same}
        if not same:  # One row of each cluster is a simple random sample.
            target = rows_of(kind, 8 * n_target, rng)[column].iloc[::8]
        if kind == "clustered":
            options["groups"] = "group"
        if n_known:
            options["known"] = frame[column].sample(n_known, random_state=rng)
        return Study(data, target, pairs, options)

    return Design(
        population, partial(draw, **settings), estimands, formula, fit_options
    )


def weighted(kind, estimands=EVERY):
    """Make a design that samples the top of the target five times as often."""

    def draw(rng):
        frame = sampled_by_outcome(rows_of(kind, 20_000, rng), 600, rng)
        target = ucreg.Marginal.from_sample(frame.y, weights=frame.w)
        data, _, pairs = ucreg.uncouple(frame, "y", 1800, rng=rng)
        return Study(data, target, pairs, {"weights": "w", "same_units": True})

    return at_random(kind, 0, 0, estimands)._replace(draw=draw)


def _group_rows(groups, size, rng, tied):
    frame = groups.sample(size, rng)
    return frame.assign(
        y=np.floor(np.exp(0.45 * frame.z)) if tied else np.exp(0.25 * frame.z)
    )


def in_groups(source, size, estimands=EVERY, tied=False, sampled=None):
    """Make a design whose pairs stay inside groups, by what tells the groups' levels.

    Groups that are `sampled` are clusters, and others are all that there are. By
    default, small groups are sampled.
    """
    n_groups = 800 // size
    sampled = n_groups >= 30 if sampled is None else sampled
    # A stated share tells nothing of how levels relate to features.
    related = 0.0 if source == "share" else 0.5

    def population():
        return _group_rows(Groups(POPULATION // 4, 1, related), 4, 2, tied)

    def draw(rng):
        groups = Groups(n_groups, rng, related)
        frame = _group_rows(groups, size, rng, tied)
        everyone = _group_rows(groups, 40 * size, rng, tied)
        pairs = pairs_inside(
            frame, 2000, rng, {"across": 0.25, "random": 1}.get(source, 0)
        )
        target, options = frame.y, {"target_by": "group", "same_units": True}
        if source == "random":
            del options["target_by"]
        elif source == "own values":
            target = frame.groupby("group").y
        elif source.startswith("samples"):
            target = _group_rows(groups, size, rng, tied).groupby("group").y
            options["same_units"] = False
        elif source == "own means":
            options["group_means"] = frame.groupby("group").y.mean()
        elif source == "some means":
            options["group_means"] = frame.groupby("group").y.mean().iloc[::2]
        elif source == "census means":
            nation = Groups(5000, rng, related) if sampled else groups
            target = _group_rows(nation, 20_000 // nation.levels.shape[1], rng, tied).y
            options["same_units"] = False
            options["group_means"] = everyone.groupby("group").y.mean()
        elif source == "share":
            inside = everyone.groupby("group").z.var().mean()
            options["between_share"] = 1 - inside / everyone.z.var()
        if source.endswith("measured"):
            options["known"] = frame.y.sample(200, random_state=rng)
        if sampled:
            options["groups"], everyone = "group", None
        return Study(frame.drop(columns=["y", "z"]), target, pairs, options, everyone)

    return Design(population, draw, estimands)


STATED = {"noise": 0, "error_rate": 0}
PAPER = ("ra", "tt")
WITHIN = ("mean", "absorbed")

#: The latent model is right in these.
RIGHT = {
    "sparse": at_random("skewed", 1000, 300, (*EVERY, *PAPER)),
    "sparse, errors stated": at_random("skewed", 1000, 300, fit_options=STATED),
    "middle, same units": at_random("skewed", 600, 1200, same=True),
    "dense": at_random("skewed", 300, 3000, (*EVERY, *PAPER)),
    "noisy lists": at_random("skewed", 600, 400, list_size=5, noise=0.5),
    "ties": at_random("count", 600, 1200, TIED),
    "clusters": at_random("clustered", 800, 2000, (*EVERY, "ra"), same=True),
    "group means": in_groups("own means", 8, (*EVERY, "absorbed")),
    "measured rows": at_random(
        "skewed", 600, 1800, (*EVERY, "ra"), n_known=150, misjudge={"x2": 0.3}
    ),
    "40 measured rows": at_random(
        "skewed", 600, 1800, ("mean", "quantile"), n_known=40, misjudge={"x2": 0.3}
    ),
    "20,000 rows": at_random("skewed", 20_000, 20_000, ("mean", "share"), same=True),
    "weights": weighted("skewed"),
    "group samples": in_groups("samples", 8, ("mean", "quantile", "share", "absorbed")),
    "group values": in_groups("own values", 8, WITHIN),
    "census means": in_groups("census means", 20, ("mean", "quantile", "absorbed")),
    "half of the means": in_groups("some means", 8, ("mean",)),
    "pairs across groups": in_groups("across", 20, WITHIN),
    "measured in groups": in_groups("measured", 8, WITHIN),
    "stated share": in_groups("share", 8, WITHIN),
    "40 groups, samples": in_groups("samples", 20, ("mean",), sampled=False),
    "40 groups, measured": in_groups("samples, measured", 20, ("mean",), sampled=False),
    "4 groups, samples": in_groups("samples", 200, ("mean", "quantile", "share")),
    "4 groups, means": in_groups("census means", 200, ("mean",)),
    "4 groups, across": in_groups("across", 200, ("mean",)),
    "tied, group means": in_groups("own means", 8, ("mean",), tied=True),
    "tied, weights": weighted("count", ("mean",)),
    "tied, dense": at_random("count", 200, 4000, ("mean",)),
    "tied, lists": at_random("ratings", 600, 300, ("mean",), list_size=6, noise=0.5),
    "clusters, sparse": at_random("clustered", 1200, 500, ("mean", "share"), same=True),
    "groups, random pairs": in_groups("random", 10, ("absorbed", "abs. glm")),
    "binary, same units": at_random("binary", 600, 600, ("mean",), same=True),
    "ratings, 150 values": at_random("ratings", 600, 1800, ("mean",), n_target=150),
    "slips": at_random("skewed", 600, 1800, ("mean",), error_rate=0.1),
    "shared noise": at_random(
        "skewed", 600, 1200, ("mean",), {"shared_noise": 0.5}, shared_noise=0.5
    ),
}
#: The latent model is only an approximation in these.
APPROXIMATE = {
    "heteroskedastic": at_random("heteroskedastic", 1000, 2000, ("mean",)),
    "curved": at_random("curved", 1000, 2000, ("mean",)),
    "curved, sparse": at_random("curved", 2000, 300, ("mean",)),
    "curved, sparse, slips": at_random("curved", 2000, 300, ("mean",), error_rate=0.1),
    "interacting": at_random("interacting", 1000, 2000, ("mean",)),
    "regions": at_random("regions", 4000, 8000, ("gap", "q 0.1", "q 0.9"), same=True),
    "income": at_random("401ksubs", 1000, 2000, ("mean", "quantile"), same=True),
    "arrests": at_random("crime1", 1000, 2000, ("mean", "glm"), same=True),
}
DESIGNS = RIGHT | APPROXIMATE
