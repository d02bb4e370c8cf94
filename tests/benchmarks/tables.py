"""Slopes from published tables and top-coded samples, against the full sample's."""

import numpy as np

from ucreg import Marginal

from ..simulate import model_of, point, real, slope_error
from .common import arguments, show


def marginals(y, mean):
    levels, top = [0.1, 0.25, 0.5, 0.75, 0.9], y.quantile(0.9)
    rounded = [0, 15, 20, 25, 30, 35, 40, 50, 75, 100, np.inf]
    deciles = [0, *y.quantile(np.arange(1, 10) / 10), np.inf]
    return {
        "ten round brackets": Marginal.from_brackets(
            rounded, np.histogram(y, rounded)[0], mean=mean
        ),
        "ten equal brackets": Marginal.from_brackets(
            deciles, np.histogram(y, deciles)[0], mean=mean
        ),
        "five quantiles": Marginal.from_quantiles(y.quantile(levels), mean=mean),
        "top-coded at 90%": Marginal.from_sample(
            y.clip(upper=top), top_code=top, mean=mean
        ),
    }


def main():
    seed = arguments(__doc__, 1).seed
    frame, formula, column = real("401ksubs")
    y, rows = frame[column], []
    full = {
        m: point(model_of(frame, 30_000, seed, formula), m)
        for m in ("ra", "tt", "latent")
    }
    for mean in (y.mean(), None):
        for name, target in marginals(y, mean).items():
            model = model_of(frame, 30_000, seed, formula, target=target)
            row = {"target": name, "mean": "unknown" if mean is None else "known"}
            for method, reference in full.items():
                fit = point(model, method)
                row[f"{method} %"] = 100 * slope_error(
                    fit.params, reference.params, frame
                )
            codes = [finding.code for finding in fit.diagnostics.findings]
            rows.append(row | {"assumed-tail": "assumed-tail" in codes})
    show(rows, 1)


if __name__ == "__main__":
    main()
