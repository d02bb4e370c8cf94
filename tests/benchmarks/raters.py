"""Bias and coverage when raters see with noise, and what allowing for it costs."""

import itertools

import numpy as np
import pandas as pd

import ucreg

from ..simulate import (
    FORMULA,
    TARGETS,
    covers,
    linked,
    ranked,
    slope_error,
    slope_ratio,
    with_latent,
)
from .common import arguments, repeat, rms, show
from .slope_error import CASES, study

LISTS = {
    "125 of 8": (125, 8),
    "200 of 6": (200, 6),
    "500 of 6": (500, 6),
    "3000 of 2": (3000, 2),
}
#: The target, and how its raters answer.
KINDS = [
    ("normal", "order"),
    ("skewed", "order"),
    ("skewed", "uneven"),
    ("ratings", "tie"),
]


def trial(rng, target, raters, lists, wrong, truth):
    frame, noise = with_latent(1000, rng, target), np.tan(np.pi * wrong)

    def report(seen):
        return TARGETS[target](seen / np.sqrt(1 + noise**2))

    pairs = ranked(
        frame.z,
        *LISTS[lists],
        noise,
        rng,
        uneven=raters == "uneven",
        report=report if raters == "tie" else None,
    )
    sample = with_latent(1000, rng, target).y
    model = ucreg.UncoupledOLS.from_formula(FORMULA, frame, sample, pairs)
    fit = model.fit("latent", n_boot=299, rng=rng)
    ignoring = model.fit("latent", noise=0, cov_type="none")
    return {
        "ratio": slope_ratio(fit.params, truth, frame),
        "coverage": covers(fit, truth).drop("Intercept").mean(),
        "noise": fit.diagnostics.noise,
        "converged": fit.converged,
        "ratio, noise=0": slope_ratio(ignoring.params, truth, frame),
    }


def cost(rng, *case):
    frame, model, truth = study(rng, *case)
    fits = [model.fit("latent", n_boot=199, rng=0, noise=s) for s in ("auto", 0)]
    return [slope_error(fit.params, truth, frame) for fit in fits] + [
        (fits[0].bse / fits[1].bse).drop("Intercept").mean()
    ]


def main():
    options, rows = arguments(__doc__, 120), []
    for target, raters in KINDS:
        truth = linked(with_latent(2_000_000, 1, target))
        for lists, wrong in itertools.product(LISTS, (0.0, 0.15, 0.3)):
            if wrong or raters != "uneven":
                case = {
                    "target": target,
                    "raters": raters,
                    "lists": lists,
                    "wrong": wrong,
                }
                runs = pd.DataFrame(repeat(options, trial, *case.values(), truth))
                rows.append(case | runs.mean().to_dict())
    show(rows)
    options.repeats, rows = options.repeats // 4, []
    for case in [*CASES, ("401ksubs", 1000, 2000, 0.0), ("401ksubs", 1000, 2000, 0.1)]:
        auto, without, width = rms(repeat(options, cost, *case))
        rows.append(
            dict(zip(("data", "rows", "pairs", "flipped"), case, strict=True))
            | {"slope error": auto / without, "interval width": width}
        )
    show(rows, title="Raters with no noise: the default fit over that with noise=0")


if __name__ == "__main__":
    main()
