"""What some habits of fieldwork do to slopes and intervals, on simulated data."""

import numpy as np
import pandas as pd

import ucreg
from ucreg._estimators.latent.answers.simulate import random_lists

from ..simulate import (
    FORMULA,
    SD_Y,
    about_the_same,
    covers,
    linked,
    model_of,
    people,
    point,
    slope_ratio,
)
from .common import arguments, repeat, show

TRUTH = pd.Series({"Intercept": 0, "x1": 0.8, "x2": -0.4, "x3": 0.6})
N_STRATA, CLUSTERS_EACH, CLUSTER_SIZE = 20, 4, 10
#: The shares of the variance of x1, x2 and e that strata, clusters and people hold.
SHARES = 0.25, 0.15, 0.6
VAGUE = [
    ("normal", 2, 0.0, "pairwise"),
    ("lognormal", 2, 0.5, "pairwise"),
    ("lognormal", 5, 0.0, "pairwise"),
    ("lognormal", 5, 0.5, "ranks"),
    ("zeros", 2, 0.0, "pairwise"),
    ("lognormal", 2, 0.0, "don't know"),
]


def scored(rng, frame, pairs, method="latent", intervals=True):
    """Fit with a separate target, large enough to add little to the intervals."""
    target = people(5000, rng)["y"]
    model = ucreg.UncoupledOLS.from_formula(FORMULA, frame, target, pairs)
    fit = model.fit(method, n_boot=199, rng=rng) if intervals else point(model, method)
    return {
        "slopes / truth": slope_ratio(fit.params, TRUTH, frame),
        "coverage": covers(fit, TRUTH)[1:].mean() if intervals else np.nan,
    }


def averaged(runs, **case):
    return [
        case | {"reading": name} | dict(pd.DataFrame(run[name] for run in runs).mean())
        for name in runs[0]
    ]


def vague(rng, shape, size, noise, kind):
    """A fifth of the answers are ties. Ratios are to these rows' own linked slopes."""
    frame = people(1000, rng, shape)
    lists = random_lists(1000, 3000 if size == 2 else 500, size, rng)
    pairs = about_the_same(frame, lists, noise, rng, kind=kind)
    readings, found = {"kept": pairs}, {}
    if (shape, size, noise, kind) == VAGUE[0]:
        readings |= {"dropped": pairs[~pairs.tie], "kept, RA": pairs}
    for name, given in readings.items():
        fit = ucreg.UncoupledOLS.from_formula(
            FORMULA, frame, frame.y, given, same_units=True
        ).fit("ra" if "RA" in name else "latent", cov_type="sandwich")
        found[name] = {
            "converged": fit.converged,
            "slopes / linked": slope_ratio(fit.params, linked(frame), frame),
            "coverage": covers(fit, linked(people(200_000, 0, shape)))[1:].mean(),
        }
    return found


def partial_orders(rng, noise):
    """Raters see five people with noise, and name only some places."""
    frame = people(400, rng)
    shown = rng.random((400, 400)).argsort(axis=1)[:, :5]
    seen = frame["y"].to_numpy()[shown] + noise * SD_Y * rng.normal(size=shown.shape)
    place = (-seen).argsort(axis=1).argsort(axis=1).ravel() + 1
    lists = pd.DataFrame({"task": np.repeat(np.arange(400), 5), "id": shown.ravel()})

    def read(rank):
        how = {"item": "id", "rank": "rank", "by": "task", "larger_rank_is": "lower"}
        return ucreg.pairs_from_rankings(lists.assign(rank=rank), **how)

    ends, top = read(2 - (place == 1) + (place == 5)), read(np.minimum(place, 3))
    readings = {
        "best-worst": ends[~ends["tie"]],
        "best-worst, no list_id": ends[~ends["tie"]].drop(columns="list_id"),
        "best-worst, the rest tied": ends,
        "best-worst, the rest skipped": read(np.where(place % 4 == 1, place, np.nan)),
        "top two": top[~top["tie"]],
        "top two, the rest skipped": read(np.where(place <= 2, place, np.nan)),
    }
    return {
        name: scored(rng, frame, pairs, intervals="the rest" not in name)
        for name, pairs in readings.items()
    }


def stratified(rng):
    """Draw clusters anew from the same strata."""
    cluster = np.repeat(np.arange(N_STRATA * CLUSTERS_EACH), CLUSTER_SIZE)
    strata = np.random.default_rng(0).standard_normal((3, N_STRATA))
    strata = (strata - strata.mean(1, keepdims=True)) / strata.std(1, keepdims=True)
    parts = (
        strata[:, cluster // CLUSTERS_EACH],
        rng.standard_normal((3, cluster[-1] + 1))[:, cluster],
        rng.standard_normal((3, len(cluster))),
    )
    x1, x2, e = np.tensordot(np.sqrt(SHARES), parts, 1)
    frame = pd.DataFrame({"x1": x1, "x2": x2, "x3": 1.0 * (rng.random(len(e)) < 0.4)})
    frame = frame.assign(y=frame @ TRUTH[1:] + e, cluster=cluster)
    frame["stratum"] = cluster // CLUSTERS_EACH
    seed, fits = rng.integers(2**32), {}
    for name, strata in {"groups": None, "groups, strata": "stratum"}.items():
        design = {"groups": "cluster", "strata": strata}
        model = model_of(frame, 4000, seed, same_units=True, **design)
        for method in ("latent", "ra"):
            fit = model.fit(method, n_boot=99, rng=rng)
            fits[method, name] = fit.params, fit.bse
    return fits


def strata(options):
    runs, rows = repeat(options, stratified), []
    for method, groups in sorted(runs[0]):
        params, bse = (pd.DataFrame(r[method, groups][k] for r in runs) for k in (0, 1))
        rows.append({"method": method, "design": groups, **bse.mean() / params.std()})
    title = (
        "Reported s.e. over true spread; 20 strata, 4 clusters of 10 rows in each, "
        f"4,000 pairs; {options.repeats} studies"
    )
    show(rows, 2, title)


if __name__ == "__main__":
    options = arguments(__doc__, 300)
    rows = []
    for case in VAGUE:
        labels = dict(zip(("target", "list", "noise", "ties"), case, strict=True))
        rows += averaged(repeat(options, vague, *case), **labels)
    show(rows, title='A fifth of answers are "about the same"; 1,000 rows')
    rows = []
    for noise in (0.0, 0.5):
        rows += averaged(repeat(options, partial_orders, noise), noise=noise)
    show(rows, title="Partial orders under latent; 400 rows, 400 lists of 5")
    options.repeats *= 4  # A spread takes more studies to measure than a mean.
    strata(options)
