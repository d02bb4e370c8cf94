"""Expectation propagation (Minka, 2001), for a target with few ties.

The prior is z ~ N(X g + a, I), with any group effects a, and the answers' sites add up
to a Gaussian factor with precision matrix W (see `pair_sites` and `list_sites`). A
sweep has three steps.

1. Update all sites in parallel. Variances pass as messages, as in Gaussian belief
   propagation, so that no matrix is inverted.
2. Given the sites, find the means m, the coefficients g and a together (see `means`).
   With P the index's penalty, H = X (X'X + P)^-1 X' and no groups, the step in m solves

       (I - H + W) step = X g - m + (the sites' gradient at m),

   and then g = (X'X + P)^-1 X'm. This is Newton's step, where plain EM would crawl.
3. Answers do not fix the scale of z. So estimate the variance of e by EM, and divide
   it out. This is parameter expansion (Liu, Rubin and Wu, 1998).

Rows that are in no answer keep their prior, and are left out of all three.

The noise s is in standard deviations of e. Let a row have the variance v, and its looks
the pulls f and precisions t. Twice the score for s^2 is the sum of f^2 - t + v t^2 over
looks. That for the variance of e has the same form in their totals, so the difference,
which trades one for the other, comes from pairs of looks: each adds -(f f' + v t t').
"""

import copy
from dataclasses import replace
from functools import cached_property, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ...._numerics.blocks import blocks
from ...._numerics.matrices import clipped, gram, summing_matrix
from ...._typing import Array
from ..answers.evidence import Evidence
from ..answers.model import AnswerModel
from ..prior.index import Index
from .base import Moments, Progress
from .chain_sites import ChainSites
from .effect_messages import EffectMessages, Groups
from .list_sites import ListSites
from .means import MeanSystem
from .pair_sites import PairSites
from .sites import LEAST_PRECISION, Looks, ResidualSite, Rows, Sites, Update

#: The sites change again next sweep, so the means need only this much less residual.
ROUGH_SOLVE = 0.2
#: The first means of ranked lists are solved for in full.
_FIRST_SOLVE = 1e-4
#: Columns solved for together, which bounds the memory.
_COLUMNS_AT_ONCE = 32
#: Surprising answers leave at least this part of the information in any direction.
_LEAST_INFORMATION = 0.3
#: Far from the fixed point, the noise's term could make the variance of e negative.
_LEAST_VARIANCE = 0.5


class Covariance(NamedTuple):
    """Posterior covariances of the totals of some linear functions of the rows."""

    #: That of the totals, less each row's covariance with itself.
    between_rows: Array
    #: That of each group's effect with the totals.
    with_effects: Array


class Response(NamedTuple):
    of_e: Array
    of_effects: Array
    #: A root of the covariance from surprising answers, which the sites omit.
    omitted: Array


def _sites_of(
    answers: AnswerModel, position: Array, size: int, groups: Groups | None
) -> list[Sites]:
    def of_lists(on_p: ChainSites | PairSites, rows: Array, owner: Array) -> Sites:
        if groups is None:
            return ListSites(on_p, rows, owner, size)
        codes = groups.codes[rows]
        changes = (np.diff(codes) != 0) & (np.diff(owner) == 0)
        across = np.bincount(owner[1:], changes, owner[-1] + 1)[owner] > 0
        return ListSites(on_p, rows, owner, size, EffectMessages(groups, rows, across))

    sites: list[Sites] = []
    for tally in answers.tallies:
        if tally.looks is None:
            sites.append(PairSites(tally, position, size, groups))
        else:
            rows = position[tally.looks.rows]
            on_p = PairSites(tally, np.arange(len(rows)), len(rows))
            sites.append(of_lists(on_p, rows, tally.looks.owner))
    if chains := answers.chains:
        sites.append(of_lists(ChainSites(chains), position[chains.rows], chains.owner))
    return sites


class ExpectationPropagation:
    name = "ep"

    def __init__(self, index: Index, answers: AnswerModel, compared: Array) -> None:
        """`compared` marks the rows that are in some answer."""
        self._compared, size = np.flatnonzero(compared), int(compared.sum())
        self._site = ResidualSite(np.zeros(len(compared)), np.ones(len(compared)))
        self._adopt(index)
        groups = None
        self._summing: Any = None
        if index.effects is not None:
            groups = Groups(
                index.effects.factor.codes[compared], len(index.effects.value)
            )
            self._summing = summing_matrix(*groups)
        self._sites = _sites_of(answers, np.cumsum(compared) - 1, size, groups)
        self._rows = Rows(np.zeros(size), np.ones(size), np.zeros(size), np.ones(size))
        if answers.chains:  # Their sites start from a guess, which the rows must match.
            self._solve_means(self._update(answers, 0), _FIRST_SOLVE)

    def _adopt(self, index: Index) -> None:
        x, everyone = index.x, len(self._compared) == len(index.x)
        self.index, self._x = (
            index,
            x if everyone else x.T.take(self._compared, axis=1).T,
        )
        self._gram = self._x.T @ self._x
        #: X'm, which the stopping rule watches.
        self._sums = self._gram @ index.coef

    def copy(self, index: Index | None = None) -> "ExpectationPropagation":
        other = copy.copy(self)
        for settled in ("_system", "_of_parameters", "_slopes", "_scores"):
            vars(other).pop(settled, None)
        if index is not None:
            other._adopt(index)
            other._rows = self._rows._replace(prior_mean=other._x @ index.coef)
        other._sites = [sites.copy() for sites in self._sites]
        return other

    def sweep(self, answers: AnswerModel, step_size: float) -> Evidence:
        update, penalty = self._update(answers, step_size), self.index.penalty
        self._solve_means(update, ROUGH_SOLVE)
        evidence, noise_score = self._evidence(answers, update)
        extra = update.lost_variance + self.index.coef @ penalty @ self.index.coef
        self._rescale(answers, extra, noise_score, update.sums.margin)
        return evidence

    def _update(self, answers: AnswerModel, step_size: float) -> Update:
        effects, variance = self.index.effects, None
        if effects is not None:
            effects = replace(effects, prior_variance=answers.effect_variance)
            variance = effects.variance
        updates = (
            s.update(answers, self._rows, step_size, variance) for s in self._sites
        )
        update = Update(*(reduce(add, parts) for parts in zip(*updates, strict=True)))
        if effects is not None:
            effects = replace(effects, precision=np.asarray(update.effect_precision))
            self.index = replace(self.index, effects=effects)
        return update

    def _solve_means(
        self, update: Update, reduction: float, with_index: bool = True
    ) -> None:
        x, rows, index, effects = self._x, self._rows, self.index, self.index.effects
        offset, prior = (part[self._compared] for part in self._site)
        precision = np.maximum(prior + update.precision, LEAST_PRECISION * prior)
        system = MeanSystem(self._sites, prior, precision, self._summing, effects)
        inverse, size = np.linalg.inv(self._gram + index.penalty), len(precision)
        now = rows.mean if effects is None else np.r_[rows.mean, effects.value]
        right = system.stack(prior * (rows.prior_mean + offset - system.split(now)[1]))
        right[:size] += update.gradient
        if effects is not None:
            right[size:] -= effects.value / effects.prior_variance
        if with_index:
            # Stretching the index is the slowest direction, so it is solved for
            # outright. The first sweep has no index yet, and so no curvature along it.
            curvature = update.index_curvature + index.coef @ index.penalty @ index.coef
            slow = rows.prior_mean / np.sqrt(curvature + 1e-12)
            now = now + system.solve(
                right, reduction, lambda r: x @ (inverse @ (r @ x)), slow
            )
        else:
            now = now + system.solve(right, reduction)
        mean, residual = system.split(now)
        self._sums = residual @ x
        coef = inverse @ self._sums if with_index else index.coef
        self._rows = Rows(mean, precision, x @ coef, prior)
        self.index = replace(
            index, coef=coef, effects=effects and replace(effects, value=now[size:])
        )

    def _evidence(self, answers: AnswerModel, update: Update) -> tuple[Evidence, float]:
        """Also return the score for s^2 by itself."""
        by_row, score, effects = None, 0.0, self.index.effects
        if answers.noisy:
            looks = Looks(*update.looks)
            t, v = looks.t, 1 / np.maximum(1 + looks.t, LEAST_PRECISION)
            across = looks.f**2 - looks.f_squared + v * (t * t - looks.t_squared)
            noise = -across / (2 * (1 - answers.parameters.noise))
            by_row = np.array([update.rate_scores, noise, np.zeros(len(noise))])
            score = float(np.sum(looks.f_squared - t + v * looks.t_squared)) / 2
        evidence = Evidence.of(update.sums, by_row)
        if effects is not None:
            evidence = evidence.with_between(
                *effects.score(), answers.parameters.between
            )
        return evidence, score

    def _rescale(
        self, answers: AnswerModel, extra: float, noise_score: float, of_margin: Array
    ) -> None:
        """Take an EM step in a common factor on the variances of e, of a and of u.

        The margin scales with them, and `of_margin` has its score and information.
        `extra` is what the penalty and capped messages add to the sum of squares.
        """
        (mean, precision, linear, prior), index = self._rows, self.index
        effects, count = index.effects, len(mean)
        margin = answers.parameters.margin
        squares = extra + 2 * answers.noise_variance * noise_score
        squares += margin * of_margin[0]
        residual = mean - linear
        if effects is not None:
            residual -= self._summing.T @ effects.value
            squares += (
                np.sum(effects.value**2 + effects.variance) / effects.prior_variance
            )
            count += len(effects.value)
        variance = (squares + np.sum(residual**2 + 1 / precision)) / count
        if answers.noisy or margin:
            # Either gives z a scale of its own, so the whole step would overshoot. This
            # divisor is only a step size: it does not move the fixed point.
            divisor = 1 + answers.noise_variance * max(np.mean(precision) - 1, 0)
            divisor += margin**2 * of_margin[1] / count
            variance = max(1 + (variance - 1) / divisor, _LEAST_VARIANCE)
        scale = np.sqrt(variance)
        for sites in self._sites:
            sites.rescale(scale)
        precision = np.maximum(1 + (precision - 1) * variance, LEAST_PRECISION)
        self._rows, self._sums = (
            Rows(mean / scale, precision, linear / scale, prior),
            self._sums / scale,
        )
        if effects is not None:
            effects = replace(
                effects,
                value=effects.value / scale,
                precision=effects.precision * variance,
            )
        self.index = replace(index, coef=index.coef / scale, effects=effects)

    @property
    def latent_variance(self) -> float:
        return self.index.latent_variance

    def progress(self) -> Progress:
        sd = np.sqrt(np.mean(self._rows.mean**2 + 1 / self._rows.precision))
        return Progress(self._rows.mean / sd, self._sums / sd)

    def moments(self) -> Moments:
        mean, variance = self.index.value + self._site.mean, 1 / self._site.precision
        mean[self._compared] = self._rows.mean
        variance[self._compared] = 1 / self._rows.precision
        return Moments(mean, variance)

    def level_beliefs(self) -> None:
        return None

    @cached_property
    def _system(self) -> MeanSystem:
        """The means' linear system, once the sweeps have ended."""
        prior = self._rows.prior_precision
        diagonal = sum((sites.diagonal() for sites in self._sites), prior)
        return MeanSystem(
            self._sites, prior, diagonal, self._summing, self.index.effects
        )

    def _response(self, on_e: Array, on_a: Array | None = None) -> Response:
        """Return how the means of e and a follow linear terms in the log density.

        By linear response, these are their posterior covariances with those terms.
        """
        compared, effects, system = self._compared, self.index.effects, self._system
        stacked, size = system.stack(on_e.take(compared, axis=0)), len(compared)
        if effects is not None and on_a is not None:
            stacked[size:] += effects.factor.summing @ on_a
        stacked = system.response(stacked)
        of_e = on_e / self._site.precision[:, None]
        mean, of_e[compared] = system.split(stacked)
        omitted = np.vstack([sites.omitted(mean) for sites in self._sites])
        return Response(of_e, stacked[size:].copy(), omitted)

    def _with_themselves(self, slopes: Any) -> tuple[Array, Array]:
        """Return the covariance of totals with these slopes on e, and `omitted`."""
        parts = []
        for block in blocks(slopes.shape[1], _COLUMNS_AT_ONCE):
            response = self._response(np.ascontiguousarray(slopes[:, block]))
            parts.append((slopes.T @ response.of_e, response.omitted))
        covariance, omitted = map(np.hstack, zip(*parts, strict=True))
        return (covariance + covariance.T) / 2, omitted

    def covariance(self, on_e: Array, on_a: Array | None = None) -> Covariance:
        """Take functions, in columns, that have these slopes on each row's e and a."""
        of_e, of_effects, omitted = self._response(on_e, on_a)
        totals = on_e.T @ of_e + omitted.T @ omitted
        own = gram(on_e, self.moments().variance)
        if (effects := self.index.effects) is not None:
            totals += (effects.factor.summing @ on_a).T @ of_effects
            own += gram(on_a, effects.variance[effects.factor.codes])
        return Covariance((totals + totals.T) / 2 - own, of_effects)

    def shifted(self, change: Array) -> "ExpectationPropagation":
        index, rise = self.index, (self.parameter_slopes() @ change)[:, None]
        of_z, of_effects, _ = self._response(rise)
        if index.effects is not None:
            of_z += of_effects[index.effects.factor.codes]
            value = index.effects.value + of_effects[:, 0]
            index = replace(index, effects=replace(index.effects, value=value))
        other = self.copy(index.moved(change))
        other._rows = other._rows._replace(
            mean=self._rows.mean + of_z[self._compared, 0]
        )
        return other

    def scores(self, columns: Array) -> Array:
        return columns * (self.moments().mean - self.index.value)[:, None]

    def information(self, columns: Array) -> Array:
        return self._information(columns, *self._with_themselves(columns))

    def _information(self, columns: Array, left: Array, omitted: Array) -> Array:
        """Return X'(I - (I + W)^-1) X, less what groups and surprising answers take."""
        joint = columns.T @ columns - left
        # An index that orders every pair says nothing of its own length, and the
        # solver's error can then take that direction below zero.
        sizes, axes = np.linalg.eigh(joint)
        joint -= (axes * np.minimum(sizes, 0)) @ axes.T
        return clipped(joint - omitted.T @ omitted, joint, _LEAST_INFORMATION, 1)

    def parameter_scores(self) -> Any:
        return self.scores(self.index.x)

    def parameter_slopes(self) -> Any:
        """Return the slope on each row's e of its score, were that e known."""
        return self.index.x

    @cached_property
    def _of_parameters(self) -> tuple[Array, Array]:
        return self._with_themselves(self.parameter_slopes())

    def parameter_information(self) -> Array:
        return self._information(self.index.x, *self._of_parameters)

    def parameter_covariance(self, on_e: Array, on_a: Array | None = None) -> Array:
        """Return the covariance of the parameters' scores with functions' totals."""
        of_e, _, omitted = self._response(on_e, on_a)
        return self.parameter_slopes().T @ of_e + self._of_parameters[1].T @ omitted

    def win_chances(self, answers: AnswerModel, first: Array, second: Array) -> Array:
        gaps = self.index.value[first] - self.index.value[second]
        return special.ndtr(gaps / np.sqrt(2 + 2 * answers.noise_variance))
