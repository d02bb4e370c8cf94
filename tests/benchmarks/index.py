"""What the automatic index gains over a linear one, and what it costs."""

import numpy as np
import pandas as pd

import ucreg

from ..simulate import linked, model_of, people, point, slope_error
from .common import arguments, repeat, rms, show


def slopes(rng, shape, n_pairs):
    frame = people(3000, rng, shape)
    model, truth = model_of(frame, n_pairs, rng), linked(frame)
    fits = (point(model, "latent", index=index) for index in ("linear", "auto"))
    return [slope_error(fit.params, truth, frame) for fit in fits]


def wide(rng):
    """Give test errors with 100 features and 200 pairs, over that of the mean."""
    x = rng.standard_normal((2000, 100))
    frame = pd.DataFrame(x).add_prefix("x").assign(const=1.0)
    frame["y"] = x @ rng.standard_normal(100) * 0.07 + rng.standard_normal(2000)
    exog, target, pairs = ucreg.uncouple(frame[:1000], "y", 200, rng=rng)
    model, test = ucreg.UncoupledOLS(target, exog, pairs), frame[1000:]
    return {
        index: np.mean(
            (point(model, "latent", index=index).predict(test) - test.y) ** 2
        )
        / np.mean((test.y - target.mean()) ** 2)
        for index in ("linear", "auto")
    }


def mean_coverage(rng, shape):
    new = people(50, rng)
    z = 0.8 * new.x1 - 0.4 * new.x2 + 0.6 * new.x3
    truth = {
        "lognormal": np.exp(0.5 * z + 0.125),
        "interacting": z + 0.6 * new.x1 * new.x2 + 0.9 * new.x1 * (new.x3 - 0.4),
    }[shape]
    model = model_of(
        people(1000, rng, shape), 3000, rng, target=people(1000, rng, shape).y
    )
    ends = (
        model.fit("latent", n_boot=2, rng=rng)
        .get_prediction(new, which="mean")
        .conf_int()
    )
    return np.mean((ends[:, 0] <= truth) & (truth <= ends[:, 1]))


def main():
    options, rows = arguments(__doc__, 40), []
    for shape in ("curved", "interacting", "normal", "lognormal", "count"):
        for n_pairs in (1000, 2500):
            linear, auto = rms(repeat(options, slopes, shape, n_pairs))
            rows.append(
                {
                    "target": shape,
                    "pairs": n_pairs,
                    "linear": linear,
                    "auto": auto,
                    "ratio": auto / linear,
                }
            )
    show(rows, title="Slope error, 3,000 rows")
    errors = pd.DataFrame(repeat(options, wide)).mean()
    show([errors], title="Test MSE over the mean's, with 100 features and 200 pairs")
    rows = [
        {"target": shape, "coverage": np.mean(repeat(options, mean_coverage, shape))}
        for shape in ("lognormal", "interacting")
    ]
    show(rows, title='Intervals of which="mean"; 1,000 rows, 3,000 pairs')


if __name__ == "__main__":
    main()
