"""Risk approximation: replace the target by a straight line in its rank."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._checks import options
from .._data.distribution import Distribution
from .._data.problem import Problem
from .._estimands import estimand_of
from .._estimands.families import FAMILIES
from .._typing import Array
from ..exceptions import EstimationError, InputError
from . import pseudo
from .base import Draws, Estimate, Method


@dataclass(frozen=True)
class _Line:
    """The line that stands in for the target, and the options that shape it."""

    target: Distribution
    w: tuple[float, float] | None
    lam: float | None
    error_rate: float

    def _recipe(self, mean: Any, slope: Any, lam: Any) -> pseudo.Recipe:
        return pseudo.Recipe(lam, slope / (4 - 8 * self.error_rate), (mean - lam) / 2)

    def recipe(self, mass: Array) -> pseudo.Recipe:
        if self.w is None:
            mean, slope = (part[..., None] for part in self.target.rank_line(mass))
        else:
            mean, slope = np.array(sum(self.w) / 2), np.array(self.w[0] - self.w[1])
        return self._recipe(mean, slope, mean if self.lam is None else self.lam)

    def recipe_slopes(self) -> Array | None:
        """Differentiate the recipe in each atom's probability."""
        if self.w is not None:
            return None
        mass, centred, ranks = (
            self.target.mass,
            self.target.centred,
            self.target.ranks - 0.5,
        )
        parts = mass * centred
        covariance = centred * ranks - (np.cumsum(parts) - parts / 2)
        slope = (covariance + self.target.rank_line(mass)[1] * mass**2 / 4) / (
            mass @ ranks**2
        )
        return np.column_stack(
            self._recipe(centred, slope, centred * (self.lam is None))
        )


class _Replicator:
    def __init__(self, problem: Problem, line: _Line, coef: Array) -> None:
        self._line = replace(line, target=line.target.merged)
        self._tallies = pseudo.Reweighted(problem)
        self._refit = estimand_of(problem).refitter(coef)

    def __call__(self, draws: Draws) -> Array:
        parts = self._tallies(draws.nodes)
        return self._refit(
            parts[0], pseudo.totals(self._line.recipe(draws.mass), *parts)
        )


def _two_numbers(w: Any) -> tuple[float, float]:
    if np.shape(w) != (2,):
        raise InputError(f"w must be two numbers, (w1, w2); got {w!r}.")
    w1, w2 = (options.number("w", value) for value in w)
    if w1 <= w2:
        raise InputError(
            f"w1 stands for the top of the target, so it must exceed w2; got w={w!r}."
        )
    return w1, w2


def fit(
    problem: Problem,
    *,
    w: Any = None,
    lam: Any = None,
    error_rate: Any = 0.0,
    noise: Any = None,
    index: Any = None,
) -> Estimate:
    line = _Line(
        problem.target,
        None if w is None else _two_numbers(w),
        None if lam is None else options.number("lam", lam),
        options.flip_rate(error_rate),
    )
    recipe = line.recipe(problem.target.mass)
    coef, found = estimand_of(problem).fit(
        pseudo.totals(recipe, *pseudo.tallies(problem))
    )
    if not found and problem.known is None:
        raise EstimationError(
            f"RA's {problem.family} risk has no minimum on these data: its stand-in "
            "for the target leaves the family's support, so the coefficients run off "
            "to infinity. Use method='latent', whose imputed values stay inside it."
        )
    family = FAMILIES[problem.family]
    given = {"w": line.w, "lam": line.lam, "error_rate": line.error_rate or None}
    return Estimate(
        coef,
        converged=found,
        settings=", ".join(f"{k}={v}" for k, v in given.items() if v is not None),
        replicator=lambda: _Replicator(problem, line, coef),
        influence=lambda: pseudo.influence(
            problem, family.loss, problem.linear(coef), recipe, line.recipe_slopes()
        ),
        response=family.response,
        stand_in=lambda: pseudo.stand_in(problem, recipe),
        given=pseudo.stated(line.error_rate, noise, index),
        w=line.w,
    )


METHOD = Method(
    "ra",
    "risk approximation",
    fit,
    options=("w", "lam", "error_rate", "noise", "index"),
    cov_types=("bootstrap", "sandwich", "none"),
    generalised=True,
    covers="RA's own limit, which can differ from the linked fit",
)
