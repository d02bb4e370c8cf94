"""Bootstrap replicates of the latent fit, with no further message passing."""

import numpy as np
from scipy import sparse

from ..._estimands import estimand_of
from ..._numerics.matrices import shrinkage
from ..._numerics.normal import even_scores
from ..._typing import Array
from ..base import Draws
from .engines.base import Information
from .solve import LatentFit

#: The answer model's posterior is represented by this many evenly spread points.
_ANSWER_POINTS = 200
#: With clusters, this many points give a row's expected target to well within its sd.
_CLUSTER_POINTS = 6
#: Allowing for pairs across clusters leaves at least this part of the scores' variance.
_LEAST_VARIANCE = 0.1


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
        self._own_shares = np.tile(problem.shares / self._copies, self._copies)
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

    def _by_rank(self, places: Array, shares: Array, mass: Array) -> Array:
        if not self._same_units:
            return self._margins.totals_by_rank(places, shares, mass)
        # People's own values keep their ranks, however the people are reweighted.
        own = self._own_shares
        return self._margins.totals_by_rank(places, own, mass) * (shares / own)

    def _totals(self, draws: Draws, shifts: Array, shares: Array) -> Array:
        normal = draws.rng.standard_normal(shares.shape, dtype=np.float32)
        masses = [self._mass] * len(shares) if self._same_units else draws.mass
        places = self._place(shifts, normal)
        return np.array(list(map(self._by_rank, places, shares, masses)))

    def _row_weights(self, draws: Draws) -> Array:
        return draws.nodes

    def __call__(self, draws: Draws) -> Array:
        rng, size = draws.rng, len(draws.nodes)
        shares = self._weights * self._row_weights(draws)
        shares /= shares.sum(axis=1, keepdims=True)
        shifts = rng.standard_normal((size, len(self._root))) @ self._root.T
        deviations = self._refit(shares, self._totals(draws, shifts, shares))
        return deviations + rng.choice(self._answer_effects, size)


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
        self._groups, rows = problem.nodes, np.arange(problem.n_rows)
        members = sparse.csr_matrix((np.ones(len(rows)), (self._groups, rows)))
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

    def _totals(self, draws: Draws, shifts: Array, shares: Array) -> Array:
        relative = draws.nodes / draws.nodes.mean(axis=1, keepdims=True)
        shifts, masses = shifts + relative @ self._moves, draws.mass
        if self._same_units:
            # Reweighting moves the marginal only as far as the imputed values show.
            effect = draws.design_effect
            hidden = max(effect - self._shown_by_cluster, 1 - self._shown_by_row, 0)
            masses = self._mass + np.sqrt(hidden / effect) * (masses - self._mass)
        totals, copies = np.empty_like(shares), self._copies
        for total, shift, share, mass in zip(
            totals, shifts, shares, masses, strict=True
        ):
            places = self._place(np.tile(shift, (copies, 1)), self._quantiles).ravel()
            parts = self._by_rank(places, np.tile(share / copies, copies), mass)
            total[:] = parts.reshape(copies, -1).sum(axis=0)
        return totals
