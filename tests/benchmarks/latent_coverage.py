"""How often 95% intervals cover the linked slopes of the population."""

import pandas as pd

from ..simulate import REAL, covers, draw, linked, model_of, people, real
from .common import DESIGNS, arguments, repeat, show

POPULATIONS = (
    "normal",
    "lognormal",
    "heteroskedastic",
    "curved",
    "interacting",
    "401ksubs",
    "crime1",
)


def truth_of(population):
    if population in REAL:
        return linked(*real(population)[:2])
    return linked(people(4_000_000, 1, population))


def trial(rng, population, design, same_units, flipped, truth):
    n_rows, n_pairs = DESIGNS[design]
    frame, formula, column = draw(population, n_rows, rng)
    target = (frame if same_units else draw(population, n_rows, rng)[0])[column]
    model = model_of(
        frame, n_pairs, rng, formula, flipped, target=target, same_units=same_units
    )
    fits = {"latent": model.fit("latent", n_boot=299, rng=rng)}
    fits |= {method: model.fit(method, cov_type="sandwich") for method in ("ra", "tt")}
    hits = pd.DataFrame({name: covers(fit, truth) for name, fit in fits.items()})
    return hits.drop("Intercept").assign(converged=fits["latent"].converged).astype(int)


def main():
    options = arguments(__doc__, 300)
    rows = []
    for population in POPULATIONS:
        truth = truth_of(population)
        for case in (
            (d, *kind) for d in DESIGNS for kind in ((False, 0.0), (True, 0.1))
        ):
            hits = (
                sum(repeat(options, trial, population, *case, truth)) / options.repeats
            )
            latent = hits["latent"]
            met = round(latent.mean(), 3) >= 0.92 and latent.min() >= 0.88
            rows.append(
                dict(
                    zip(
                        ("population", "pairs", "same", "flip"),
                        (population, *case),
                        strict=True,
                    )
                )
                | {
                    "latent": latent.mean(),
                    "worst": latent.min(),
                    "slope": latent.idxmin(),
                }
                | hits[["ra", "tt", "converged"]].mean().to_dict()
                | {"": "" if met else "miss"}
            )
    frame = show(rows)
    means = frame.groupby("population", sort=False)[["latent", "ra", "tt"]].mean()
    show(means.reset_index(), title="Averages")


if __name__ == "__main__":
    main()
