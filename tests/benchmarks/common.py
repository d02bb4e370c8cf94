"""Options, repetition and printing for the benchmarks."""

import warnings
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
import pandas as pd

import ucreg
from ucreg._checks.readings import READINGS

#: For each setting of the manual's overview, its cases' errors and coverages.
HEADLINES = defaultdict(list)


class Options(NamedTuple):
    #: The folder with the real data.
    data: Path
    #: The studies behind each row of a table.
    repeats: int
    seed: int

    def scaled(self, factor):
        """Give the options for a table that has more or fewer studies."""
        return self._replace(repeats=max(round(factor * self.repeats), 2))


def _quietly(trial, seed, args, confirmed):
    with warnings.catch_warnings(), ExitStack() as stack:
        warnings.simplefilter("ignore", ucreg.UcregWarning)
        if confirmed:
            stack.enter_context(ucreg.confirm(*READINGS))
        return trial(np.random.default_rng(seed), *args)


def repeat(options, trial, *args, confirmed=True):
    """Run ``trial(rng, *args)`` on every core, with seeds that differ by case.

    The case is the strings and numbers among `args`, so changing one changes the draws.
    Some trials measure the harm of a mistake, so ambiguous input is `confirmed`.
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


def headline(setting, error=np.nan, coverage=np.nan):
    """Count one case, or several, towards a row of the overview."""
    HEADLINES[setting] += np.broadcast(error, coverage)


def overview_cells(cases):
    """Give the mean and the worst of some cases' errors, and of their coverages."""
    errors, coverages = np.transpose(cases)
    figures = errors.mean(), errors.max(), coverages.mean(), coverages.min()
    return ["" if np.isnan(figure) else f"{figure:.0%}" for figure in figures]


def rms(values):
    return np.sqrt(np.mean(np.square(values), axis=0))
