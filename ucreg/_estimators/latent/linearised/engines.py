"""How an engine's posterior means move together, and with the prior's parameters.

For functions F_i of the rows' latent values, and the complete-data score s_i of a
parameter, the derivative of the total posterior mean is a posterior covariance:

    d sum E[F_i | answers] / d parameter = Cov(sum F_i, sum s_i | answers).

So estimating g adds kappa's_i to each F_i, where kappa is that derivative times the
inverse information.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ...._numerics.blocks import blocks
from ...._typing import Array
from ..engines.ep import ExpectationPropagation
from ..engines.ordinal import Ordinal
from ..imputation import shared_noise
from ..imputation.beliefs import Chances, Normals
from ..row_functions import ByRow, ByState, RowFunction
from .cells import Cells, chances_between

#: A change in shared noise's k that is small, and far above rounding.
_STEP = 1e-5
#: The shape's functions are near polynomials of this order, which these nodes resolve.
_HERMITE_ORDER, _HERMITE_NODES = 6, 11
#: They are a small correction, so about so many rows are enough to estimate it.
_SAMPLED_ROWS = 50_000


class Estimated(NamedTuple):
    """What estimating the prior's parameters adds to an influence."""

    #: To the function of the engine's states, and to the rows' means.
    function: Any
    rows: Array
    kappa: Array
    #: To the function t of the target, by cell.
    table: Array | float = 0.0


def _through_shared_noise(cells: Cells, function: RowFunction) -> Array | float:
    """Differentiate a function's total mean in the parameters, with beliefs held."""
    fit, beliefs = cells.posterior.fit, cells.posterior.beliefs
    if not fit.given.shared_noise:
        return 0.0
    assert isinstance(beliefs, Normals)
    index, k = fit.final.index, shared_noise.kept(fit)
    within = cells.posterior.within_groups
    assert isinstance(within, Normals)
    moved = Normals(
        beliefs.mean + _STEP * (within.mean - index.mean) / k,
        np.sqrt(beliefs.sd**2 + _STEP * (1 - 2 * k)),
    )
    change = (
        chances_between(cells.cuts, moved) - chances_between(cells.cuts, beliefs)
    ) / _STEP
    of_k = np.outer(
        shared_noise.kept_slopes(fit), function.integral(change).sum(axis=0)
    )
    slopes = index.shape.mean_slopes() if index.shape else index.x
    of_k = np.pad(of_k, [(0, slopes.shape[1] - len(of_k)), (0, 0)])
    return (1 - k) * slopes.T @ function.integral(cells.slope) + of_k


@dataclass(frozen=True)
class NormalEngine:
    """EP's posterior is normal, so it sees only a function's slopes.

    A function of its states is an array of them: on each row's e, and then, if there
    are group effects, on its a.
    """

    cells: Cells
    engine: ExpectationPropagation

    def restated(self, function: RowFunction) -> Array:
        slopes = function.integral(self.cells.slope)
        on_a = None if self.engine.index.effects is None else slopes.copy()
        slopes *= shared_noise.kept(self.cells.posterior.fit)
        return slopes[None] if on_a is None else np.array([slopes, on_a])

    def of_parameters(self, kappa: Array) -> Array:
        """Return the score for the prior's parameters, times a matrix."""
        on_e, effects = (
            self.engine.parameter_slopes() @ kappa,
            self.engine.index.effects,
        )
        return on_e[None] if effects is None else np.array([on_e, 0 * on_e])

    def _beyond_slopes(self, function: RowFunction) -> Array | float:
        """Return the rest of each row's own covariance with the shape's scores.

        It is the sum of the products of their Hermite coefficients (Mehler's formula).
        """
        index, seen = self.engine.index, self.cells.posterior.seen
        if (shape := index.shape) is None:
            return 0.0
        assert isinstance(seen, Normals)
        nodes, weights = special.roots_hermitenorm(_HERMITE_NODES)
        total = np.zeros(1)
        sample = blocks(len(index.x))[:: -(-len(index.x) // _SAMPLED_ROWS)]
        for rows in sample:
            own, places = shape.of_rows(rows), seen.of(rows).places(nodes[:, None])
            table = own.tilts.at(places - index.value[rows])
            for k, measure in enumerate(self.cells.hermite(_HERMITE_ORDER, rows), 2):
                polynomial = special.eval_hermitenorm(k, nodes) / math.factorial(k)
                on_nodes = (polynomial * weights / weights.sum())[:, None]
                of_scores = own.terms.by_coefficient(table.means(on_nodes))[:]
                total = total + of_scores.T @ function.on_rows(measure, rows)
        return total * len(index.x) / sum(len(index.x[rows]) for rows in sample)

    def estimated(self, function: RowFunction) -> Estimated:
        fit = self.cells.posterior.fit
        derivative = self.engine.parameter_covariance(*self.restated(function))
        derivative += self._beyond_slopes(function)
        derivative += _through_shared_noise(self.cells, function)
        kappa = fit.prior_covariance @ derivative
        wider = fit.score_scale * kappa
        rows = self.engine.parameter_scores() @ wider
        return Estimated(self.of_parameters(wider), rows, kappa)

    def between_rows(self, function: Array, signs: Array | None = None) -> Array:
        """Return the posterior covariance between different rows' functions."""
        function = function if signs is None else function * signs[:, None]
        return self.engine.covariance(*function).between_rows

    def of_fixed_effects(self, shown: Array, unseen: Array | float) -> Array | float:
        """Return the variance to add if the groups with effects are all there are.

        The estimand is then conditional on their effects, so the errors of those count.
        """
        effects = self.engine.index.effects
        if effects is None:
            return 0.0
        errors = self.engine.covariance(*(shown - unseen)).with_effects
        half = errors.T @ (effects.factor.summing @ shown[1])
        return half + half.T


@dataclass(frozen=True)
class OrdinalEngine:
    """Its parameters are g and the thresholds, which follow the target's shares."""

    cells: Cells
    engine: Ordinal

    def restated(self, function: RowFunction) -> RowFunction:
        posterior = self.cells.posterior
        if isinstance(posterior.beliefs, Chances):
            return function.on_states(self.engine.levels.level)
        slopes = shared_noise.kept(posterior.fit) * function.integral(self.cells.slope)
        return RowFunction((ByRow(self.engine.prior.mean_residuals, slopes),))

    def of_parameters(self, kappa: Array) -> RowFunction:
        return self.engine.parameter_function(kappa)

    def _covariance(self, first: RowFunction, second: RowFunction) -> Array:
        own = first.covariance(second, self.engine.belief)
        return own + self.engine.between_rows(first, second)

    def _by_cell(self, by_state: Array) -> Array:
        """Average a table over each level, and read it at the cells' ranks."""
        levels, shares = self.engine.levels, self.cells.pooled.shares
        members = levels.level == np.arange(len(levels.level_shares))[:, None]
        by_level = (members * levels.share) @ by_state / levels.level_shares[:, None]
        if isinstance(self.cells.posterior.beliefs, Chances):
            return by_level
        ranks = np.cumsum(shares) - shares / 2
        return by_level[np.searchsorted(np.cumsum(levels.level_shares)[:-1], ranks)]

    def estimated(self, function: RowFunction) -> Estimated:
        engine, posterior = self.engine, self.cells.posterior
        states, weights = self.restated(function), posterior.problem.weights
        every = np.eye(len(posterior.fit.prior_covariance))
        derivative = self._covariance(self.of_parameters(every), states)
        derivative += _through_shared_noise(self.cells, function)
        kappa = posterior.fit.prior_covariance @ derivative
        wider = posterior.fit.score_scale * kappa
        scores, rows = self.of_parameters(wider), engine.parameter_scores() @ wider

        # The effect of a rise of all rows over each threshold, with g estimated anew.
        heights = engine.threshold_function(np.eye(len(engine.belief) - 1))
        rises = heights.covariance(states, engine.belief)
        rises += engine.between_rows(heights, states + scores)
        rises -= heights.integral(engine.belief).T @ rows
        # More of the target above a threshold lowers it by one over the density there.
        steps = rises / (engine.prior.density @ weights + 1e-100)[:, None]
        table = np.cumsum(np.vstack([0 * steps[0], steps]), axis=0)
        table -= engine.levels.share @ table
        rows -= weights[:, None] * (engine.prior.chance.T @ table)
        return Estimated(scores, rows, kappa, self._by_cell(table))

    def revision(self, table: Array) -> tuple[RowFunction, Array, float]:
        """Pass some of the target's influence to the rows, if they revise its shares.

        Returns the function that they gain, its means, and the fraction that is left.
        """
        engine, levels, weights = (
            self.engine,
            self.engine.levels,
            self.engine.levels.weights,
        )
        left = levels.sample_size / (levels.sample_size + levels.n_rows * levels.shown)
        ranks = np.cumsum(levels.level_shares) - levels.level_shares / 2
        by_state = table[self.cells.pooled.cell_at(ranks)][levels.level]
        by_state = by_state * left * levels.n_rows / levels.sample_size
        function = RowFunction((ByState(weights[None], by_state[None]),))
        return function, function.integral(engine.belief - engine.prior.chance), left

    def between_rows(self, function: RowFunction, signs: Array | None = None) -> Array:
        function = function if signs is None else function * signs
        return self.engine.between_rows(function, function)

    def of_fixed_effects(self, shown: RowFunction, unseen: Any) -> float:
        return 0.0  # Its effects come from the groups' means, and are not estimated.


def linearisation_of(cells: Cells) -> Any:
    engine = cells.posterior.fit.final
    if isinstance(engine, Ordinal):
        return OrdinalEngine(cells, engine)
    assert isinstance(engine, ExpectationPropagation)
    return NormalEngine(cells, engine)
