"""Target transformation: least squares on the scale of the target's rank."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from .._checks import options
from .._data.problem import Problem
from .._estimands import estimand_of
from .._estimands.families import through_link
from .._estimands.response import Response
from .._numerics.gram import Gram
from .._numerics.newton import minimise
from .._typing import Array
from ..exceptions import InputError
from . import pseudo
from .base import Draws, Estimate, Influence, Method
from .smooth_cdf import SmoothCdf


class _Logistic:
    """The logistic link, which does not depend on the marginal."""

    centre, unit = 0.0, 1.0
    scale: str | None = "the log-odds of the target's rank"

    def __init__(self, problem: Problem) -> None:
        self._target = problem.target
        self._cdf = SmoothCdf(problem.target)

    def start(self) -> tuple[float, float]:
        """Give the line in the rank from which the search starts."""
        return 0.0, 4.0

    def tables(self, mass: Array) -> Array:
        return np.empty((0, len(mass)))

    def __call__(self, f: Array, tables: Array) -> tuple[Array, Array, Array]:
        value = special.expit(f)
        slope = value * (1 - value)
        return value, slope, slope * (1 - 2 * value)

    def response(self) -> Response:
        log_odds = special.logit(0.999) * np.linspace(-1, 1, 201)
        quantiles = self._cdf.quantiles(
            self._target.merged.mass, special.expit(log_odds)
        )
        table = np.array([log_odds, self._target.mean + self._cdf.unit * quantiles])
        return Response("table", table, float(self._target.noise.sum()))

    def target_influence(
        self, f: Array, shares: Array, totals: Array, q: Array
    ) -> tuple[Any, Array] | None:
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
        low, middle, high = self._cdf.quantiles(
            self._target.merged.mass, np.array([0.25, 0.5, 0.75])
        )
        return self.centre + self.unit * middle, 2 * self.unit * (high - low)

    def tables(self, mass: Array) -> Array:
        return self._cdf.polynomials(mass)

    def __call__(self, f: Array, tables: Array) -> tuple[Array, Array, Array]:
        return self._cdf(f, tables)

    def response(self) -> Response:
        return Response()

    def target_influence(
        self, f: Array, shares: Array, totals: Array, q: Array
    ) -> tuple[Any, Array] | None:
        value, slope, _ = self(f[None], self.tables(self._target.merged.mass[None]))
        return self._cdf.adjoint(f, -shares * slope[0], totals - shares * value[0], q)


_LINKS = {"marginal": _Marginal, "logistic": _Logistic}


def _descend(
    link: _Logistic,
    recipe: pseudo.Recipe,
    tallies: tuple[Array, ...],
    mass: Array,
    gram: Gram,
    start: Array,
    rough: bool,
) -> tuple[Array, Array]:
    shares = np.ascontiguousarray(tallies[0])
    totals, tables = (
        np.ascontiguousarray(pseudo.totals(recipe, *tallies)),
        link.tables(mass),
    )
    change, converged = minimise(
        lambda f, sets: through_link(
            link(f, tables[:, sets]), shares[sets], totals[sets]
        ),
        gram,
        start,
        len(shares),
        rough=rough,
    )
    return change * link.unit, converged


class _Replicator:
    def __init__(
        self, problem: Problem, link: _Logistic, recipe: pseudo.Recipe, f: Array
    ) -> None:
        self._link, self._recipe, self._start = link, recipe, f
        self._tallies = pseudo.Reweighted(problem)
        self._gram = Gram(problem.basis.q, reused=True)

    def __call__(self, draws: Draws) -> Array:
        change, converged = _descend(
            self._link,
            self._recipe,
            self._tallies(draws.nodes),
            draws.mass,
            self._gram,
            self._start,
            True,
        )
        return np.where(converged[:, None], change, np.nan)


def fit(
    problem: Problem,
    *,
    link: Any = "marginal",
    lam: Any = 0.5,
    noise: Any = None,
    index: Any = None,
) -> Estimate:
    curve = _LINKS[options.choice("link", link, _LINKS)](problem)
    if curve.scale and problem.known is not None:
        raise InputError(
            "link='logistic' cannot be combined with known=, which corrects "
            "coefficients in the target's units. Use link='marginal', or "
            "method='latent'."
        )
    lam = options.number("lam", lam)
    q, mass = problem.basis.q, problem.target.merged.mass[None]
    recipe, tallies = pseudo.Recipe(lam, 0.25, (0.5 - lam) / 2), pseudo.tallies(problem)
    level, slope = curve.start()
    start, _ = estimand_of(problem).fit(
        pseudo.totals(pseudo.Recipe(level, slope / 4, 0), *tallies)
    )
    change, converged = _descend(
        curve,
        recipe,
        tuple(part[None] for part in tallies),
        mass,
        Gram(q),
        (q @ start - curve.centre) / curve.unit,
        False,
    )
    coef = start + change[0]
    f = (q @ coef - curve.centre) / curve.unit

    def influence() -> Influence:
        at_fit = curve(f[None], curve.tables(mass))
        value, slope, bend = (part[0] for part in at_fit)
        first = pseudo.influence(
            problem, lambda _, w, t: through_link((value, slope, bend), w, t), f, recipe
        )
        target = curve.target_influence(
            f, tallies[0], pseudo.totals(recipe, *tallies), q
        )
        return replace(first, target=target, bread=first.bread * curve.unit)

    return Estimate(
        coef,
        bool(converged[0]),
        settings=f"{link} link" + ("" if lam == 0.5 else f", lam={lam}"),
        replicator=lambda: _Replicator(problem, curve, recipe, f),
        stand_in=lambda: pseudo.stand_in(problem, recipe) * problem.target.sd,
        given=pseudo.stated(0.0, noise, index),
        influence=influence,
        response=curve.response(),
        scale=curve.scale,
    )


METHOD = Method(
    "tt",
    "target transformation",
    fit,
    options=("link", "lam", "noise", "index"),
    cov_types=("bootstrap", "sandwich", "none"),
    generalised=False,
    covers="TT's own limit, which can differ from the linked fit",
)
