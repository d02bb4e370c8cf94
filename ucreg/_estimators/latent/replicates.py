"""Bootstrap replicates of the latent fit, with no further message passing."""

import numpy as np

from ..._data.factor import sweep
from ..._estimands import estimand_of
from ..._numerics.matrices import shrinkage, summing_matrix
from ..._numerics.normal import even_scores
from ..._typing import Array
from ..base import Draws
from .constraint import GroupConstraint
from .engines.base import Information
from .in_groups import InGroups
from .solve import LatentFit

#: The answer model's posterior is represented by this many evenly spread points.
_ANSWER_POINTS = 200
#: With clusters, this many points give a row's expected target to well within its sd.
_CLUSTER_POINTS = 6
#: Allowing for pairs across clusters leaves at least this part of the scores' variance.
_LEAST_VARIANCE = 0.1
#: A replicate's effects need sweeping out only to well within its own noise.
_ROUGH_SWEEP = 0.01


def answer_slopes(fit: LatentFit) -> tuple[Array, dict[int, Array]]:
    """Give the coefficients, and their slopes in each estimated answer parameter."""
    estimand, shares, now = (
        estimand_of(fit.problem),
        fit.problem.shares,
        fit.answers.parameters,
    )
    coef = estimand.fit(fit.imputed * shares)[0]
    return coef, {
        k: (estimand.fit(other.imputed * shares)[0] - coef)
        / (other.answers.parameters[k] - now[k])
        for k, other in fit.nearby.items()
    }


def _answer_effects(fit: LatentFit) -> Array:
    """Give the change in the coefficients at evenly spread plausible answer models."""
    coef, slopes = answer_slopes(fit)
    if not slopes:
        return np.zeros((1, len(coef)))
    now = np.array(fit.answers.parameters)[fit.doubt.free]
    return (fit.doubt.points(_ANSWER_POINTS) - now) @ list(slopes.values())


class RowReplicator:
    """Draw the rows from the posterior, give them target values by rank, and refit."""

    #: How many points stand for each row in a replicate.
    _copies = 1

    def __init__(self, fit: LatentFit, coef: Array) -> None:
        problem, index = fit.problem, fit.engine.index
        self._margins, self._weights = problem.margins, problem.weights
        self._mass, self._same_units = problem.target.merged.mass, problem.same_units
        self._shares, self._absorbed = problem.shares, problem.absorbed
        self._lost_to_effects = problem.lost_to_effects
        self._constraint: GroupConstraint | None = None
        self._centre = self._centring(fit, coef)
        ends = [
            estimand_of(problem).fit(f.imputed * problem.shares)[0]
            for f in fit.at_share_ends
        ]
        #: Each end of a stated range gets half of the replicates, so both are covered.
        self._share_effects = np.array(ends) - coef if ends else None
        self._refit = estimand_of(problem).refitter(coef)
        self._answer_effects = _answer_effects(fit)
        information = fit.engine.information(index.x)
        covariance = np.linalg.inv(information.joint + index.penalty)
        self._place = fit.imputation.sampler(covariance)
        self._prepare(fit, covariance, information)

    def _prepare(
        self, fit: LatentFit, covariance: Array, information: Information
    ) -> None:
        self._root = np.linalg.cholesky(covariance)

    def _centring(self, fit: LatentFit, coef: Array) -> Array:
        """Set up any constraint, and give the change that it makes with no noise."""
        problem, imputation = fit.problem, fit.imputation
        if problem.strata is None or not isinstance(imputation, InGroups):
            return np.zeros(len(coef))
        points = even_scores(max(self._copies, _CLUSTER_POINTS), fit.imputed)
        typical = self._by_rank(imputation.places(points), problem.shares, self._mass)
        self._constraint = GroupConstraint(problem, imputation.levels, typical)
        values = self._constraint(typical, problem.shares, None).mean(axis=0)
        return estimand_of(problem).fit(values * problem.shares)[0] - coef

    def _by_rank(self, places: Array, shares: Array, mass: Array) -> Array:
        """Give the target at the rank of each point, with a set of them in each row."""
        shares = np.tile(shares / len(places), len(places))
        totals = self._margins.totals_by_rank(places.ravel(), shares, mass)
        return (totals / shares).reshape(places.shape)

    def _values(
        self, places: Array, shares: Array, mass: Array, rng: np.random.Generator
    ) -> Array:
        # People's own values keep their ranks, however the people are reweighted.
        shares = self._shares if self._same_units else shares
        values = self._by_rank(places, shares, mass)
        if self._constraint is not None:
            values = self._constraint(values, shares, rng)
        return values[0] if len(values) == 1 else values.mean(axis=0)

    def _responses(self, draws: Draws, shifts: Array, shares: Array) -> Array:
        normal = draws.rng.standard_normal(shares.shape, dtype=np.float32)
        masses = [self._mass] * len(shares) if self._same_units else draws.mass
        parts = zip(self._place(shifts, normal)[:, None], shares, masses, strict=True)
        return np.array([self._values(*part, draws.rng) for part in parts])

    def _row_weights(self, draws: Draws) -> Array:
        return draws.nodes

    def __call__(self, draws: Draws) -> Array:
        rng, size = draws.rng, len(draws.nodes)
        shares = self._weights * self._row_weights(draws)
        shares /= shares.sum(axis=1, keepdims=True)
        shifts = rng.standard_normal((size, len(self._root))) @ self._root.T
        values = self._responses(draws, shifts, shares)
        if self._absorbed:
            values = sweep(self._absorbed, values.T, _ROUGH_SWEEP).T
            shares = self._shares + self._lost_to_effects * (shares - self._shares)
        deviations = self._refit(shares, shares * values) - self._centre
        deviations += rng.choice(self._answer_effects, size)
        return (
            deviations
            if self._share_effects is None
            else deviations + rng.choice(self._share_effects, size)
        )


class ClusterReplicator(RowReplicator):
    """Reweight the clusters, move the index by their scores, and impute means.

    The posterior takes rows as independent, so with clusters it is too sure of itself
    to draw from. Fixed quantiles of each row's posterior give its expected target.
    """

    _copies = _CLUSTER_POINTS

    def _prepare(
        self, fit: LatentFit, covariance: Array, information: Information
    ) -> None:
        problem, index = fit.problem, fit.engine.index
        self._groups = problem.nodes
        members = summing_matrix(self._groups, problem.n_nodes)
        scores = members @ fit.engine.scores(index.x)
        scores -= scores.mean(axis=0)
        # A pair across clusters is in both clusters' scores, with opposite signs.
        raw, across = scores.T @ scores + index.penalty, 1 - problem.inside.mean()
        between = information.joint - information.by_row
        shrink = shrinkage(raw, raw + across * between, _LEAST_VARIANCE)
        self._moves = scores @ shrink.T @ covariance
        # The prior's own share of the doubt about g; its precision is diagonal.
        self._root = covariance @ np.sqrt(index.penalty)
        self._quantiles = even_scores(self._copies, fit.imputed)
        # How much of the target's variance the imputed values show, by cluster and row.
        target, weights = problem.target, problem.weights
        shown = weights * (fit.imputed - target.mean) / target.sd
        self._shown_by_cluster = np.sum((members @ shown) ** 2) / (weights @ weights)
        self._shown_by_row = shown @ shown / (weights @ weights)

    def _row_weights(self, draws: Draws) -> Array:
        return draws.nodes[:, self._groups]

    def _responses(self, draws: Draws, shifts: Array, shares: Array) -> Array:
        relative = draws.nodes / draws.nodes.mean(axis=1, keepdims=True)
        shifts, masses = shifts + relative @ self._moves, draws.mass
        if self._same_units:
            # Reweighting moves the marginal only as far as the imputed values show.
            effect = draws.design_effect
            hidden = max(effect - self._shown_by_cluster, 1 - self._shown_by_row, 0)
            masses = self._mass + np.sqrt(hidden / effect) * (masses - self._mass)
        values, copies = np.empty_like(shares), self._copies
        for value, shift, share, mass in zip(
            values, shifts, shares, masses, strict=True
        ):
            places = self._place(np.tile(shift, (copies, 1)), self._quantiles)
            value[:] = self._values(places, share, mass, draws.rng)
        return values
