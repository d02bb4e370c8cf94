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
from .constraint import GroupConstraint, OwnTargets
from .engines.base import Information
from .in_groups import InGroups
from .levels import has_many_ties
from .solve import LatentFit

#: The answer model's posterior is represented by this many evenly spread points.
_ANSWER_POINTS = 200
#: With clusters, this many points give a row's expected target to well within its sd.
_CLUSTER_POINTS = 6
#: A linked quantile or share uses only which side of a line each row is on. The latent
#: model knows more, so one point a row would overstate the error by about a quarter.
#: Two give the variance of linked data, to which the doubt about the index is added.
_SIDE_POINTS = 2
#: The two merge into one as the answers leave this part of e's variance. The model then
#: carries the fit, and its own error needs that margin.
_MODEL_CARRIES = 0.5
#: Allowing for pairs across clusters leaves at least this part of the scores' variance.
_LEAST_VARIANCE = 0.1
#: A replicate's effects need sweeping out only to well within its own noise.
_ROUGH_SWEEP = 0.01


def answer_slopes(fit: LatentFit) -> tuple[Array, dict[int, Array]]:
    """Give the coefficients, and their slopes in each estimated answer parameter."""
    coef, now = fit.solution[0], fit.answers.parameters
    return coef, {
        k: (other.solution[0] - coef) / (other.answers.parameters[k] - now[k])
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
    if fit.at_share_ends:  # Each end gets half of the replicates, so both are covered.
        yield np.array([other.solution[0] - coef for other in fit.at_share_ends])
    if fit.with_looser_penalties is not None:
        scores = special.ndtri((np.arange(_ANSWER_POINTS) + 0.5) / _ANSWER_POINTS)
        yield np.outer(scores, fit.with_looser_penalties.solution[0] - coef)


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


def _posterior_of_g(fit: LatentFit) -> tuple[Array, Information]:
    information = fit.engine.information(fit.engine.index.x)
    return np.linalg.inv(information.joint + fit.engine.index.penalty), information


def index_covariance(fit: LatentFit) -> Array:
    """Give the covariance of g, as the replicates have it."""
    covariance, information = _posterior_of_g(fit)
    if fit.problem.groups is None:
        return covariance
    moves, root = _cluster_moves(fit, covariance, information)
    return moves.T @ moves + root @ root.T


class RowReplicator:
    """Draw the rows from the posterior, give them target values by rank, and refit."""

    centre: Array | None = None

    def __init__(self, fit: LatentFit, coef: Array) -> None:
        problem, estimand = fit.problem, estimand_of(fit.problem)
        self._margins, self._weights = problem.margins, problem.weights
        self._mass, self._same_units = problem.target.merged.mass, problem.same_units
        self._revised = fit.revised
        if fit.revised is not None:  # Replicates reweight the sample's own atoms.
            self._margins = fit.study.margins
            self._mass = fit.revised.redrawn(fit.study.target.merged.mass[None])[0]
        self._shares, self._absorbed = problem.shares, problem.absorbed
        self._lost_to_effects, self._pointwise = (
            problem.lost_to_effects,
            problem.pointwise,
        )
        #: How many points stand for each row in a replicate.
        self._copies = self._n_copies(fit)
        self._own = (
            OwnTargets(problem) if problem.strata and problem.pointwise else None
        )
        self._constraint = None if self._own else self._constrained(fit)
        #: Each replicate adds one row of each, drawn at random.
        self._effects = [answer_effects(fit), *_other_effects(fit, coef)]
        if problem.strata is not None:  # They have the fit's spread, not its centre.
            self.centre = np.sum([part.mean(axis=0) for part in self._effects], axis=0)
        self._refit, self._keeps_points = estimand.refitter(coef), estimand.n_points > 0
        covariance, information = _posterior_of_g(fit)
        self._place = fit.imputation.sampler(covariance)
        self._prepare(fit, covariance, information)

    def _n_copies(self, fit: LatentFit) -> int:
        problem = fit.problem
        by_sides = problem.tau is not None or (
            problem.pointwise and len(np.unique(problem.target.values)) == 2
        )
        return _SIDE_POINTS if by_sides and not has_many_ties(problem.target) else 1

    def _prepare(
        self, fit: LatentFit, covariance: Array, information: Information
    ) -> None:
        self._root = np.linalg.cholesky(covariance)
        left = fit.engine.moments().variance.mean()
        self._correlation = float(min(left / _MODEL_CARRIES, 1))

    def _constrained(self, fit: LatentFit) -> GroupConstraint | None:
        problem, imputation = fit.problem, fit.imputation
        if problem.strata is None or not isinstance(imputation, InGroups):
            return None
        normal = np.random.default_rng(0).standard_normal(
            (self._copies, problem.n_rows)
        )
        places = imputation.places(normal)
        typical = self._margins.redrawn_by_rank(places, problem.shares, self._mass)
        return GroupConstraint(problem, imputation.levels, typical)

    def _values(
        self,
        places: Array,
        shares: Array,
        mass: Array,
        draws: Draws,
        effect: float,
    ) -> Array:
        """`effect` is the variance of `mass`, over that of independent values."""
        # People's own values keep their ranks, however the people are reweighted.
        shares = self._shares if self._same_units or self._revised else shares
        if self._own is not None:
            values = self._own(places, shares, effect, draws.rng)
        else:
            values = self._margins.redrawn_by_rank(
                places, shares, mass, self._pointwise
            )
        if self._constraint is not None:
            values = self._constraint(values, shares, draws.rng)
        if len(values) == 1:
            return values[0]
        return values if self._keeps_points else values.mean(axis=0)

    def _responses(self, draws: Draws, shifts: Array, shares: Array) -> Array:
        normal = draws.rng.standard_normal((self._copies, *shares.shape), np.float32)
        normal[1:] *= np.sqrt(1 - self._correlation**2)
        normal[1:] += self._correlation * normal[0]
        places = np.stack([self._place(shifts, scores) for scores in normal], axis=1)
        masses = [self._mass] * len(shares) if self._same_units else draws.mass
        parts = zip(places, shares, masses, strict=True)
        effect = 0 if self._same_units else draws.design_effect
        return np.array([self._values(*part, draws, effect) for part in parts])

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
        totals = values * (shares if values.ndim == 2 else shares[:, None])
        deviations = self._refit(shares, totals)
        return deviations + sum(rng.choice(effects, size) for effects in self._effects)


class ClusterReplicator(RowReplicator):
    """Reweight the clusters, move the index by their scores, and impute means.

    The posterior takes rows as independent, so with clusters it is too sure of itself
    to draw from. Fixed quantiles of each row's posterior give its expected target.
    """

    def _n_copies(self, fit: LatentFit) -> int:
        return _CLUSTER_POINTS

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
        effect = draws.design_effect
        if self._same_units:
            # Reweighting moves the marginal only as far as the imputed values show.
            effect = max(effect - self._shown_by_cluster, 1 - self._shown_by_row, 0)
            part = np.sqrt(effect / draws.design_effect)
            masses = self._mass + part * (masses - self._mass)
        places = (
            self._place(np.tile(shift, (self._copies, 1)), self._quantiles)
            for shift in shifts
        )
        parts = zip(places, shares, masses, strict=True)
        return np.array([self._values(*part, draws, effect) for part in parts])
