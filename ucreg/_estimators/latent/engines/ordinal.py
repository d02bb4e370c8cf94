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

import numpy as np

from ...._typing import Array
from ..answers import AnswerModel
from ..effects import MeanOffsets
from ..evidence import NOISE, Evidence, Sums
from ..index import Index
from ..levels import Levels
from ..perception import Perception
from .base import Information, LevelBeliefs, Moments, Progress
from .list_messages import ChainPasses, GraphPasses, ListMessages
from .messages import Cavity, Context, Messages
from .pair_messages import PairMessages

#: A step changes g by at most this part of its length, or of one if that is more.
_TRUST_REGION = 0.5
#: A step that reverses the last halves the pace, which then recovers by this factor.
_RECOVERY = 1.3
#: The pairs' covariance is a noisy estimate. In any direction it may leave no less,
#: and no more, than these multiples of the rows' own information.
_LEAST_INFORMATION, _MOST_INFORMATION = 0.1, 1.5
#: Keeps the rows' information invertible when a column has no score.
_JITTER = 1e-9
#: A chain gives m looks in one state the chance 2^(1-m) of their order, not 1 / m!.
#: That is near enough while a list is not much longer than there are states.
_LONGEST_CHAIN = 16


def _messages_of(answers: AnswerModel, levels: Levels, n_rows: int) -> list[Messages]:
    shape = len(levels.share), n_rows
    n_seen = Perception.of(levels, answers).chances.shape[1]
    messages: list[Messages] = []
    for tally in answers.tallies:
        if tally.looks is None:
            messages.append(PairMessages(tally, *shape))
        else:
            passes = GraphPasses(tally, n_seen, len(tally.looks.rows))
            pairs = np.array([tally.pairs.first, tally.pairs.second])
            messages.append(ListMessages(passes, tally.looks.rows, pairs, shape))
    if answers.chains:
        chains = answers.chains.dealt(_LONGEST_CHAIN)
        pairs = np.flatnonzero(chains.linked) + np.array([[0], [1]])
        messages.append(ListMessages(ChainPasses(chains), chains.rows, pairs, shape))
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
    ) -> None:
        """`compared` marks the rows that are in some answer."""
        self.index, self.levels, self._compared = (
            index,
            levels,
            np.flatnonzero(compared),
        )
        self._messages = _messages_of(answers, levels, len(index.x))
        self._offsets = offsets
        self._seen_again = answers.looks(len(index.x)) > 1
        self._prior = levels.prior(index.value)
        self._belief = self._prior.chance
        self._last_step, self._pace = np.zeros(len(index.coef)), 1.0

    def copy(self, index: Index | None = None) -> "Ordinal":
        other = copy.copy(self)
        if index is not None:
            other.index, other._last_step = index, np.zeros(len(index.coef))
        other._messages = [messages.copy() for messages in self._messages]
        return other

    def start_from(self, other: "Ordinal") -> None:
        """Take another engine's index and beliefs as the first guess."""
        self.index = replace(
            self.index, coef=other.index.coef, effects=other.index.effects
        )
        self._prior, self._belief = other._prior, other._belief

    def sweep(self, answers: AnswerModel, step_size: float) -> Evidence:
        context = Context(answers, Perception.of(self.levels, answers), step_size)
        index, belief = self.index.value, self._belief
        sums, scores = zip(
            *(messages.update(context, belief, index) for messages in self._messages),
            strict=True,
        )
        by_row = self._efficient(np.sum(scores, axis=0)) if answers.noisy else None
        evidence = Evidence.of(sum(sums, Sums()), by_row)
        logs = np.sum([messages.row_totals() for messages in self._messages], axis=0)
        likelihood = np.exp(logs - logs.max(axis=0))
        self._believe(likelihood)
        coef, effects = self.index.coef + self._step(), self.index.effects
        if self._offsets is not None and effects is not None:
            effects = self._offsets(effects, self._prior)
        self.index = replace(self.index, coef=coef, effects=effects)
        self.levels = self.levels.updated(self._belief, self._prior)
        self._prior = self.levels.prior(self.index.value)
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
        belief = self._prior.chance * likelihood
        self._belief = belief / belief.sum(axis=0)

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
        means = self.levels.normal_scores @ self._belief[:, self._compared]
        return Progress(means, means @ self.index.x[self._compared])

    def moments(self) -> Moments:
        """Give the moments of a mixture of truncated normals, from the densities."""
        prior, index = self._prior, self.index.value
        scores = prior.threshold_scores(self._belief)
        shift = scores.sum(axis=0)
        square = 1 + ((prior.thresholds[:, None] - index) * scores).sum(axis=0)
        return Moments(index + shift, np.maximum(square - shift**2, 0))

    def beliefs(self) -> LevelBeliefs:
        starts = np.unique(self.levels.level, return_index=True)[1]
        by_level = np.add.reduceat(self._belief, starts)
        return LevelBeliefs(self.moments(), by_level, self._prior.merged(starts))

    def scores(self, columns: Array) -> Array:
        slopes = self._prior.threshold_slopes(columns)
        return _chain_rule(self._prior.threshold_scores(self._belief), columns, slopes)

    def information(self, columns: Array) -> Information:
        """Give the variance of the total score.

        Two rows' scores covary through their answers. What an answer adds to a row's
        score is that score less the one of the row's cavity.
        """
        scores, slopes = self.scores(columns), self._prior.threshold_slopes(columns)

        def added(cavity: Cavity) -> Array:
            without = self._prior.threshold_scores(cavity.chance, cavity.rows)
            return scores[cavity.rows] - _chain_rule(
                without, columns[cavity.rows], slopes
            )

        by_row = scores.T @ scores
        between = sum(
            added(first).T @ added(second)
            for messages in self._messages
            for first, second in messages.neighbours(self._belief)
        )
        jitter = _JITTER * (1 + np.trace(by_row)) * np.eye(len(by_row))
        root = np.linalg.cholesky(by_row + jitter)
        inverse = np.linalg.inv(root)
        sizes, axes = np.linalg.eigh(
            inverse @ (between + np.transpose(between)) @ inverse.T
        )
        sizes = np.clip(1 + sizes, _LEAST_INFORMATION, _MOST_INFORMATION)
        return Information(root @ (axes * sizes) @ axes.T @ root.T, by_row)

    def win_chances(self, answers: AnswerModel, first: Array, second: Array) -> Array:
        chance, order = self._prior.chance, Perception.of(self.levels, answers).of_rows
        under = (order.under + order.equal / 2) @ chance
        by_level = (p[first] * u[second] for p, u in zip(chance, under, strict=True))
        return np.asarray(sum(by_level))


def _chain_rule(threshold_scores: Array, columns: Array, slopes: Array) -> Array:
    """Give scores for g, which raises each row and moves the thresholds too."""
    return threshold_scores.sum(axis=0)[:, None] * columns - threshold_scores.T @ slopes
