"""Slopes from published tables and top-coded samples, with and without their mean."""

import itertools

import numpy as np
import pandas as pd

from ucreg import Marginal

from ..simulate import draw, linked, model_of, point, slope_error
from .common import headline, repeat, rms, show

REPEATS = 8
N_ROWS = 2000
POPULATIONS = ("income", "wage1", "earnings", "family income", "test scores")


def table(y, spacing, count):
    """Give brackets from zero to an open top, of equal shares or of equal widths."""
    inner = np.unique(y[y > 0].quantile(np.arange(1, count) / count))
    if spacing == "widths":
        inner = np.linspace(0, y.quantile(0.95), count)[1:]
    edges = np.r_[0, inner, np.inf]
    return edges, np.histogram(y, edges)[0]


def marginals(y, mean):
    for spacing, count in itertools.product(("shares", "widths"), (4, 6, 10)):
        made = Marginal.from_brackets(*table(y, spacing, count), mean=mean)
        yield f"{count} equal {spacing}", made
    levels = y.quantile([0.1, 0.25, 0.5, 0.75, 0.9])
    yield "5 quantiles", Marginal.from_quantiles(levels, mean=mean, n=len(y))
    top = y.quantile(0.85)
    yield "top-coded", Marginal.from_sample(y.clip(upper=top), top_code=top, mean=mean)


def trial(rng, population, n_rows):
    frame, formula, column = draw(population, n_rows, rng)
    y, truth, seed = frame[column], linked(frame, formula), rng.integers(2**32)

    def error(target):
        model = model_of(frame, 3 * n_rows, seed, formula, target=target)
        return slope_error(point(model, "latent").params, truth, frame)

    errors = {("the sample", "mean"): error(y.to_numpy())}
    for known, mean in {"mean": y.mean(), "no mean": None}.items():
        errors |= {(name, known): error(made) for name, made in marginals(y, mean)}
    return errors


def run(options):
    columns = {}
    for population in POPULATIONS:
        errors = pd.DataFrame(repeat(options, trial, population, N_ROWS))
        for (name, known), own in errors.items():
            if name != "the sample":
                which = "its mean" if known == "mean" else known
                headline(f"Pairs, and a published table with {which}", rms(own))
        columns[population] = {
            name: " / ".join(
                f"{100 * rms(errors[key]):.1f}" for key in errors if key[0] == name
            )
            for name, _ in errors
        }
    title = "Slope error in percent, with the mean / without it"
    show(pd.DataFrame(columns).reset_index(names="target"), title=title)
