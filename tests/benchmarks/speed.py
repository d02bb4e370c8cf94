"""Whole jobs beside statsmodels on the linked data, as ratios within one run."""

import multiprocessing
import resource
import time
import warnings

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

import ucreg

from .common import show

#: Each job is timed once, whatever the options say.
REPEATS = 1
#: How each job differs from latent least squares on a continuous target.
JOBS = {
    "ra": {"method": "ra"},
    "tt": {"method": "tt"},
    "latent, normal": {"shape": "normal"},
    "latent": {},
    "tied target": {"tied": True},
    "lists of five": {"list_size": 5},
    "absorbed effects": {"absorb": "firm"},
    "poisson": {"family": "poisson", "tied": True},
    "quantile, measured": {"q": 0.5, "known": "measured"},
    "instruments": {"instruments": True},
    "table": {"table": True},
}


def study(n_rows, n_features, seed, n_pairs=None, tied=False, list_size=2):
    """Give a formula, the linked frame, and its uncoupled parts."""
    rng = np.random.default_rng(seed)
    names = [f"x{j}" for j in range(n_features)]
    frame = pd.DataFrame(rng.standard_normal((n_rows, n_features)), columns=names)
    y = frame.sum(axis=1) / np.sqrt(n_features) + rng.standard_normal(n_rows)
    frame["y"] = np.floor(np.exp(y / 2)) if tied else y
    frame["firm"], frame["region"] = frame.index // 20, frame.index % 5
    frame["z"], frame["measured"] = frame.x0 + frame.x1.iloc[::-1].values, frame.y[::10]
    n_lists = (n_pairs or n_rows) // (list_size - 1)
    parts = ucreg.uncouple(frame, "y", n_lists, list_size=list_size, rng=rng)
    return "y ~ " + " + ".join(names), frame, parts


def job(name, *size, summary=True, **running):
    """Give a function that goes from the formula to the summary."""
    fit = {"method": "latent", "rng": 0} | JOBS[name] | running
    kinds = {key: fit.pop(key) for key in ("tied", "list_size") if key in fit}
    model = {key: fit.pop(key) for key in ("absorb", "family", "known") if key in fit}
    formula, _, parts = study(*size, **kinds)
    kind = ucreg.UncoupledGLM if "family" in model else ucreg.UncoupledOLS
    kind = ucreg.UncoupledQuantReg if "q" in fit else kind
    if fit.pop("instruments", False):
        kind, formula = ucreg.UncoupledIV, formula.replace("x0", "[x0 ~ z]")

    def work():
        made = kind.from_formula(formula, *parts, **model)
        if "table" in fit:
            return made.tabulate(["mean", 0.5], "region")
        results = made.fit(**fit)
        return results.summary() if summary else results

    return work


def cost(work):
    """Give the seconds, and the peak megabytes beyond the inputs, in a fork."""

    def measure():
        warnings.simplefilter("ignore")
        before, start = resource.getrusage(resource.RUSAGE_SELF), time.perf_counter()
        work()
        seconds, after = (
            time.perf_counter() - start,
            resource.getrusage(resource.RUSAGE_SELF),
        )
        results.put((seconds, (after.ru_maxrss - before.ru_maxrss) / 1000))

    context = multiprocessing.get_context("fork")
    results = context.Queue()
    process = context.Process(target=measure)
    process.start()
    process.join()
    return results.get(timeout=1)


def million(options):
    size = 1_000_000, 20, options.seed
    formula, frame, _ = study(*size)
    base = cost(lambda: smf.ols(formula, frame).fit(cov_type="HC1").summary())
    costs = {"statsmodels, HC1": base} | {
        name: cost(job(name, *size, cov_type="sandwich"))
        for name in ("ra", "latent, normal", "latent")
    }
    rows = [
        {"job": name, "seconds": seconds, "peak MB": memory}
        | {"time ratio": seconds / base[0], "memory ratio": memory / base[1]}
        for name, (seconds, memory) in costs.items()
    ]
    show(rows, 1, "1,000,000 rows, 20 features, 1,000,000 pairs, sandwich")


def bootstrap(options):
    rows = []
    for n_rows, n_pairs in ((5000, 5000), (100_000, 200_000)):
        size = n_rows, 10, options.seed, n_pairs
        frame = study(*size)[1]
        y, x = frame["y"].to_numpy(), sm.add_constant(frame.filter(like="x").to_numpy())
        base = (
            9.99
            * cost(lambda y=y, x=x: [sm.OLS(y, x).fit().params for _ in range(100)])[0]
        )
        line = {"rows": n_rows, "pairs": n_pairs, "statsmodels, seconds": base}
        for name in ("ra", "tt", "latent"):
            line[name] = base / cost(job(name, *size, summary=name == "latent"))[0]
        rows.append(line)
    show(rows, 1, "With 999 replicates: times faster than 999 statsmodels fits")


def growth(options):
    rows = []
    for name in JOBS:
        small, large = (
            cost(job(name, n_rows, 10, options.seed)) for n_rows in (5000, 50_000)
        )
        rows.append(
            {"job": name, "seconds": large[0], "growth from 5,000": large[0] / small[0]}
        )
    table = pd.DataFrame(rows)
    table["over latent"] = table.seconds / table.seconds[table.job == "latent"].item()
    show(table, 1, "50,000 rows, 10 features, 50,000 pairs, 999 replicates")


def run(options):
    job("latent", 500, 3, 0)()  # This loads every module, once for all the jobs.
    million(options)
    bootstrap(options)
    growth(options)
