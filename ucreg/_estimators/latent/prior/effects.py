"""The groups' effects a_g, which add to the index of their rows.

An effect is normal, about a regression on its group's mean features (Mundlak, 1978). A
group whose mean target is known has the effect at which its rows expect that mean. Any
other learns its effect from the answers that span groups, as those inside say nothing.

What stays unknown of an effect cancels from answers inside its group. So, as far as the
answers are inside groups, a row's cell leaves that error out: it blurs the answers
across groups, and the final posterior. The rest of the error counts as a part of the
residual.

That fails if one or two values dominate, as in a 0/1 target. Ties then show where
a group lies, so that no error cancels, and all answers bear on its effect.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...._data.factor import Factor
from ...._data.problem import Problem
from ...._numerics.matrices import root, whiten
from ...._typing import Array
from ..cells import centred, moments
from .location import WEAK_VARIANCE, all_columns
from .tilt import Prior

#: An effect moves at most so many sd of e in a sweep, as a mean is not linear in it.
_MAX_MOVE = 1.0
#: A mean is kept this many rows' worth inside the target's range, so that a group that
#: is wholly at one end has a finite effect.
_ROWS_INSIDE = 0.25
#: Effects keep this much variance, so that their precision is finite.
_LEAST_VARIANCE = 1e-3


class Pulls(NamedTuple):
    """Each row's score for a shift: by all answers, and by those across groups."""

    whole: Array
    across: Array
    #: The information in the second.
    information: Array


@dataclass(frozen=True)
class Effects:
    factor: Factor
    #: A constant and the mean features, for each group.
    features: Array
    #: The share of the answers from which an effect's error cancels.
    inside: float
    #: Each row's part. Answers that span parts bear on the effects.
    parts: Array
    #: The number of each group's rows that are in such an answer.
    n_linked: Array
    #: Marks the groups whose mean target is known.
    pinned: Array
    value: Array
    #: The answers' information on each effect, and the effects' prior variance.
    information: Array
    prior_variance: float = _LEAST_VARIANCE
    #: Each effect's distance from the regression, over that variance.
    scores: Array | float = 0.0
    #: The part of each effect's variance that ties show, if means gave that variance.
    shown: Array | float = 0.0

    @classmethod
    def of(cls, problem: Problem, factor: Factor, related: bool) -> "Effects":
        """The effects are `related` to the groups' mean features, or independent."""
        pairs, groups = problem.contrasts, problem.group_targets
        columns = all_columns(problem)
        if problem.unswept is not None:
            columns = problem.unswept / problem.unswept.std(axis=0)
            columns -= columns.mean(axis=0)
        means = factor.means(whiten(columns)[0])[:, : None if related else 0]
        inside, zeros = factor.inside(pairs), np.zeros(len(factor))
        linked = pairs.row_totals(1.0 - inside, problem.n_rows) > 0
        share = float(inside.mean())
        if problem.anchors:  # A list with an anchor shows its rows as they are.
            lists = problem.all_lists.split(problem.padded(factor.codes, -1))[0]
            share = min(lists.n_answers / max(problem.pairs.count.sum(), 1), 1)
        own_means = groups is not None and groups.factor is factor
        return cls(
            factor,
            np.column_stack([1 + zeros, means]),
            share,
            factor.codes,
            factor.summing @ linked.astype(float),
            groups.has_mean if groups and own_means else zeros > 0,
            zeros,
            zeros,
        )

    def from_all_answers(self, problem: Problem) -> "Effects":
        """Let the answers inside groups bear on the effects too."""
        n_linked = self.factor.summing @ problem.compared.astype(float)
        parts = np.arange(problem.n_rows)
        return replace(self, inside=0.0, parts=parts, n_linked=n_linked)

    @property
    def variance(self) -> Array:
        """Each effect's posterior variance, given the regression."""
        return ~self.pinned / (1 / self.prior_variance + self.information)

    @cached_property
    def _cavity_variance(self) -> Array:
        """That variance without one row's answers."""
        others = 1 - 1 / np.maximum(self.n_linked, 1)
        return ~self.pinned / (1 / self.prior_variance + others * self.information)

    @property
    def across_variance(self) -> float:
        """The variance that blurs a row in answers across groups."""
        total = self.n_linked @ self._cavity_variance
        return float(self.inside * total / max(self.n_linked.sum(), 1))

    @property
    def left_out(self) -> Array:
        """The variance that each row's cell leaves out: the mean, or none if pinned."""
        shares = self.factor.shares * ~self.pinned
        mean = max(shares @ (self.variance - self.shown), 0) / max(shares.sum(), 1e-100)
        return (self.inside * mean * ~self.pinned)[self.factor.codes]

    def offset(self, pulls: Array | float) -> Array:
        """Return each row's effect, without what its own answers across added to it."""
        codes = self.factor.codes
        variance = (1 - self.inside) * self._cavity_variance[codes]
        return self.value[codes] - variance / (1 + variance) * pulls

    @property
    def _weights(self) -> Array:
        """The precision of each group's own evidence about the regression."""
        return (1 - self.variance / self.prior_variance) / self.prior_variance

    @cached_property
    def _covariance(self) -> Array:
        """The posterior covariance of the regression's coefficients."""
        x = self.features
        return np.linalg.inv(
            (x.T * self._weights) @ x + np.eye(len(x.T)) / WEAK_VARIANCE
        )

    def _at_means(self, problem: Problem, prior: Prior) -> Array:
        """Take a Newton step towards the effects at which groups expect their means."""
        groups, factor, pinned = problem.group_targets, self.factor, self.pinned
        assert groups is not None
        onto = problem.quantile_map.raw if groups.raw else problem.quantile_map
        values = (onto.means_of_levels(prior.mass) - onto.target.mean) / onto.target.sd
        ends = np.outer([values[0], values[-1]], 1 - _ROWS_INSIDE / factor.counts)
        wanted = np.clip((groups.means - onto.target.mean) / onto.target.sd, *ends)
        gaps = np.where(pinned, wanted - factor.means(prior.chances @ values), 0)
        slopes = factor.means(centred(prior.chances, prior.places) @ values)
        slopes = slopes / prior.unit + 1e-9
        # The pooled target fixes the overall mean, so only differences can be matched.
        gaps -= slopes * (factor.shares @ gaps) / (factor.shares @ (pinned * slopes))
        return self.value + np.clip(gaps / slopes, -_MAX_MOVE, _MAX_MOVE)

    def _heard(self, pulls: Pulls) -> tuple[Array, Array]:
        """Return each effect's score and information, once its rows have followed it.

        The answers inside a group tie its n rows together, so that they move as one,
        against their priors' precision n. The two kinds of pull then agree.
        """
        factor, variance = self.factor, self._cavity_variance[self.factor.codes]
        own = np.maximum(pulls.information, 0)
        direct = factor.summing @ (own / np.maximum(1 - variance * own, 0.5))
        held = 1 / (1 + factor.counts / (self.inside * direct + 1e-100))
        across, whole = factor.summing @ pulls.across, factor.summing @ pulls.whole
        return across + held * (whole - across), (1 - held) * direct

    def updated(
        self,
        problem: Problem,
        prior: Prior,
        posterior: Array,
        pulls: Pulls | None,
        variance: float,
        step: float,
    ) -> "Effects":
        """Move the effects by the fraction `step` of their update."""
        variance = max(variance, _LEAST_VARIANCE)
        score, information = np.zeros((2, len(self.factor)))
        if pulls is not None:
            score, information = self._heard(pulls)
        new = replace(self, information=information, prior_variance=variance)
        evidence = (score + information * self.value) / (1 + variance * information)
        if self.pinned.any():
            new = replace(new, shown=_shown(self.factor, prior, posterior, variance))
            at_means = self._at_means(problem, prior)
            evidence = np.where(self.pinned, at_means / variance, evidence)
        fitted = self.features @ (new._covariance @ (evidence @ self.features))
        scores = evidence - new._weights * fitted
        move = np.clip(fitted + variance * scores - self.value, -_MAX_MOVE, _MAX_MOVE)
        # Both ends of an answer across groups move at once, so each goes halfway.
        value = self.value + np.where(self.pinned, step, step / 2) * move
        return replace(new, value=value - self.factor.shares @ value, scores=scores)

    def apart_from(self, outer: "Effects") -> "Effects":
        """Leave their average in each larger group with a known mean to that group."""
        if not self.factor.nested_in(outer.factor.codes):
            return self

        def centred_within(values: Array) -> Array:
            means = outer.factor.means(values[self.factor.codes]) * outer.pinned
            return values - self.factor.means(means[outer.factor.codes])

        scores = centred_within(np.array(self.scores))
        return replace(self, value=centred_within(self.value), scores=scores)

    def variance_evidence(self) -> tuple[float, float]:
        """Return the score and the information for the prior variance, by REML."""
        x, weights = self.features, self._weights
        weights = weights - weights**2 * np.sum(x @ self._covariance * x, axis=1)
        return float(np.sum(self.scores**2 - weights) / 2), float(weights @ weights / 2)

    @property
    def _loadings(self) -> Array:
        """How each effect follows the regression's coefficients."""
        return self.features * (self.variance / self.prior_variance)[:, None]

    def errors(self, slopes: Array) -> Array:
        """Return independent errors of sums of the effects, which have these slopes."""
        own = np.sqrt(self.variance)[:, None] * slopes
        return np.vstack([own, root(self._covariance) @ self._loadings.T @ slopes])

    def regression_influence(self, slopes: Array) -> Array:
        """Return each group's influence on such sums, through the regression."""
        kappa = self._covariance @ self._loadings.T @ slopes
        return (self.features @ kappa) * np.reshape(self.scores, (-1, 1))

    def draw(self, rng: np.random.Generator) -> Array:
        """Draw, for each row, the error of its effect that its cell leaves out."""
        own = rng.normal(0, np.sqrt(self.inside * self.variance))
        normal = rng.standard_normal(len(self._covariance))
        shared = self.inside * self._loadings @ (root(self._covariance) @ normal)
        return (own + shared)[self.factor.codes]


def effects_of(problem: Problem) -> list[Effects]:
    """Return the effects of groups with means, then of those that pairs stay in."""
    groups, grouping, effects = problem.group_targets, problem.grouping, []
    if groups is not None:
        effects.append(Effects.of(problem, groups.factor, related=True))
        if grouping is None or groups.factor.nested_in(grouping.codes):
            return effects
    stated = problem.between_share is not None
    if grouping is not None and (
        stated or not grouping.inside(problem.contrasts).all()
    ):
        effects.append(Effects.of(problem, grouping, related=not stated))
    return effects


def _shown(factor: Factor, prior: Prior, posterior: Array, variance: float) -> Array:
    """Return the square of the part of each effect that ties inside its group show.

    The rows' posteriors hold that part already, so their cells do not leave it out.
    """
    scores, weights = prior.cells.level_scores, prior.weights
    slope = weights @ centred(prior.chances, prior.places) @ scores / prior.unit
    shifts = factor.means((posterior - prior.chances) @ scores) / slope
    noise = weights @ moments(prior.chances, scores)[1] / slope**2 / factor.counts
    return shifts**2 * variance / (variance + noise)


def stated_variance(
    share: float, factor: Factor, prior: Prior, posterior: Array
) -> float:
    """Return the effects' variance that puts this share of z's between the groups."""
    mean = prior.moments[0] / prior.unit
    residual = prior.weights @ prior.moments[1] / prior.unit**2
    within = residual + factor.within_variance(mean)
    between = within * share / (1 - share)
    within -= factor.shares @ _shown(factor, prior, posterior, between)
    linear = mean - residual * prior.offset * prior.unit
    fitted = residual + prior.weights @ (linear - prior.weights @ linear) ** 2
    return float(max(within / (1 - share) - fitted, 0))
