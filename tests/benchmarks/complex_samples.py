"""Standard errors and coverage in stratified cluster samples of a real population."""

import numpy as np
from scipy import linalg

import ucreg

from .census_areas import FORMULAS, draw, truths
from .common import parser, repeat, show

PAIRS_A_ROW = 3
DESIGNS = "two stages", "whole areas", "fpc", "brr", "exact target"


def trial(rng, design, method):
    frame, (everyone, truth) = draw(rng, design), truths(design)
    data, _, pairs = ucreg.uncouple(frame, "y", PAIRS_A_ROW * len(frame), rng=rng)
    target = ucreg.Marginal.from_sample(frame.y, weights=frame.w)
    options = {"weights": "w", "same_units": True, "strata": "stratum", "groups": "psu"}
    if design == "fpc":
        options["fpc"] = "units"
    if design == "exact target":
        target = ucreg.Marginal.from_sample(everyone.y, n=10**9)
        options["same_units"] = False
    if design == "brr":
        half = linalg.hadamard(32)[1 + frame.stratum].T * (1 - 2 * frame.psu.to_numpy())
        replicates = (frame.w.to_numpy() * (1 + half / 2)).T
        options |= {"replicate_weights": replicates, "replicate_scale": 4 / 32}
        options |= {"strata": None, "groups": None}
    found = {}
    for (name, subset), wanted in truth.items():
        if (design == "exact target" and not subset and name != "slopes") or (
            method != "latent" and name == "poor"
        ):
            continue
        fit = ucreg.UncoupledOLS.from_formula(
            FORMULAS[name], data, target, pairs, subset=subset, **options
        ).fit(method, cov_type="sandwich")
        hits = wanted.between(*fit.conf_int().to_numpy().T)
        table = np.array([fit.params - wanted, fit.bse, hits])
        found[name, subset] = table[:, int(name == "slopes") :]
    return found


def main():
    arguments = parser(__doc__, 200)
    arguments.add_argument("designs", nargs="*", default=DESIGNS)
    arguments.add_argument("--method", default="latent")
    options, rows = arguments.parse_args(), []
    for design in options.designs:
        runs = repeat(options, trial, design, options.method)
        for name, subset in runs[0]:
            errors, se, hits = np.stack([run[name, subset] for run in runs], axis=1)
            spread = errors.std(axis=0, ddof=1)
            rows.append(
                {"design": design, "estimand": name, "rows": subset or "all"}
                | {"bias": np.abs(errors.mean(axis=0) / spread).max()}
                | {"s.e. ratio": np.mean(se.mean(axis=0) / spread)}
                | {"coverage": hits.mean()}
            )
    show(rows, 2)


if __name__ == "__main__":
    main()
