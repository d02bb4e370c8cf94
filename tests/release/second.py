"""Estimates for each model and option, as release 57e3f17 gave them.

``python -m tests.release.second`` prints them, with the public signatures. Its output
under that release is kept in ``tests/files/release-2.json``, and never rewritten.
"""

import json
import warnings

import numpy as np
import pandas as pd

import ucreg
import ucreg.sklearn

from ..simulate import FORMULA, Groups, fielded, pairs_inside, people
from .pins import signatures

OLS, GLM, QUANTILE = ucreg.UncoupledOLS, ucreg.UncoupledGLM, ucreg.UncoupledQuantReg
LOG, SHARE = "np.log(y) ~ x1 + x2 + x3", "I(y < 0.9) ~ x1 + x2 + x3"


def at_random(shape="lognormal", n_pairs=900, **raters):
    frame = people(300, 0, shape).assign(w=lambda f: 1 + f.index % 3)
    return frame, frame.y, ucreg.uncouple(frame, "y", n_pairs, rng=0, **raters)[2], {}


def with_options(shape="lognormal", target=None, **options):
    frame, own, pairs, _ = at_random(shape)
    if options.get("known"):
        options["known"] = frame.y[::3]
    return frame, own if target is None else target, pairs, options


def in_groups(source, size=8, shape="skewed", across=0.0, **options):
    groups = Groups(320 // size, 0, shape=shape)
    frame = groups.sample(size, 1).assign(year=lambda f: f.index % 3)
    target, means = frame.y, frame.groupby("group").y.mean()
    options |= {"target_by": "group", "same_units": source not in ("samples", "census")}
    if source in ("values", "samples"):
        target = groups.sample(size, 1 + (source == "samples")).groupby("group").y
    if source in ("means", "some means", "census"):
        options["group_means"] = means.iloc[:: 1 + (source == "some means")]
    if options.get("known"):
        options["known"] = frame.y[::3]
    return frame, target, pairs_inside(frame, 900, 2, across), options


def in_rounds():
    frame = people(300, 0, "lognormal")
    first = fielded(ucreg.design_lists(frame, 200, 3, rng=0), frame.y, 0.3, 0)
    # Neighbours in a feature stand for chosen lists, whose draws are not promised.
    later = pd.DataFrame(
        {"item": frame.x1.argsort(), "list_id": [f"late{k // 3}" for k in range(300)]}
    )
    return frame, frame.y, pd.concat([first, fielded(later, frame.y, 0.3, 1)]), {}


TABLE = ucreg.Marginal.from_brackets(
    [0, 0.5, 1, 1.5, 2.5, np.inf], [11, 33, 25, 21, 10]
)
STUDIES = {
    "skewed": at_random,
    "curved": lambda: at_random("curved", 1500),
    "slips": lambda: at_random(error_rate=0.1),
    "lists": lambda: at_random(n_pairs=200, list_size=5, noise=0.5),
    "counts": lambda: at_random("count"),
    "count lists": lambda: at_random("count", 150, list_size=5, noise=0.5),
    "binary": lambda: at_random("binary"),
    "rounds": in_rounds,
    "table": lambda: with_options(target=TABLE),
    "few ratings": lambda: with_options("ratings", people(100, 1, "ratings").y),
    "weights": lambda: with_options(weights="w"),
    "measured": lambda: with_options(known=True),
    "measured weights": lambda: with_options(known=True, known_weights="w"),
    "exposure": lambda: with_options("count", exposure="w"),
    "group values": lambda: in_groups("values"),
    "group samples": lambda: in_groups("samples"),
    "large groups": lambda: in_groups("samples", 80),
    "group means": lambda: in_groups("means"),
    "some means": lambda: in_groups("some means"),
    "census means": lambda: in_groups("census"),
    "tied means": lambda: in_groups("means", shape="ratings"),
    "across": lambda: in_groups(None, across=0.3),
    "between share": lambda: in_groups(None, between_share=(0.2, 0.4)),
    "absorbed": lambda: in_groups("means", absorb=["group", "year"]),
    "measured groups": lambda: in_groups(None, known=True),
    "measured means": lambda: in_groups("means", known=True),
}
#: A model class, a formula, the model's options, and the fit's.
FITS = {
    "latent": (OLS, FORMULA, {}, {}),
    "ra": (OLS, FORMULA, {}, {"method": "ra"}),
    "ra line": (OLS, FORMULA, {}, {"method": "ra", "w": (3, 0), "lam": 0}),
    "tt": (OLS, FORMULA, {}, {"method": "tt"}),
    "log": (OLS, LOG, {}, {}),
    "share": (OLS, SHARE, {}, {}),
    "poisson": (GLM, FORMULA, {"family": "poisson"}, {}),
    "poisson ra": (GLM, FORMULA, {"family": "poisson"}, {"method": "ra"}),
    "gamma": (GLM, FORMULA, {"family": "gamma"}, {}),
    "binomial": (GLM, FORMULA, {"family": "binomial"}, {}),
    "quantile": (QUANTILE, FORMULA, {}, {"q": 0.71}),
    "stated": (OLS, FORMULA, {}, {"noise": 0.3, "error_rate": 0.05}),
    "shared noise": (OLS, FORMULA, {}, {"shared_noise": 0.4}),
    "index": (OLS, FORMULA, {}, {"index": "linear", "index_formula": "I(x1**2)"}),
}
_FURTHER = {
    "skewed": [name for name in FITS if name not in ("latent", "binomial")],
    "counts": ["poisson", "poisson ra", "share", "shared noise", "stated"],
    "binary": ["binomial"],
    "lists": ["quantile", "stated", "ra"],
    "table": ["ra", "tt", "quantile"],
    "weights": ["ra", "tt", "quantile", "gamma"],
    "measured": ["ra", "tt", "log", "share", "poisson"],
    "group values": ["log", "poisson"],
    "large groups": ["quantile", "share", "log"],
    "group means": ["log", "gamma"],
    "across": ["share"],
}
CASES = [("exposure", "poisson")] + [
    (study, fit)
    for study in STUDIES
    if study != "exposure"
    for fit in ("latent", *_FURTHER.get(study, ()))
]


def estimates(study, fit, **restoring):
    """`restoring` has, by method, the options that give the released model."""
    frame, target, pairs, options = STUDIES[study]()
    kind, formula, of_model, of_fit = FITS[fit]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ucreg.UcregWarning)
        model = kind.from_formula(formula, frame, target, pairs, **options, **of_model)
        of_fit = {"method": "latent"} | of_fit
        res = model.fit(cov_type="none", **of_fit | restoring.get(of_fit["method"], {}))
    curved = kind is OLS and res.method == "latent" and "absorb" not in options
    predicted = res.predict(frame.head(3), which="mean" if curved else None)
    return [*res.params, *predicted]


if __name__ == "__main__":
    pins = signatures(ucreg.sklearn)
    pins |= {f"{study}, {fit}": estimates(study, fit) for study, fit in CASES}
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in pins.items())
    print("{\n" + ",\n".join(lines) + "\n}")
