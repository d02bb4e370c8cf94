"""Slope error against the number of pairs, for a uniform and a normal target."""

import numpy as np
import pandas as pd
from scipy import special

from ..simulate import linked, model_of, point, slope_error
from .common import arguments, repeat, rms, show

METHODS = ("ra", "tt", "latent")
SIZES = 20 * 2 ** np.arange(10)
N_ROWS = 20_000


def population(shape, rng):
    """Give a target that the features explain well, so that bias shows early."""
    x = rng.standard_normal((N_ROWS, 3))
    z = np.sqrt(0.8 / 3) * x.sum(axis=1) + np.sqrt(0.2) * rng.standard_normal(N_ROWS)
    y = special.ndtr(z) if shape == "uniform" else z
    return pd.DataFrame(x, columns=["x1", "x2", "x3"]).assign(y=y)


def trial(rng, shape, sizes):
    frame = population(shape, rng)
    truth = linked(frame)
    models = (model_of(frame, int(size), rng) for size in sizes)
    return [
        [slope_error(point(model, m).params, truth, frame) for m in METHODS]
        for model in models
    ]


def main():
    options = arguments(__doc__, 40)
    for shape in ("uniform", "normal"):
        errors = pd.DataFrame(rms(repeat(options, trial, shape, SIZES)), SIZES, METHODS)
        show(errors.reset_index(names="pairs"), title=f"Slope error, {shape} target")
        floors = trial(np.random.default_rng(options.seed), shape, [4_000_000])[0]
        rows = []
        for method, floor in zip(METHODS, floors, strict=True):
            early = errors[method].loc[80:640]
            reached = errors.index[errors[method] < np.sqrt(2) * floor]
            rows.append(
                {
                    "method": method,
                    "exponent, 80 to 640 pairs": np.polyfit(
                        np.log(early.index), np.log(early), 1
                    )[0],
                    "floor": floor,
                    "floor exceeds noise from": reached[0]
                    if len(reached)
                    else "beyond 10,240",
                }
            )
        show(rows)


if __name__ == "__main__":
    main()
