"""Bootstrap replicates of the latent fit, with no further message passing."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import special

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


def answer_effects(fit: LatentFit) -> Array:
    """Give the change in the coefficients at evenly spread plausible answer models."""
    coef, slopes = answer_slopes(fit)
    if not slopes:
        return np.zeros((1, len(coef)))
    now = np.array(fit.answers.parameters)[fit.doubt.free]
    return (fit.doubt.points(_ANSWER_POINTS) - now) @ list(slopes.values())


def _other_effects(fit: LatentFit, coef: Array) -> Iterator[Array]:
    """Give the same for a stated range of shares, and for estimated penalties."""

    def change(other: LatentFit) -> Array:
        return (
            estimand_of(fit.problem).fit(other.imputed * fit.problem.shares)[0] - coef
        )

    if fit.at_share_ends:  # Each end gets half of the replicates, so both are covered.
        yield np.array([change(other) for other in fit.at_share_ends])
    if fit.with_looser_penalties is not None:
        scores = special.ndtri((np.arange(_ANSWER_POINTS) + 0.5) / _ANSWER_POINTS)
        yield np.outer(scores, change(fit.with_looser_penalties))


def _cluster_moves(
    fit: LatentFit, covariance: Array, information: Information
) -> tuple[Array, Array]:
    """Give each cluster's pull on g, and a root of the prior's share of the doubt."""
    problem, index = fit.problem, fit.engine.index
    scores = summing_matrix(problem.nodes, problem.n_nodes) @ fit.engine.scores(index.x)
    scores -= scores.mean(axis=0)
    # A pair across clusters is in both clusters' scores, with opposite signs.
    raw, across = scores.T @ scores + index.penalty, 1 - problem.inside.mean()
    between = information.joint - information.by_row
    shrink = shrinkage(raw, raw + across * between, _LEAST_VARIANCE)
    return scores @ shrink.T @ covariance, covariance @ np.sqrt(index.penalty)


def index_covariance(fit: LatentFit) -> Array:
    """Give the covariance of g, as the replicates have it."""
    index = fit.engine.index
    information = fit.engine.information(index.x)
    covariance = np.linalg.inv(information.joint + index.penalty)
    if fit.problem.groups is None:
        return covariance
    moves, root = _cluster_moves(fit, covariance, information)
    return moves.T @ moves + root @ root.T


class RowReplicator:
    """Draw the rows from the posterior, give them target values by rank, and refit."""

    #: How many points stand for each row in a replicate.
    _copies = 1
    centre: Array | None = None

    def __init__(self, fit: LatentFit, coef: Array) -> None:
        problem, index = fit.problem, fit.engine.index
        self._margins, self._weights = problem.margins, problem.weights
        self._mass, self._same_units = problem.target.merged.mass, problem.same_units
        self._revised = fit.revised
        if fit.revised is not None:  # Replicates reweight the sample's own atoms.
            self._margins = fit.study.margins
            self._mass = fit.revised.redrawn(fit.study.target.merged.mass[None])[0]
        self._shares, self._absorbed = problem.shares, problem.absorbed
        self._lost_to_effects = problem.lost_to_effects
        self._constraint = self._constrained(fit)
        #: Each replicate adds one row of each, drawn at random.
        self._effects = [answer_effects(fit), *_other_effects(fit, coef)]
        if self._constraint is not None:  # It has the fit's spread, but not its centre.
            self.centre = np.sum([part.mean(axis=0) for part in self._effects], axis=0)
        self._refit = estimand_of(problem).refitter(coef)
        information = fit.engine.information(index.x)
        covariance = np.linalg.inv(information.joint + index.penalty)
        self._place = fit.imputation.sampler(covariance)
        self._prepare(fit, covariance, information)

    def _prepare(
        self, fit: LatentFit, covariance: Array, information: Information
    ) -> None:
        self._root = np.linalg.cholesky(covariance)

    def _constrained(self, fit: LatentFit) -> GroupConstraint | None:
        problem, imputation = fit.problem, fit.imputation
        if problem.strata is None or not isinstance(imputation, InGroups):
            return None
        normal = np.random.default_rng(0).standard_normal(
            (self._copies, problem.n_rows)
        )
        typical = self._by_rank(imputation.places(normal), problem.shares, self._mass)
        return GroupConstraint(problem, imputation.levels, typical)

    def _by_rank(self, places: Array, shares: Array, mass: Array) -> Array:
        """Give the target at the rank of each point, with a set of them in each row."""
        shares = np.tile(shares / len(places), len(places))
        totals = self._margins.totals_by_rank(places.ravel(), shares, mass)
        return (totals / shares).reshape(places.shape)

    def _values(
        self, places: Array, shares: Array, mass: Array, rng: np.random.Generator
    ) -> Array:
        # People's own values keep their ranks, however the people are reweighted.
        shares = self._shares if self._same_units or self._revised else shares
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
        if self._revised is not None:
            draws = replace(draws, mass=self._revised.redrawn(draws.mass))
        values = self._responses(draws, shifts, shares)
        if self._absorbed:
            values = sweep(self._absorbed, values.T, _ROUGH_SWEEP).T
            shares = self._shares + self._lost_to_effects * (shares - self._shares)
        deviations = self._refit(shares, shares * values)
        return deviations + sum(rng.choice(effects, size) for effects in self._effects)


class ClusterReplicator(RowReplicator):
    """Reweight the clusters, move the index by their scores, and impute means.

    The posterior takes rows as independent, so with clusters it is too sure of itself
    to draw from. Fixed quantiles of each row's posterior give its expected target.
    """

    _copies = _CLUSTER_POINTS

    def _prepare(
        self, fit: LatentFit, covariance: Array, information: Information
    ) -> None:
        problem = fit.problem
        self._groups = problem.nodes
        members = summing_matrix(self._groups, problem.n_nodes)
        self._moves, self._root = _cluster_moves(fit, covariance, information)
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
