"""Risk approximation: replace the target by a straight line in its rank."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks import options
from .._data.distribution import Distribution
from .._data.problem import Problem
from .._equations import Equation
from .._typing import Array
from .._variance.designs import SamplingDesign
from .._variance.influence import Influence
from ..exceptions import EstimationError, InputError
from . import pseudo
from .base import Estimate, Method
from .latent.given import Given


@dataclass(frozen=True)
class _Line:
    """The line that stands in for the target, and the options that shape it."""

    target: Distribution
    w: tuple[float, float] | None
    lam: float | None
    error_rate: float

    def _recipe(self, mean: Any, slope: Any, lam: Any) -> pseudo.Recipe:
        return pseudo.Recipe(lam, slope / (4 - 8 * self.error_rate), (mean - lam) / 2)

    @property
    def recipe(self) -> pseudo.Recipe:
        mean, slope = self.target.mean, self.target.rank_slope
        if self.w is not None:
            mean, slope = sum(self.w) / 2, self.w[0] - self.w[1]
        return self._recipe(mean, slope, mean if self.lam is None else self.lam)

    def recipe_slopes(self) -> Array:
        """Differentiate the default recipe in each atom's probability."""
        target = self.target
        ranks, parts = target.ranks - 0.5, target.mass * target.centred
        covariance = target.centred * ranks - (np.cumsum(parts) - parts / 2)
        slope = covariance + target.rank_slope * target.mass**2 / 4
        slope /= target.mass @ ranks**2
        level = target.centred * (self.lam is None)
        return np.column_stack(self._recipe(target.centred, slope, level))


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
    equation: Equation,
    *,
    w: Any = None,
    lam: Any = None,
    error_rate: Any = 0.0,
) -> Estimate:
    line = _Line(
        problem.target,
        None if w is None else _two_numbers(w),
        None if lam is None else options.number("lam", lam),
        options.flip_rate(error_rate),
    )
    values = pseudo.stand_in(problem, line.recipe)
    coef, found = equation.fit(values)
    if not found and problem.known is None:
        raise EstimationError(
            f"RA's {equation.family} risk has no minimum on these data: its stand-in "
            "for the target leaves the family's support, so the coefficients run off "
            "to infinity. Use method='latent', whose imputed values stay inside it."
        )

    def influence(sampling: SamplingDesign) -> Influence:
        linearised, of_atoms = equation.linearise_in_target(coef, values), None
        if line.w is None:
            of_recipe = (
                pseudo.tallies(problem) * linearised.gain
            ) @ linearised.loadings
            of_atoms = line.recipe_slopes() @ of_recipe
        scale = equation.residual_scale(sampling)
        return pseudo.influence(
            problem, sampling, linearised, line.recipe, of_atoms, scale
        )

    given = {"w": line.w, "lam": line.lam, "error_rate": line.error_rate or None}
    return Estimate(
        coef,
        converged=found,
        settings=", ".join(f"{k}={v}" for k, v in given.items() if v is not None),
        influence=influence,
        stand_in=lambda: equation.left_side(values),
        given=Given(line.error_rate),
        w=line.w,
    )


METHOD = Method(
    "ra",
    "risk approximation",
    fit,
    options=("w", "lam", "error_rate"),
    generalised=True,
    covers="what RA would give with unlimited data, and ignore its approximation bias",
)
