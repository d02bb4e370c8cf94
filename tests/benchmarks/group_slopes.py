"""Slope errors on real data with pairs inside groups, and the cost of absorbing."""

import numpy as np
import pandas as pd

import ucreg

from ..simulate import linked, pairs_inside, point, real, slope_error
from . import speed
from .common import arguments, repeat, rms, show


def trial(rng, name, by):
    frame, formula, column = real(name)
    frame = frame.sample(min(len(frame), 2000), random_state=rng)
    pairs = pairs_inside(frame, 2 * len(frame), rng, by=by, value=column)
    target = frame.groupby(by)[column]
    model = ucreg.UncoupledOLS.from_formula(
        formula, frame, target, pairs, target_by=by, same_units=True
    )
    return slope_error(point(model, "latent").params, linked(frame, formula), frame)


def firms(rng, inside):
    """Give 100,000 workers in 5,000 firms, and 200,000 pairs."""
    names = [f"x{j}" for j in range(5)]
    frame = pd.DataFrame(rng.standard_normal((100_000, 5)), columns=names)
    frame["firm"] = rng.permutation(100_000) % 5000
    level = rng.standard_normal(5000)[frame.firm]
    frame["x0"] += 0.5 * level
    frame["y"] = (
        frame[names].sum(axis=1) / 2 + 0.7 * level + rng.standard_normal(len(frame))
    )
    pairs = pairs_inside(frame, 200_000, rng, 1 - inside, by="firm")
    return "y ~ " + " + ".join(names), frame.drop(columns="y"), frame.y, pairs


def cost(seed, inside):
    parts = firms(np.random.default_rng(seed), inside)
    means = parts[2].groupby(parts[1].firm).mean()
    levels = {"target_by": "firm", "group_means": means} if inside == 1 else {}

    @ucreg.confirm("nonrandom-pairs")  # The plain fit is only a yardstick of time.
    def work(**options):
        model = ucreg.UncoupledOLS.from_formula(*parts, same_units=True, **options)
        model.fit("latent", n_boot=199, rng=0, progress=False).summary()

    works = work, lambda: work(absorb="firm", **levels)
    plain, absorbing = map(speed.cost, works)
    return {
        "pairs inside firms": inside,
        "levels from": "means" if levels else "pairs across",
        "seconds": absorbing[0],
        "time ratio": absorbing[0] / plain[0],
        "memory ratio": absorbing[1] / plain[1],
    }


def main():
    options = arguments(__doc__, 30)
    rows = [
        {
            "data": name,
            "inside": by,
            "slope error": rms(repeat(options, trial, name, by)),
        }
        for name, by in (("wage1", "female"), ("401ksubs", "marr"))
    ]
    show(rows, title="Two pairs a row, and a target for each group")
    rows = [cost(options.seed, inside) for inside in (0.0, 0.8, 1.0)]
    show(rows, 2, "Absorbing 5,000 firms, over a fit without them; with the summary")


if __name__ == "__main__":
    main()
