"""Whole jobs beside statsmodels on the linked data, as ratios within one run."""

import multiprocessing
import resource
import time
import timeit
import warnings

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

import ucreg

from .common import show

#: Each job is timed once, whatever the options say.
REPEATS = 1
#: How each job differs from a default fit of a continuous target, with random pairs.
JOBS = {
    "pairs": {},
    "brackets alone": {"bounds": ("low", "high")},
    "lists of five": {"list_size": 5},
    "tied target": {"tied": True},
    "absorbed effects": {"absorb": "firm"},
    "table": {"by": "region"},
    "ra": {"method": "ra"},
    "tt": {"method": "tt"},
    "normal shape": {"shape": "normal"},
    "noisy pairs": {"noise": 0.5},
    "poisson": {"family": "poisson", "tied": True},
    "quantile, measured": {"q": 0.5, "known": "measured"},
    "instruments": {"instruments": True},
}
AT_A_MILLION = *list(JOBS)[:7], "noisy pairs"
#: Seconds. A virtual machine may take this long to hand freed memory back, after which
#: using it again is slow. Every large job waits for that, so that all start alike.
PAUSE = 5


def study(n_rows, n_features, seed, n_pairs=None, tied=False, list_size=2, noise=0):
    """Give a formula, the linked frame, and its uncoupled parts."""
    rng = np.random.default_rng(seed)
    names = [f"x{j}" for j in range(n_features)]
    frame = pd.DataFrame(rng.standard_normal((n_rows, n_features)), columns=names)
    y = frame.sum(axis=1) / np.sqrt(n_features) + rng.standard_normal(n_rows)
    frame["y"] = np.floor(np.exp(y / 2)) if tied else y
    frame["firm"], frame["region"] = frame.index // 20, frame.index % 5
    frame["z"], frame["measured"] = frame.x0 + frame.x1.iloc[::-1].values, frame.y[::10]
    asking = {"list_size": list_size, "noise": noise, "rng": rng}
    parts = ucreg.uncouple(frame, "y", (n_pairs or n_rows) // (list_size - 1), **asking)
    return "y ~ " + " + ".join(names), frame, parts


def in_six_brackets(y):
    edges = np.r_[-np.inf, y.quantile([0.1, 0.3, 0.5, 0.7, 0.9]), np.inf]
    above = np.searchsorted(edges, y, "right")
    return {"low": edges[above - 1], "high": edges[above]}


def job(name, *size, summary=True, **running):
    """Give a function that goes from the formula to the summary."""
    fit = {"rng": 0} | JOBS[name] | running

    def taken(*keys):
        return {key: fit.pop(key) for key in keys if key in fit}

    formula, frame, parts = study(*size, **taken("tied", "list_size", "noise"))
    model = taken("absorb", "family", "known", "bounds")
    if "bounds" in model:
        parts = parts[0].assign(**in_six_brackets(frame.y)), parts[1]
    kind = ucreg.UncoupledGLM if "family" in model else ucreg.UncoupledOLS
    kind = ucreg.UncoupledQuantReg if "q" in fit else kind
    if fit.pop("instruments", False):
        kind, formula = ucreg.UncoupledIV, formula.replace("x0", "[x0 ~ z]")

    def work():
        made = kind.from_formula(formula, *parts, **model)
        if "by" in fit:
            return made.tabulate(["mean", 0.5], fit["by"])
        results = made.fit(**fit)
        return results.summary() if summary else results

    return work


def cost(work, pause=0):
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

    time.sleep(pause)
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    process = context.Process(target=measure)
    process.start()
    process.join()
    return results.get(timeout=1)


def million(options):
    size = 1_000_000, 20, options.seed
    formula, frame, _ = study(*size)

    def linked():
        return smf.ols(formula, frame).fit(cov_type="HC1").summary()

    costs = {"statsmodels, HC1": (base := cost(linked, PAUSE))}
    costs["the same, with no pause"] = min(cost(linked) for _ in range(3))
    for name in AT_A_MILLION:
        costs[name] = cost(job(name, *size, cov_type="sandwich"), PAUSE)
    rows = [
        {"job": name, "seconds": seconds, "peak MB": round(memory)}
        | {"time ratio": seconds / base[0], "memory ratio": memory / base[1]}
        for name, (seconds, memory) in costs.items()
    ]
    show(rows, 1, "1,000,000 rows, 20 features, 1,000,000 answers, sandwich")


def best_of_three(work):
    return min(timeit.repeat(work, number=1, repeat=3))


def bootstrap(options):
    rows = []
    for n_rows in 5000, 100_000:
        size = n_rows, 10, options.seed
        frame = study(*size)[1]
        y, x = frame["y"].to_numpy(), sm.add_constant(frame.filter(like="x").to_numpy())
        base = 9.99 * best_of_three(
            lambda y=y, x=x: [sm.OLS(y, x).fit().params for _ in range(100)]
        )
        line = {"rows": n_rows, "statsmodels, seconds": base}
        for name in "pairs", "brackets alone", "ra", "tt":
            work = job(name, *size, summary=name not in ("ra", "tt"))
            line[name] = base / best_of_three(work)
        rows.append(line)
    show(rows, 1, "With 999 replicates: times faster than 999 statsmodels fits")


def growth(options):
    rows = []
    for name in JOBS:
        small, large = (cost(job(name, n, 10, options.seed))[0] for n in (10**4, 10**5))
        rows.append({"job": name, "seconds": large, "over 10,000 rows": large / small})
    show(rows, 1, "100,000 rows, 10 features, 100,000 answers, 999 replicates")


def domains(options):
    costs = {
        count: cost(job("table", 10_000, 5, options.seed, by=np.arange(10_000) % count))
        for count in (5, 50, 500)
    }
    rows = [
        {"domains": count, "seconds": seconds, "peak MB": round(memory)}
        | {"over 50 domains": seconds / costs[50][0]}
        for count, (seconds, memory) in costs.items()
    ]
    show(rows, 1, "Means and medians: 10,000 rows, 5 features, 10,000 pairs")


def run(options):
    job("pairs", 500, 3, 0)()  # This loads every module, once for all the jobs.
    for table in million, bootstrap, growth, domains:
        table(options)
