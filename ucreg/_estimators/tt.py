"""Target transformation: least squares on the scale of the target's rank."""

from typing import Any

import numpy as np
from scipy import special

from .._checks import options
from .._data.problem import Problem
from .._data.quantile_map import FINE_CELLS
from .._equations.base import Equation, Linearised, loadings_of
from .._equations.families import through_link
from .._equations.response import Response
from .._numerics.newton import minimise
from .._typing import Array
from .._variance.designs import SamplingDesign
from .._variance.influence import Influence
from ..exceptions import InputError
from . import pseudo
from .base import Estimate, Method
from .latent.given import Given
from .smooth_cdf import SmoothCdf


class _Logistic:
    """The logistic link, which does not depend on the marginal."""

    centre, unit = 0.0, 1.0
    scale: str | None = "the log-odds of the target's rank"

    def __init__(self, problem: Problem) -> None:
        self._target = problem.target
        self._cdf = SmoothCdf(problem.target)

    def start(self) -> tuple[float, float]:
        """Return the line in the rank from which the search starts."""
        return 0.0, 4.0

    def __call__(self, f: Array) -> tuple[Array, Array, Array]:
        value = special.expit(f)
        slope = value * (1 - value)
        return value, slope, slope * (1 - 2 * value)

    def response(self) -> Response | None:
        log_odds = special.logit(0.999) * np.linspace(-1, 1, 201)
        # A saved fit keeps this table, so it must show no extreme or heavy person.
        target, coarse = self._target, self._target.coarse(FINE_CELLS)
        cdf = SmoothCdf(coarse) if target.has_merged(coarse) else self._cdf
        quantiles = target.mean + cdf.unit * cdf.quantiles(special.expit(log_odds))
        if target.mass_variance.any():
            quantiles = np.clip(quantiles, *coarse.values[[0, -1]])
        table = np.array([log_odds, quantiles])
        return Response("table", table, float(self._target.mass_variance.sum()))

    def of_atoms(
        self, f: Array, weights: Array, totals: Array, loadings: Array
    ) -> Array | None:
        """Differentiate the coefficients in each of the target's masses."""
        return None


class _Marginal(_Logistic):
    """The smoothed CDF as the link, so that coefficients have the target's units."""

    scale = None

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.centre, self.unit = problem.target.mean, self._cdf.unit

    def start(self) -> tuple[float, float]:
        # RA's line, but through the quartiles: a long tail would otherwise put the
        # start where the risk is flat.
        low, middle, high = self._cdf.quantiles(np.array([0.25, 0.5, 0.75]))
        return self.centre + self.unit * middle, 2 * self.unit * (high - low)

    def __call__(self, f: Array) -> tuple[Array, Array, Array]:
        return self._cdf(f)

    def response(self) -> Response | None:
        return None

    def of_atoms(
        self, f: Array, weights: Array, totals: Array, loadings: Array
    ) -> Array | None:
        value, slope, _ = self(f)
        return self._cdf.adjoint(
            f, -weights * slope, totals - weights * value, loadings
        )


_LINKS = {"marginal": _Marginal, "logistic": _Logistic}


def fit(
    problem: Problem,
    equation: Equation,
    *,
    link: Any = "marginal",
    lam: Any = 0.5,
) -> Estimate:
    curve = _LINKS[options.choice("link", link, _LINKS)](problem)
    if curve.scale and problem.known is not None:
        raise InputError(
            "link='logistic' cannot be combined with known=, which corrects "
            "coefficients in the target's units. Use link='marginal', or "
            "method='latent'."
        )
    lam = options.number("lam", lam)
    q, weights = problem.basis.q, problem.weights
    recipe = pseudo.Recipe(lam, 0.25, (0.5 - lam) / 2)
    totals = pseudo.totals(problem, recipe)
    level, slope = curve.start()
    start, _ = equation.solve(
        pseudo.totals(problem, pseudo.Recipe(level, slope / 4, 0))
    )
    change, converged = minimise(
        lambda f: through_link(curve(f), weights, totals),
        q,
        (q @ start - curve.centre) / curve.unit,
    )
    coef = start + change * curve.unit

    def influence(sampling: SamplingDesign) -> Influence:
        f = (q @ coef - curve.centre) / curve.unit
        at_fit = value, gain, _ = curve(f)
        loadings = curve.unit * loadings_of(q, through_link(at_fit, weights, totals)[2])
        linearised = Linearised(loadings, lambda u: gain * (u - value), gain)
        of_atoms = curve.of_atoms(f, weights, totals, loadings)
        return pseudo.influence(problem, sampling, linearised, recipe, of_atoms)

    return Estimate(
        coef,
        converged,
        settings=f"{link} link" + ("" if lam == 0.5 else f", lam={lam}"),
        stand_in=lambda: totals / weights * problem.target.sd,
        given=Given(error_rate=0.0),
        influence=influence,
        response=curve.response(),
        scale=curve.scale,
    )


METHOD = Method(
    "tt",
    "target transformation",
    fit,
    options=("link", "lam"),
    generalised=False,
    covers="what TT would give with unlimited data, and ignore its approximation bias",
)
