"""Loopy belief propagation (Pearl, 1988) over levels, for a target with many ties.

A tie among counts or ratings says that two rows share a level, not that their latent
values are close, and a win says that a threshold lies between them. Gaussian sites
cannot say either, so here each row's belief is a probability for each level:

    belief_i(k) is proportional to P(c_(k-1) < x_i'g + e <= c_k) * (its messages at k).

The thresholds c are no free parameters: `Levels` sets them to reproduce the marginal.
A sweep updates all messages in parallel (see `pair_messages` and `list_messages`), and
then takes a step in g by the outer product of the rows' scores (Berndt, Hall, Hall and
Hausman, 1974). With noise, its states are not the levels but cells within them.
"""

import copy
from dataclasses import replace
from functools import reduce
from itertools import repeat
from operator import add

import numpy as np

from ...._numerics.matrices import summing_matrix
from ...._typing import Array
from ..answers.evidence import NOISE, Evidence, Sums
from ..answers.model import AnswerModel
from ..answers.perception import Perception
from ..prior.index import Index
from ..prior.levels import LevelPrior, Levels, ShapeSlopes
from ..prior.offsets import MeanOffsets
from ..prior.shape import Shape
from ..row_functions import ByRow, ByState, RowFunction
from .base import LevelBeliefs, Moments, Progress, total_information
from .list_messages import ChainPasses, GraphPasses, ListMessages
from .messages import Context, Messages
from .pair_messages import PairMessages

#: A step changes g by at most this part of its length, or of one if that is more.
_TRUST_REGION = 0.5
#: A step that reverses the last halves the pace, which then recovers by this factor.
_RECOVERY = 1.3
#: Keeps an index of zero, which has no score, from dividing by zero.
_JITTER = 1e-9
#: A chain gives m looks in one state the chance 2^(1-m) of their order, not 1 / m!.
#: That is near enough while a list is not much longer than there are states.
_LONGEST_CHAIN = 16


def _messages_of(answers: AnswerModel, levels: Levels, keys: Array) -> list[Messages]:
    shape = len(levels.share), len(keys)
    n_seen = Perception.of(levels, answers).chances.shape[1]
    messages: list[Messages] = []
    for tally in answers.tallies:
        if tally.looks is None:
            messages.append(PairMessages(tally, *shape))
        else:
            passes = GraphPasses(tally, n_seen, len(tally.looks.rows))
            messages.append(
                ListMessages(passes, tally.looks.rows, tally.looks.owner, shape)
            )
    if answers.chains:
        chains = answers.chains.dealt(_LONGEST_CHAIN, keys)
        messages.append(
            ListMessages(ChainPasses(chains), chains.rows, chains.owner, shape)
        )
    return messages


class Ordinal:
    name = "ordinal"

    #: It takes the noise in standard deviations of z itself.
    latent_variance = 1.0

    def __init__(
        self,
        index: Index,
        answers: AnswerModel,
        compared: Array,
        levels: Levels,
        offsets: MeanOffsets | None,
        row_keys: Array,
    ) -> None:
        """`compared` marks the rows that are in some answer."""
        self.index, self.levels = index, levels
        self._compared = np.flatnonzero(compared)
        self._messages = _messages_of(answers, levels, row_keys)
        self._offsets = offsets
        self._seen_again = answers.looks(len(index.x)) > 1
        self.prior = levels.prior(index)
        self.belief = self.prior.chance
        self._slopes: tuple[LevelPrior, ShapeSlopes] | None = None
        self._last_step, self._pace = np.zeros(len(index.coef)), 1.0

    def copy(self, index: Index | None = None) -> "Ordinal":
        other = copy.copy(self)
        if index is not None:
            other._slopes = None
            other.index, other._last_step = index, np.zeros(len(index.coef))
        other._messages = [messages.copy() for messages in self._messages]
        return other

    def start_from(self, other: "Ordinal") -> None:
        """Take another engine's index and beliefs as the first guess."""
        self.index = replace(
            self.index, coef=other.index.coef, effects=other.index.effects
        )
        self.prior, self.belief = other.prior, other.belief

    def sweep(self, answers: AnswerModel, step_size: float) -> Evidence:
        context = Context(answers, Perception.of(self.levels, answers), step_size)
        index, belief = self.index.value, self.belief
        sums, scores = zip(
            *(messages.update(context, belief, index) for messages in self._messages),
            strict=True,
        )
        by_row = self._efficient(reduce(add, scores)) if answers.noisy else None
        evidence = Evidence.of(sum(sums, Sums()), by_row)
        logs = reduce(add, (messages.row_totals() for messages in self._messages))
        likelihood = np.exp(logs - logs.max(axis=0))
        self._believe(likelihood)
        coef, effects, shape = self.index.coef, self.index.effects, self.index.shape
        if shape is None:
            coef = coef + self._step()
        else:
            of_shape = self.parameter_scores()
            shape = shape.step(of_shape.sum(axis=0), of_shape, step_size)
        if self._offsets is not None and effects is not None:
            effects = self._offsets(effects, self.prior)
        self.index = replace(self.index, coef=coef, effects=effects, shape=shape)
        self.levels = self.levels.updated(self.belief, self.prior)
        self.prior = self.levels.prior(self.index, self.prior.thresholds)
        self._believe(likelihood)
        return evidence

    def _efficient(self, scores: Array) -> Array:
        """Keep what a stretched index would not explain of the rows' three scores.

        A row with one look could show noise only through the shape of e. That is too
        frail to rely on, so its score for the noise does not count.
        """
        stretch = self.scores(self.index.value[:, None])[:, 0]
        scores = scores - np.outer(
            scores @ stretch / (stretch @ stretch + _JITTER), stretch
        )
        scores[NOISE] *= self._seen_again
        return scores

    def _believe(self, likelihood: Array) -> None:
        belief = self.prior.chance * likelihood
        self.belief = belief / belief.sum(axis=0)

    def _step(self) -> Array:
        coef, penalty = self.index.coef, self.index.penalty
        scores = self.scores(self.index.x)
        curvature = scores.T @ scores + penalty
        step = np.linalg.solve(curvature, scores.sum(axis=0) - penalty @ coef)
        # The outer product can understate the curvature: slow down on overshooting.
        overshot = step @ curvature @ self._last_step < 0
        self._pace = self._pace / 2 if overshot else min(_RECOVERY * self._pace, 1)
        self._last_step = step
        reach = _TRUST_REGION * max(float(np.linalg.norm(coef)), 1)
        return step * self._pace * reach / max(float(np.linalg.norm(step)), reach)

    def progress(self) -> Progress:
        means = self.levels.normal_scores @ self.belief[:, self._compared]
        return Progress(means, means @ self.index.x[self._compared])

    def moments(self) -> Moments:
        """Return the moments of a mixture of truncated priors."""
        prior, index = self.prior, self.index.value
        if (shape := self.index.shape) is not None:
            ratios = self.belief / prior.chance
            edges = np.r_[prior.thresholds, np.inf][:, None] - index
            by_level = np.diff(shape.partial_moments(edges), axis=1, prepend=0)
            mean, square = np.sum(by_level * ratios, axis=1)
            return Moments(index + mean, np.maximum(square - mean**2, 0))
        scores = prior.threshold_scores(self.belief)
        shift = scores.sum(axis=0)
        square = 1 + ((prior.thresholds[:, None] - index) * scores).sum(axis=0)
        return Moments(index + shift, np.maximum(square - shift**2, 0))

    def level_beliefs(self) -> LevelBeliefs:
        starts = np.unique(self.levels.level, return_index=True)[1]
        by_level = np.add.reduceat(self.belief, starts)
        return LevelBeliefs(by_level, self.prior.merged(starts), self.levels)

    def shifted(self, change: Array) -> "Ordinal":
        other = self.copy(self.index.moved(change))
        other.prior = self.levels.prior(other.index)
        other._believe(self.belief / self.prior.chance)
        return other

    def scores(self, columns: Array) -> Array:
        """A coefficient raises each row, and moves the thresholds too."""
        heights = self.prior.threshold_scores(self.belief)
        of_thresholds = heights.T @ self.prior.threshold_slopes(columns)
        return heights.sum(axis=0)[:, None] * columns - of_thresholds

    def _in_shape(self, shape: Shape) -> ShapeSlopes:
        if self._slopes is None or self._slopes[0] is not self.prior:
            self._slopes = self.prior, self.prior.in_shape(shape, self.index.value)
        return self._slopes[1]

    def parameter_scores(self) -> Array:
        if (shape := self.index.shape) is None:
            return self.scores(self.index.x)
        slopes = self._in_shape(shape)
        return slopes.of_means(self.belief / self.prior.chance)

    def threshold_function(self, matrix: Array) -> RowFunction:
        """Return the scores for a row's heights over the thresholds, times a matrix."""
        vectors = np.pad(matrix, [(1, 1), (0, 0)])[None]
        density, chance = (
            np.pad(self.prior.density, [(1, 1), (0, 0)]),
            self.prior.chance,
        )
        over = ByState(density[:-1] / chance, vectors[:, :-1])
        return RowFunction((over, ByState(density[1:] / chance, -vectors[:, 1:])))

    def score_function(self, columns: Array) -> RowFunction:
        """Return the function of each row's state whose posterior mean is `scores`."""
        own = RowFunction((ByRow(self.prior.mean_residuals, columns),))
        return own - self.threshold_function(self.prior.threshold_slopes(columns))

    def parameter_function(self, matrix: Array) -> RowFunction:
        """Do the same for `parameter_scores`, times a matrix."""
        if (shape := self.index.shape) is None:
            return self.score_function(self.index.x @ matrix)
        slopes = self._in_shape(shape)
        own = -np.diff(slopes.rises, axis=1, prepend=0, append=0) / self.prior.chance
        columns, mixings = shape.terms.columns, shape.terms.by_function(matrix)
        function = RowFunction(tuple(map(ByRow, own, repeat(columns), mixings)))
        return function - self.threshold_function(slopes.thresholds @ matrix)

    def between_rows(self, first: RowFunction, second: RowFunction) -> Array:
        """Estimate the posterior covariance between different rows' functions.

        Rows are independent until an answer links them, and its expected effect on
        their means is zero. So the covariance that it leaves is, on average, minus the
        product of those effects. Longer paths between rows are left out.
        """
        total = np.zeros(1)
        for messages in self._messages:
            for (rows, chance), owner in messages.cavities(self.belief):
                change = self.belief[:, rows] - chance
                one = first.on_rows(change, rows)
                other = one if second is first else second.on_rows(change, rows)
                summing = summing_matrix(owner, owner.max() + 1)
                total = total + one.T @ other - (summing @ one).T @ (summing @ other)
        return total

    def _information(self, scores: Array, function: RowFunction) -> Array:
        """Return the variance of the total score."""
        by_row, between = scores.T @ scores, self.between_rows(function, function)
        return total_information(by_row, between)

    def information(self, columns: Array) -> Array:
        return self._information(self.scores(columns), self.score_function(columns))

    def parameter_information(self) -> Array:
        scores = self.parameter_scores()
        return self._information(scores, self.parameter_function(np.eye(len(scores.T))))

    def win_chances(self, answers: AnswerModel, first: Array, second: Array) -> Array:
        chance, order = self.prior.chance, Perception.of(self.levels, answers).of_rows
        under = (order.under + order.equal / 2) @ chance
        by_level = (p[first] * u[second] for p, u in zip(chance, under, strict=True))
        return np.asarray(sum(by_level))
