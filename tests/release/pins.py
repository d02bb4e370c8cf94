"""Seeded fits and public signatures, as the first release gave them.

``python -m tests.release.pins`` prints them. Its output under that release is kept in
``tests/files/release-1.json``, and is never written again.
"""

import inspect
import json
import warnings

import numpy as np
import pandas as pd

import ucreg

from ..simulate import answer, model_of, people, sampled_by_outcome, villages

DIAGNOSTICS = (
    *("w1", "w2", "err", "rank_linearity", "concordance", "pairing_pvalue"),
    *("misfit_pvalue", "error_rate", "error_rate_interval", "n_contradictions"),
    "disclosure",
)


def _clustered(shape, **options):
    frame = villages(40, 10, 0)
    if shape == "count":
        frame["y"] = np.floor(np.exp(0.6 * frame.y - 0.4))
    return model_of(frame, 1500, groups="group", **options)


def _weighted(shape):
    population = people(5000, 1, shape)
    frame = sampled_by_outcome(population, 400, np.random.default_rng(0))
    return model_of(frame, 1500, weights="w", target=population.y)


def _table():
    table = ucreg.Marginal.from_brackets(
        [0, 0.5, 1, 1.5, 2.5, np.inf], [110, 330, 250, 210, 100], mean=1.4, n=1000
    )
    return model_of(people(400, 0, "lognormal"), 1500, target=table)


def _from_pairs(frame, pairs):
    return ucreg.UncoupledOLS.from_formula("y ~ x1 + x2 + x3", frame, frame.y, pairs)


def _lists():
    frame, rng = people(300), np.random.default_rng(0)
    rows = np.concatenate([rng.choice(300, 5, replace=False) for _ in range(150)])
    seen = frame.y.to_numpy()[rows] + 0.5 * rng.standard_normal(len(rows))
    lists = pd.DataFrame({"rater": np.arange(750) // 5, "id": rows, "rank": seen})
    how = {"item": "id", "rank": "rank", "by": "rater", "larger_rank_is": "higher"}
    return _from_pairs(frame, ucreg.pairs_from_rankings(lists, **how))


def _nearly_all_pairs(shape):
    frame = people(60, 0, shape)
    first, second = np.triu_indices(60, 1)
    return _from_pairs(frame, answer(frame.y, first[90:], second[90:]))


MODELS = {
    "skewed": lambda: model_of(people(400, 0, "lognormal"), 1500),
    "flipped": lambda: model_of(people(200), 4000, error_rate=0.1, same_units=True),
    "sparse": lambda: model_of(people(1000), 200),
    "counts": lambda: model_of(people(400, 0, "count"), 1500, error_rate=0.05),
    "binary": lambda: model_of(people(400, 0, "binary"), 800, same_units=True),
    "clusters": lambda: _clustered("normal", same_units=True),
    "clustered counts": lambda: _clustered("count"),
    "weights": lambda: _weighted("lognormal"),
    "weighted counts": lambda: _weighted("count"),
    "table": _table,
    "lists": _lists,
    "nearly all pairs": lambda: _nearly_all_pairs("normal"),
    "nearly all tied pairs": lambda: _nearly_all_pairs("count"),
    "poisson": lambda: model_of(people(400, 0, "count"), 3000, family="poisson"),
    "gamma": lambda: model_of(people(400, 0, "lognormal"), 3000, family="gamma"),
}
FITS = {
    "ra": ("ra", {}),
    "ra sandwich": ("ra", {"cov_type": "sandwich", "error_rate": 0.05}),
    "tt": ("tt", {}),
    "tt logistic": ("tt", {"link": "logistic", "cov_type": "sandwich"}),
    "latent": ("latent", {}),
    "latent given": ("latent", {"error_rate": 0.05, "index_formula": "I(x1**2)"}),
}
CASES = [
    (model, fit)
    for model in MODELS
    for fit in FITS
    # TT has no families, and RA's gamma risk has no minimum here.
    if not fit.startswith({"poisson": "tt", "gamma": ("tt", "ra")}.get(model, ()))
]


def numbers(model, fit, **restoring):
    method, options = FITS[fit]
    options = options | restoring
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ucreg.UcregWarning)
        res = MODELS[model]().fit(method, n_boot=199, rng=0, **options)
    new = people(3, 1)
    values = {
        "params": res.params,
        "bse": res.bse,
        "prediction": res.predict(new, which="mean" if method == "latent" else None),
        "bias": res.diagnostics.table["bias"],
        **{name: getattr(res.diagnostics, name) for name in DIAGNOSTICS},
    }
    return {name: np.ravel(value).tolist() for name, value in values.items()} | {
        # The test of unequal spread is newer, and shares its code with an older one.
        "findings": [
            f.code for f in res.diagnostics.findings if "spread varies" not in f.message
        ]
    }


#: The classes that users construct themselves.
_CONSTRUCTED = (
    *("UncoupledOLS", "UncoupledGLM", "UncoupledQuantReg", "UncoupledRegressor"),
    *("SVMRank", "QuantileMatching", "Finding"),
)


def _parameters(function):
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(function).parameters.values()
    ]


def signatures(*optional_modules):
    """Give each public name's parameters, or None for what is not called."""
    found = {}
    for module in (ucreg, ucreg.datasets, ucreg.baselines, *optional_modules):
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
    pins = signatures()
    pins |= {f"{model}, {fit}": numbers(model, fit) for model, fit in CASES}
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in pins.items())
    print("{\n" + ",\n".join(lines) + "\n}")
