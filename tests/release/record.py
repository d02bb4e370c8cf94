"""The public signatures, and the estimates of some varied studies.

``python -m tests.release.record`` prints them for whichever ucreg it imports. Its
output under the release, commit a690648, is ``tests/files/release.json``.
"""

import inspect
import json
import warnings
from functools import partial

import numpy as np
import pandas as pd

import ucreg
import ucreg.sklearn

from ..simulate import FORMULA, Groups, instrumented, pairs_inside, people

OLS, GLM, QUANTILE = ucreg.UncoupledOLS, ucreg.UncoupledGLM, ucreg.UncoupledQuantReg


def at_random(shape, kind=OLS, formula=FORMULA, raters=None, **options):
    frame = people(400, 0, shape).assign(w=lambda f: 1 + f.index % 3)
    raters = {"n_pairs": 1200} | (raters or {})
    data, target, pairs = ucreg.uncouple(frame, "y", rng=0, **raters)
    return kind.from_formula(formula, data, target, pairs, **options)


def from_a_table():
    frame, edges = people(400, 0, "lognormal"), [0, 0.5, 1, 1.5, 2.5, 10]
    table = ucreg.Marginal.from_brackets(edges, np.histogram(frame.y, edges)[0], n=400)
    data, _, pairs = ucreg.uncouple(frame, "y", 1200, rng=0)
    return OLS.from_formula(FORMULA, data, table, pairs)


def weighted():
    frame = people(400, 0, "lognormal").assign(
        w=lambda f: 1 + f.index % 3, cluster=lambda f: f.index // 8
    )
    target = ucreg.Marginal.from_sample(frame.y, weights=frame.w)
    data, _, pairs = ucreg.uncouple(frame, "y", 1200, rng=0)
    options = {"weights": "w", "groups": "cluster", "same_units": True}
    return OLS.from_formula(FORMULA, data, target, pairs, **options)


def measured():
    return at_random("normal", known=people(400, 0).y[::3])


def in_groups(absorb=None):
    frame = Groups(50, 0, shape="skewed").sample(8, 1)
    means, pairs = frame.groupby("group").y.mean(), pairs_inside(frame, 1200, 2)
    options = {"target_by": "group", "group_means": means, "same_units": True}
    return OLS.from_formula(FORMULA, frame, frame.y, pairs, absorb=absorb, **options)


def with_instruments():
    parts = ucreg.uncouple(instrumented("simulated", 400, 0)[0], "y", 1200, rng=0)
    return ucreg.UncoupledIV.from_formula("np.log(y) ~ w + [x ~ z]", *parts)


LISTS = {"n_pairs": 300, "list_size": 5, "noise": 0.5}
#: A function that makes the model, and the method.
STUDIES = {
    "skewed, ra": (partial(at_random, "lognormal"), "ra"),
    "skewed, tt": (partial(at_random, "lognormal"), "tt"),
    "curved": (partial(at_random, "curved"), "latent"),
    "slips": (partial(at_random, "normal", raters={"error_rate": 0.1}), "latent"),
    "noisy lists": (partial(at_random, "lognormal", raters=LISTS), "latent"),
    "share": (partial(at_random, "normal", formula="I(y < 0) ~ x1 + x2"), "latent"),
    "counts": (
        partial(at_random, "count", GLM, family="poisson", exposure="w"),
        "latent",
    ),
    "median": (partial(at_random, "lognormal", QUANTILE), "latent"),
    "table": (from_a_table, "latent"),
    "weights and clusters": (weighted, "latent"),
    "measured rows": (measured, "latent"),
    "group means": (in_groups, "latent"),
    "absorbed groups": (partial(in_groups, "group"), "latent"),
    "instruments": (with_instruments, "latent"),
}


def estimates(study):
    """Give each term's estimate and standard error, with the method's defaults."""
    make, method = STUDIES[study]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ucreg.InferenceWarning)
        fit = make().fit(method=method, cov_type="sandwich")
    return pd.DataFrame({"params": fit.params, "bse": fit.bse})


#: The classes that users construct themselves.
_CONSTRUCTED = (
    *("UncoupledOLS", "UncoupledGLM", "UncoupledQuantReg", "UncoupledIV"),
    *("UncoupledRegressor", "SVMRank", "QuantileMatching", "Finding"),
)


def _parameters(function):
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(function).parameters.values()
    ]


def signatures():
    """Give each public name's parameters, or None for what is not called."""
    found = {}
    for module in (ucreg, ucreg.datasets, ucreg.baselines, ucreg.sklearn):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            found[path] = _parameters(value) if inspect.isfunction(value) else None
            if not inspect.isclass(value) or issubclass(value, Exception):
                continue
            if name in _CONSTRUCTED:
                found[path] = _parameters(value)
            ours = (c for c in value.__mro__ if c.__module__.startswith("ucreg"))
            members = {member for kind in ours for member in vars(kind)}
            for member in {*members, *getattr(value, "__dataclass_fields__", ())}:
                part = getattr(value, member, None)
                # scikit-learn adds the setters of requests, and owns their signatures.
                if not member.startswith("_") and not member.endswith("_request"):
                    found[f"{path}.{member}"] = (
                        _parameters(part) if callable(part) else None
                    )
    return dict(sorted(found.items()))


if __name__ == "__main__":
    record = signatures() | {study: estimates(study).to_dict() for study in STUDIES}
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in record.items())
    print("{\n" + ",\n".join(lines) + "\n}")
