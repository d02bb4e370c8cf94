"""Arguments, repetition and printing for the benchmarks."""

import argparse
import warnings
from contextlib import ExitStack
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

import ucreg
from ucreg._checks.readings import READINGS

#: Rows and pairs.
DESIGNS = {"sparse": (2000, 300), "middle": (1000, 2000), "dense": (300, 5000)}


def parser(doc, repeats):
    made = argparse.ArgumentParser(description=doc)
    made.add_argument("--repeats", type=int, default=repeats)
    made.add_argument("--seed", type=int, default=0)
    return made


def arguments(doc, repeats, folder=False):
    made = parser(doc, repeats)
    if folder:
        made.add_argument("folder", type=Path, help="the folder with the CSV files")
    return made.parse_args()


def _quietly(trial, seed, args, confirmed):
    with warnings.catch_warnings(), ExitStack() as stack:
        warnings.simplefilter("ignore", ucreg.UcregWarning)
        if confirmed:
            stack.enter_context(ucreg.confirm(*READINGS))
        return trial(np.random.default_rng(seed), *args)


def repeat(options, trial, *args, confirmed=True):
    """Run ``trial(rng, *args)`` on every core, with seeds that differ by case.

    Many trials measure the harm of a mistake, so ambiguous input is `confirmed`.
    """
    case = list(repr([a for a in args if isinstance(a, str | int | float)]).encode())
    seeds = np.random.SeedSequence([options.seed, *case]).spawn(options.repeats)
    tasks = (joblib.delayed(_quietly)(trial, seed, args, confirmed) for seed in seeds)
    return joblib.Parallel(-1)(tasks)


def show(rows, digits=3, title=None):
    if title:
        print(title)
    frame = pd.DataFrame(rows)
    text = frame.to_string(
        index=False, na_rep="", float_format=f"{{:.{digits}f}}".format
    )
    print(text, end="\n\n", flush=True)
    return frame


def rms(values):
    return np.sqrt(np.mean(np.square(values), axis=0))
