"""Belief propagation's messages for answers about single pairs.

With b the other row's cavity, the message to a row's level k is

    above * P_b(under k) + below * P_b(over k) + equal * P_b(equal to k),

where the three factors are the answer's likelihoods. Cumulative sums make it O(levels).
"""

import copy
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from ...._typing import Array
from ..answers import AnswerModel, Likelihood
from ..evidence import Evidence

#: Pairs updated together: few enough that their arrays stay in the processor's cache.
_BLOCK = 2048


class Cavity(NamedTuple):
    """Some rows' beliefs without one answer each, by level and answer."""

    rows: Array
    chance: Array


class Standing(NamedTuple):
    """The chance that a row is under, and equal to, someone in each level."""

    under: Array
    equal: Array

    @classmethod
    def of(cls, chance: Array, tied: Array) -> "Standing":
        """Half of the unequal pairs within a level are in each order."""
        equal = tied[:, None] * chance
        return cls(np.cumsum(chance, axis=0) - (chance + equal) / 2, equal)

    def message(self, likelihood: Likelihood) -> Array:
        """Give the message to the other row, which `likelihood` takes as its first."""
        above, below, equal = likelihood
        return below + (above - below) * self.under + (equal - below) * self.equal


class PairMessages:
    def __init__(self, answers: AnswerModel, tied: Array) -> None:
        """`tied` is the chance that two people in each level are equal."""
        self._pairs, self._tied = answers.pairs, tied
        #: Log messages, by side of the pair, level and pair.
        self._logs = np.zeros((2, len(tied), len(answers.pairs)))

    def copy(self) -> "PairMessages":
        other = copy.copy(self)
        other._logs = self._logs.copy()
        return other

    def _blocks(self) -> list[slice]:
        starts = range(0, len(self._pairs), _BLOCK)
        return [slice(start, start + _BLOCK) for start in starts]

    def _cavities(self, belief: Array, block: slice) -> Iterator[Cavity]:
        sides = self._pairs.first[block], self._pairs.second[block]
        for rows, logs in zip(sides, self._logs, strict=True):
            chance = belief.take(rows, axis=1) * np.exp(-logs[:, block])
            yield Cavity(rows, chance / chance.sum(axis=0))

    def cavities(self, belief: Array) -> Iterator[list[Cavity]]:
        """Give the cavities of both rows of each pair, a block at a time."""
        return (list(self._cavities(belief, block)) for block in self._blocks())

    def update(
        self, answers: AnswerModel, belief: Array, index: Array, damping: float
    ) -> Evidence:
        parts = (
            self._update(answers, belief, index, damping, b) for b in self._blocks()
        )
        return reduce(add, parts)

    def _update(
        self,
        answers: AnswerModel,
        belief: Array,
        index: Array,
        damping: float,
        block: slice,
    ) -> Evidence:
        first, second = self._cavities(belief, block)
        of_first, of_second = (
            Standing.of(c.chance, self._tied) for c in (first, second)
        )
        likelihood = above, below, equal = answers.likelihood(block)
        to_first = of_second.message(likelihood)
        to_second = of_first.message(Likelihood(below, above, equal))
        total = (first.chance * to_first).sum(axis=0)
        for logs, message in zip(self._logs, (to_first, to_second), strict=True):
            logs[:, block] += damping * (np.log(message / total) - logs[:, block])

        # The chances that the first row is truly above or below: before the answer,
        # and after it.
        was_above = (first.chance * of_second.under).sum(axis=0)
        was_below = (second.chance * of_first.under).sum(axis=0)
        is_above, is_below = above * was_above / total, below * was_below / total
        # A logistic approximation to the score for stretching the index.
        stretch = (is_above - is_below) - (was_above - was_below)
        stretch *= index[first.rows] - index[second.rows]
        tied, forward = self._pairs.tie_shares[block], self._pairs.net[block] >= 0
        evidence = answers.evidence(
            answers.votes.outvoted[block],
            (1 - tied) * np.where(forward, is_below, is_above),
            (1 - tied) * np.where(forward, is_above, is_below),
            stretch,
        )
        unequal = is_above + is_below
        return replace(evidence, n_unequal=unequal.sum(), n_stray=unequal @ tied)

    def row_totals(self, n_rows: int) -> Array:
        """Add up the log messages, by level and row."""
        first, second = self._pairs.first, self._pairs.second
        return np.array(
            [
                np.bincount(first, to_first, n_rows)
                + np.bincount(second, to_second, n_rows)
                for to_first, to_second in zip(*self._logs, strict=True)
            ]
        )
