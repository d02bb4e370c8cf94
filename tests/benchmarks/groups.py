"""Bias and coverage when pairs stay inside groups, by what tells the groups' levels."""

import itertools

import pandas as pd

import ucreg

from ..simulate import FORMULA, Groups, linked, pairs_inside, slope_ratio, within
from .common import arguments, repeat, show

N_ROWS = 2000
SOURCES = (
    *(
        "targets, same rows",
        "targets, samples",
        "means, same rows",
        "means, population",
    ),
    *("pairs across", "measured rows", "between_share"),
)


def study(rng, size, source, shape):
    """Give rows, pairs, the model's other arguments, and the groups' population."""
    # A share tells nothing of how levels relate to features, so there they do not.
    groups = Groups(
        N_ROWS // size, rng, 0.0 if source == "between_share" else 0.5, shape
    )
    frame, population = groups.sample(size, rng), groups.sample(25 * size, rng)
    pairs = pairs_inside(frame, 2 * N_ROWS, rng, 0.2 * (source == "pairs across"))
    options = {"target": frame.y, "target_by": "group", "same_units": True}
    if source == "targets, same rows":
        options["target"] = frame.groupby("group").y
    elif source == "targets, samples":
        options |= {
            "target": groups.sample(size, rng).groupby("group").y,
            "same_units": False,
        }
    elif source == "means, same rows":
        options["group_means"] = frame.groupby("group").y.mean()
    elif source == "means, population":
        means = population.groupby("group").y.mean()
        options |= {"target": population.y, "group_means": means, "same_units": False}
    elif source == "measured rows":
        options["known"] = frame.y.sample(frac=0.1, random_state=rng)
    elif source == "between_share":
        options["between_share"] = (
            1 - population.groupby("group").z.var().mean() / population.z.var()
        )
    return frame, pairs, options, population


def trial(rng, size, source, of_all_groups, shape="normal"):
    frame, pairs, options, population = study(rng, size, source, shape)
    if of_all_groups:
        options["groups"] = "group"
    truth = of_all_groups or _truths(population)
    row = {}
    for name, absorb in (("pooled", None), ("absorbed", "group")):
        model = ucreg.UncoupledOLS.from_formula(
            FORMULA, frame, pairs=pairs, absorb=absorb, **options
        )
        fit = model.fit("latent", n_boot=199, rng=rng)
        ends = fit.conf_int().loc[truth[name].index]
        row[f"{name} ratio"] = slope_ratio(fit.params, truth[name], frame)
        row[f"{name} coverage"] = truth[name].between(ends[0], ends[1]).mean()
    return row | {"converged": fit.converged}


def _truths(population):
    return {
        "pooled": linked(population).drop("Intercept"),
        "absorbed": within(population),
    }


def main():
    options, rows = arguments(__doc__, 100), []
    for source, size in itertools.product(SOURCES, (8, 50, 500)):
        # Many groups are a sample of groups, and so clusters. A few are all there are.
        related = 0.0 if source == "between_share" else 0.5
        sampled = N_ROWS // size >= 30 and _truths(
            Groups(100_000, 1, related).sample(5, 2)
        )
        runs = pd.DataFrame(repeat(options, trial, size, source, sampled))
        rows.append({"levels from": source, "size": size} | runs.mean().to_dict())
    show(rows)


if __name__ == "__main__":
    main()
