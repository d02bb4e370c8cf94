"""Widen a fit's uncertainty for a tail whose length is a guess."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._data.problem import TAIL_SD, Problem
from .._typing import Array


def tail_effect(
    problem: Problem, coef: Array, refit: Callable[[Problem], Array]
) -> Array | None:
    """Give the change in the coefficients if the tail were one `TAIL_SD` longer."""
    if problem.longer_tail is None:
        return None
    return refit(replace(problem, target=problem.longer_tail)) - coef


def tail_draws(effect: Array, size: int, rng: np.random.Generator) -> Array:
    lengths = np.expm1(TAIL_SD * rng.standard_normal(size)) / np.expm1(TAIL_SD)
    return np.outer(lengths, effect)
