"""Options, repetition and printing for the benchmarks."""

import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
import pandas as pd

import ucreg
from ucreg._checks.readings import READINGS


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


def rms(values):
    return np.sqrt(np.mean(np.square(values), axis=0))
