"""Bootstrap replicates of the latent fit, with no further message passing."""

import numpy as np
from scipy import sparse, special

from ..._inputs.problem import Problem
from ..._typing import Array
from ..base import Draws
from ..matrices import shrinkage
from ..regression import Refit, regress
from .fixed_point import LatentFit
from .posterior import prior_precision

#: With clusters, each row's posterior is stood in for by this many quantiles.
_COPIES = 6


class Replicator:
    """Rank the rows, give them target values by rank, and refit.

    With independent rows a replicate is a draw from the posterior. With clusters the
    model's posterior is too sure of itself, so a replicate instead reweights the
    clusters, moves the index by their scores, and imputes expected values.
    """

    def __init__(
        self, problem: Problem, fit: LatentFit, coef: Array, rate_known: bool
    ) -> None:
        self._target, self._weights = problem.target.merged, problem.weights
        self._groups, self._same_units = problem.groups, problem.same_units
        copies = 1 if problem.groups is None else _COPIES
        self._own = np.tile(problem.weights, copies) / (copies * problem.n_rows)
        fixed = problem.same_units and not problem.weighted
        self._by_rank = problem.target.cell_means(self._own) if fixed else None
        posterior = fit.posterior
        self._place, self._refit = posterior.sampler(), Refit(problem, coef)
        joint, single = posterior.information(posterior.z)
        prior = prior_precision(posterior.coef) * np.eye(len(joint))
        covariance = np.linalg.inv(joint + prior)
        self._root = np.linalg.cholesky(covariance)
        if problem.groups is not None:
            rows = np.arange(problem.n_rows)
            members = sparse.csr_matrix((np.ones(len(rows)), (problem.groups, rows)))
            scores = members @ posterior.scores(posterior.z)
            scores -= scores.mean(axis=0)
            # A pair across clusters is in both clusters' scores, with opposite signs.
            raw, across = scores.T @ scores, 1 - problem.inside.mean()
            shrink = shrinkage(
                raw + prior, raw + prior + across * (joint - single), 0.1
            )
            self._moves = scores @ shrink.T @ covariance
            offsets = np.random.default_rng(0).random(problem.n_rows)
            self._quantiles = special.ndtri(
                (np.arange(_COPIES)[:, None] + offsets) / _COPIES
            )
            self._root = covariance * np.sqrt(np.diag(prior))
        self._rate_effects = np.zeros((1, len(coef)))
        if not rate_known:
            doubt = fit.rate_uncertainty
            rates = doubt.quantile((np.arange(200) + 0.5) / 200)
            moved = (
                regress(
                    problem, doubt.nearby.imputed * problem.weights / problem.n_rows
                )[0]
                - coef
            )
            self._rate_effects = np.outer(
                (rates - fit.rate) / (doubt.nearby.rate - fit.rate), moved
            )

    def _totals(self, places: Array, shares: Array, mass: Array) -> Array:
        """Give each row's share times the target at its rank."""
        order, totals = np.argsort(places), np.empty(len(places))
        if not self._same_units:
            totals[order] = self._target.cell_totals(shares[order], mass)
            return totals
        if self._by_rank is not None:
            totals[order] = self._by_rank
            return totals * shares
        totals[order] = self._target.cell_totals(self._own[order], self._target.mass)
        return totals * (shares / self._own)

    def __call__(self, draws: Draws) -> Array:
        rng, size = draws.rng, len(draws.nodes)
        shares = self._weights * (
            draws.nodes if self._groups is None else draws.nodes[:, self._groups]
        )
        shares /= shares.sum(axis=1, keepdims=True)
        shifts = rng.standard_normal((size, len(self._root))) @ self._root.T
        totals = np.empty_like(shares)
        if self._groups is None:
            places = self._place(
                shifts, rng.standard_normal(shares.shape, dtype=np.float32)
            )
            for k in range(size):
                totals[k] = self._totals(places[k], shares[k], draws.mass[k])
        else:
            shifts += (
                draws.nodes / draws.nodes.mean(axis=1, keepdims=True) @ self._moves
            )
            for k in range(size):
                places = self._place(np.tile(shifts[k], (_COPIES, 1)), self._quantiles)
                copies = self._totals(
                    places.ravel(), np.tile(shares[k] / _COPIES, _COPIES), draws.mass[k]
                )
                totals[k] = copies.reshape(_COPIES, -1).sum(axis=0)
        return self._refit(shares, totals) + rng.choice(self._rate_effects, size)
