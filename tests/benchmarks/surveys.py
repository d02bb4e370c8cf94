"""Coverage with clusters, and recovery of the population's fit with weights."""

import itertools

import numpy as np
import pandas as pd

import ucreg

from ..simulate import (
    covers,
    linked,
    model_of,
    people,
    point,
    sampled_by_outcome,
    slope_error,
    villages,
)
from .common import arguments, repeat, show


def clustered(rng, n_groups, n_pairs, same_units, limits):
    frame = villages(n_groups, 1200 // n_groups, rng)
    target = (frame if same_units else villages(1200, 1, rng))["y"]
    seed, hits = rng.integers(2**32), {}
    for groups in ("group", None):
        model = model_of(
            frame, n_pairs, seed, target=target, same_units=same_units, groups=groups
        )
        for method, limit in limits.items():
            fit = model.fit(method, n_boot=299, rng=rng)
            hits[method + ("" if groups else " without")] = covers(fit, limit)
    return pd.DataFrame(hits).astype(int)


def clusters(options):
    huge = villages(2_000_000, 1, 1)
    limits = {"ra": point(model_of(huge, 8_000_000)).params, "latent": linked(huge)}
    rows = []
    for case in itertools.product((60, 150), (600, 6000), (False, True)):
        hits = sum(repeat(options, clustered, *case, limits)) / options.repeats
        rows.append(
            dict(zip(("clusters", "pairs", "same"), case, strict=True))
            | hits.mean().to_dict()
            | {f"{m} worst": hits[m].min() for m in limits}
        )
    show(rows, title="Coverage with groups= and without; 1,200 rows, four coefficients")


def weighted(rng, design, n_pairs, population, limits):
    frame = sampled_by_outcome(population, 2000, rng, design)
    target = ucreg.Marginal.from_sample(frame["y"], weights=frame["w"])
    model = model_of(frame, n_pairs, rng, target=target, weights="w", same_units=True)
    plain = model_of(frame, n_pairs, rng)
    outcome = {}
    for method, limit in limits.items():
        fit = model.fit(method, n_boot=199, rng=rng)
        outcome[method] = (
            fit.params,
            point(plain, method).params,
            covers(fit, limit).mean(),
        )
    return outcome


def weights(options):
    population = people(100_000, 1, "lognormal")
    huge = model_of(population, 4_000_000)
    limits = {m: point(huge, m).params for m in ("ra", "tt")} | {
        "latent": linked(population)
    }
    rows = []
    for case in itertools.product(("top", "smooth", "both tails"), (1000, 10_000)):
        runs = repeat(options, weighted, *case, population, limits)
        for method, limit in limits.items():
            with_weights, without, coverage = (
                sum(run[method][k] for run in runs) / len(runs) for k in range(3)
            )
            rows.append(
                {"oversampled": case[0], "pairs": case[1], "method": method}
                | {"bias": slope_error(with_weights, limit, population)}
                | {"bias without": slope_error(without, limit, population)}
                | {"coverage": np.mean(coverage)}
            )
    show(rows, title="Slope error of the mean estimate, with weights= and without")


if __name__ == "__main__":
    clusters(arguments(__doc__, 300))
    weights(arguments(__doc__, 300))
