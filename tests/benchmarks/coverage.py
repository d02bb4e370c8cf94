"""How often RA's and TT's 95% intervals cover their own limits."""

import itertools

import numpy as np
import pandas as pd

from ..simulate import covers, model_of, people, point
from .common import DESIGNS, arguments, repeat, show

FITS = {
    "ra": ("ra", {}),
    "tt": ("tt", {}),
    "tt logistic": ("tt", {"link": "logistic"}),
}


def trial(rng, shape, n_rows, n_pairs, limits):
    target = people(n_rows, rng, shape)["y"]
    model = model_of(people(n_rows, rng, shape), n_pairs, rng, target=target)
    hits = {}
    for name, (method, options) in FITS.items():
        for cov_type in ("bootstrap", "sandwich"):
            fit = model.fit(method, cov_type=cov_type, n_boot=599, rng=rng, **options)
            hits[name, cov_type] = covers(fit, limits[name])
    return pd.DataFrame(hits), fit.diagnostics.pairing_pvalue < 0.05


def main():
    options = arguments(__doc__, 1000)
    rows, pairing = [], []
    for shape in ("normal", "lognormal"):
        huge = model_of(people(2_000_000, 1, shape), 8_000_000, 2)
        limits = {k: point(huge, m, **o).params for k, (m, o) in FITS.items()}
        for n_rows, n_pairs in DESIGNS.values():
            runs = repeat(options, trial, shape, n_rows, n_pairs, limits)
            hits = sum(run[0].astype(int) for run in runs) / len(runs)
            case = {"target": shape, "rows": n_rows, "pairs": n_pairs}
            pairing.append(case | {"rejected": np.mean([run[1] for run in runs])})
            rows += [
                case
                | {"method": name}
                | {
                    f"{kind[:4]}. {stat}": hits[name, kind].agg(stat)
                    for kind, stat in itertools.product(
                        ("bootstrap", "sandwich"), ("mean", "min", "max")
                    )
                }
                for name in FITS
            ]
    show(rows, title="Coverage over the four coefficients: bootstrap, and sandwich")
    show(pairing, title="Random pairs that the pairing test rejects at 5%")


if __name__ == "__main__":
    main()
