"""Bootstrap replicates of the latent fit, with no further message passing."""

import numpy as np
from scipy import sparse

from ..._data.problem import Problem
from ..._estimands.regression import Refit, regress
from ..._numerics.matrices import shrinkage
from ..._typing import Array
from ..base import Draws
from .fixed_point import LatentFit
from .posterior import even_scores, prior_precision


def _rate_effects(problem: Problem, fit: LatentFit, coef: Array) -> Array:
    """Give the change in the coefficients at evenly spread plausible error rates."""
    doubt = fit.rate_uncertainty
    rates = doubt.quantile((np.arange(200) + 0.5) / 200)
    totals = doubt.nearby.imputed * problem.weights / problem.n_rows
    slope = (regress(problem, totals)[0] - coef) / (doubt.nearby.rate - fit.rate)
    return np.outer(rates - fit.rate, slope)


class RowReplicator:
    """Draw the rows from the posterior, give them target values by rank, and refit."""

    #: How many points stand for each row in a replicate.
    _copies = 1

    def __init__(
        self, problem: Problem, fit: LatentFit, coef: Array, rate_known: bool
    ) -> None:
        self._target, self._weights = problem.target.merged, problem.weights
        self._same_units = problem.same_units
        self._own = np.tile(problem.weights, self._copies) / (
            self._copies * problem.n_rows
        )
        self._refit = Refit(problem, coef)
        self._rate_effects = (
            np.zeros((1, len(coef)))
            if rate_known
            else _rate_effects(problem, fit, coef)
        )
        joint, single = fit.posterior.information(fit.posterior.z)
        prior = prior_precision(fit.posterior.coef) * np.eye(len(joint))
        covariance = np.linalg.inv(joint + prior)
        self._place = fit.posterior.sampler(covariance)
        self._prepare(problem, fit, covariance, joint - single, prior)

    def _prepare(
        self,
        problem: Problem,
        fit: LatentFit,
        covariance: Array,
        between: Array,
        prior: Array,
    ) -> None:
        self._root = np.linalg.cholesky(covariance)

    def _by_rank(self, places: Array, shares: Array, mass: Array) -> Array:
        """Give each point's share times the target at its rank."""
        order, totals = np.argsort(places), np.empty(len(places))
        # People's own values keep their ranks, however the people are reweighted.
        ranked = self._own if self._same_units else shares
        totals[order] = self._target.cell_totals(ranked[order], mass)
        return totals * (shares / ranked) if self._same_units else totals

    def _totals(self, draws: Draws, shifts: Array, shares: Array) -> Array:
        places = self._place(
            shifts, draws.rng.standard_normal(shares.shape, dtype=np.float32)
        )
        masses = [self._target.mass] * len(shares) if self._same_units else draws.mass
        return np.array(list(map(self._by_rank, places, shares, masses)))

    def _row_weights(self, draws: Draws) -> Array:
        return draws.nodes

    def __call__(self, draws: Draws) -> Array:
        rng, size = draws.rng, len(draws.nodes)
        shares = self._weights * self._row_weights(draws)
        shares /= shares.sum(axis=1, keepdims=True)
        shifts = rng.standard_normal((size, len(self._root))) @ self._root.T
        deviations = self._refit(shares, self._totals(draws, shifts, shares))
        return deviations + rng.choice(self._rate_effects, size)


class ClusterReplicator(RowReplicator):
    """Reweight the clusters, move the index by their scores, and impute means.

    The posterior takes rows as independent, so with clusters it is too sure of itself
    to draw from. Fixed quantiles of each row's posterior give its expected target.
    """

    _copies = 6

    def _prepare(
        self,
        problem: Problem,
        fit: LatentFit,
        covariance: Array,
        between: Array,
        prior: Array,
    ) -> None:
        self._groups, rows = problem.nodes, np.arange(problem.n_rows)
        members = sparse.csr_matrix((np.ones(len(rows)), (self._groups, rows)))
        scores = members @ fit.posterior.scores(fit.posterior.z)
        scores -= scores.mean(axis=0)
        # A pair across clusters is in both clusters' scores, with opposite signs.
        raw, across = scores.T @ scores + prior, 1 - problem.inside.mean()
        shrink = shrinkage(raw, raw + across * between, 0.1)
        self._moves, self._root = (
            scores @ shrink.T @ covariance,
            covariance @ np.sqrt(prior),
        )
        self._quantiles = even_scores(self._copies, fit.imputed)
        # How much of the target's variance the imputed values show, by cluster and row.
        shown = (
            problem.weights * (fit.imputed - problem.target.mean) / problem.target.sd
        )
        parts = np.array([np.sum((members @ shown) ** 2), shown @ shown])
        self._shown = parts / (problem.weights @ problem.weights)

    def _row_weights(self, draws: Draws) -> Array:
        return draws.nodes[:, self._groups]

    def _totals(self, draws: Draws, shifts: Array, shares: Array) -> Array:
        shifts = (
            shifts + draws.nodes / draws.nodes.mean(axis=1, keepdims=True) @ self._moves
        )
        masses, base = draws.mass, self._target.mass
        if self._same_units:
            # Reweighting moves the marginal only as far as the imputed values show.
            hidden = max(draws.design_effect - self._shown[0], 1 - self._shown[1], 0)
            masses = base + np.sqrt(hidden / draws.design_effect) * (masses - base)
        totals, copies = np.empty_like(shares), self._copies
        for k, (shift, share, mass) in enumerate(
            zip(shifts, shares, masses, strict=True)
        ):
            places = self._place(np.tile(shift, (copies, 1)), self._quantiles).ravel()
            parts = self._by_rank(places, np.tile(share / copies, copies), mass)
            totals[k] = parts.reshape(copies, -1).sum(axis=0)
        return totals
