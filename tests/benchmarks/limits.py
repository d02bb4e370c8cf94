"""How fast absurd sizes are refused under a cap on memory, and how time grows."""

import resource
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import ucreg

from ..simulate import FORMULA, people, point
from .common import arguments, show

CAP = 3 * 2**30
USUAL_ROWS = 5000


def seconds(job):
    start = time.process_time()
    job()
    return time.process_time() - start


def refusals(folder):
    frame, foreign = people(500), Path(folder) / "foreign"
    parts = ucreg.uncouple(frame, "y", 1000, rng=0)
    with open(foreign, "wb") as file:
        file.truncate(20 * 10**9)  # Sparse, so it takes no room on the disk.

    def model(formula):
        return ucreg.UncoupledOLS.from_formula(formula, *parts)

    return {
        "n_boot=10**9": lambda: model(FORMULA).fit(n_boot=10**9),
        "n_pairs=10**10": lambda: ucreg.uncouple(frame, "y", 10**10),
        "a plan with n_pairs=10**10": lambda: ucreg.plan_survey(
            FORMULA, frame, frame.y, {}, 10**10
        ),
        "n_lists=10**10": lambda: ucreg.design_lists(frame, 10**10),
        "bs(x1, df=100000)": lambda: model("y ~ bs(x1, df=100000)"),
        "a term of 5,000 addends": lambda: model(f"y ~ I({' + '.join(['x1'] * 5000)})"),
        "a foreign file of 20 GB": lambda: ucreg.load(foreign),
    }


def refused(job):
    try:
        job()
    except (ucreg.InputError, ucreg.SavedFileError):
        return
    raise AssertionError("it was accepted")


def jobs(n, seed):
    frame = people(n, seed, "lognormal").assign(group=np.arange(n) // 20)
    data, target, pairs = parts = ucreg.uncouple(frame, "y", 3 * n, rng=seed)
    fit = point(ucreg.UncoupledOLS.from_formula(FORMULA, *parts), "latent")
    lists = ucreg.design_lists(data, n, 4, rng=seed)
    wide = lists.pivot(index="list_id", columns="position", values="item")
    labels = [f"${10 * k:,} to ${10 * k + 9:,}" for k in range(n // 50)]
    inside = {"groups": "group", "across": 0.2, "rng": seed}
    share = "I(y < 1) ~ x1 + x2 + x3"
    return {
        "design_lists": lambda: ucreg.design_lists(data, n, 4, **inside),
        "next_lists": lambda: fit.next_lists(n, 4, **inside),
        "disclosure_table": lambda: fit.diagnostics.disclosure_table(by="group"),
        "a median": lambda: ucreg.UncoupledQuantReg.from_formula(FORMULA, *parts).fit(
            n_boot=20, progress=False
        ),
        "a share": lambda: ucreg.UncoupledOLS.from_formula(share, *parts).fit(
            "latent", n_boot=20, progress=False
        ),
        "get_margeff": fit.get_margeff,
        "score": lambda: fit.score(data, pairs),
        "pairs_from_orderings": lambda: ucreg.pairs_from_orderings(
            wide, list(wide), first_is="higher"
        ),
        "pairs_from_features": lambda: ucreg.pairs_from_features(
            data, data.loc[pairs.higher], data.loc[pairs.lower]
        ),
        "from_table": lambda: ucreg.Marginal.from_table(pd.Series(1, labels)),
        "from_sample": lambda: ucreg.Marginal.from_sample(target),
    }


def main():
    options = arguments(__doc__, 3)
    warnings.simplefilter("ignore", ucreg.UcregWarning)
    resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            {"refused": name, "seconds": seconds(lambda job=job: refused(job))}
            for name, job in refusals(folder).items()
        ]
    show(rows)
    usual, larger = (
        {
            name: min(seconds(job) for _ in range(options.repeats))
            for name, job in jobs(n, options.seed).items()
        }
        for n in (USUAL_ROWS, 10 * USUAL_ROWS)
    )
    show(
        [
            {"job": name, "time at ten times the size": larger[name] / usual[name]}
            for name in usual
        ],
        1,
    )


if __name__ == "__main__":
    main()
