"""What one sweep over the answers says about the answer model's parameters."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...._typing import Array

#: The positions of the `Parameters`. Rows have scores for the first three.
RATE, NOISE, DETAIL, BETWEEN, MARGIN = range(5)
N_SCORES, N_PARAMETERS = 3, 5

#: However alike the index and the rate act, this part of the information is kept, so
#: that a Newton step stays bounded.
_LEAST_KEPT = 0.1
#: Parameters' scores count as no more correlated than this, for the same reason.
_MOST_CORRELATION = 0.9
#: Keeps an index of zero, which has no score for stretching, from dividing by zero.
_TINY = 1e-9


@dataclass(frozen=True)
class Sums:
    """Sums over answers, so that blocks of answers add up."""

    #: The score for the log odds of the rate a, and its observed information.
    score: float = 0.0
    curvature: float = 0.0
    #: The outer products of the answers' scores: for the rate, and for stretching the
    #: index, which can explain the same answers as a lower rate does.
    products: Array = field(default_factory=lambda: np.zeros((2, 2)))
    #: The expected number of answers about rows that looked different and alike, in
    #: rows, that were untied and tied, in columns.
    ties: Array = field(default_factory=lambda: np.zeros((2, 2)))
    #: The score for the margin of "about the same", and its information.
    margin: Array = field(default_factory=lambda: np.zeros(2))

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(
            self.score + other.score,
            self.curvature + other.curvature,
            self.products + other.products,
            self.ties + other.ties,
            self.margin + other.margin,
        )

    @property
    def information(self) -> float:
        """The information on the rate's log odds, with the index's scale unknown."""
        (own, both), (_, stretch) = self.products
        alone = max(self.curvature, float(own))
        return max(alone - both**2 / (stretch + _TINY), _LEAST_KEPT * alone)


def tie_counts(unequal: Array, tied: Array) -> Sums:
    """Count ties, from each answer's chance of being about unequals."""
    truth, said = np.array([unequal, 1 - unequal]), np.array([1 - tied, tied])
    return Sums(ties=truth @ said.T)


def margin_sums(scores: Array, power: Array | float = 1.0) -> Sums:
    return Sums(margin=np.sum(power * np.array([scores, scores**2]), axis=1))


class Evidence(NamedTuple):
    """The score and information for the `Parameters`, with the rate as log odds."""

    score: Array
    information: Array
    ties: Array

    @classmethod
    def of(cls, sums: Sums, by_row: Array | None) -> "Evidence":
        """Join the sums to each row's three scores, if there is any noise."""
        score, information = np.zeros(N_PARAMETERS), np.zeros((N_PARAMETERS,) * 2)
        if by_row is not None:
            score[:N_SCORES] = by_row.sum(axis=1)
            information[:N_SCORES, :N_SCORES] = by_row @ by_row.T
        # The answers measure the rate's own information better than the rows do.
        sd = np.sqrt(np.diag(information)) + _TINY
        correlation = _MOST_CORRELATION * information / np.outer(sd, sd)
        np.fill_diagonal(correlation, 1)
        score[RATE], sd[RATE] = sums.score, np.sqrt(sums.information)
        score[MARGIN], sd[MARGIN] = sums.margin[0], np.sqrt(sums.margin[1])
        return cls(score, correlation * np.outer(sd, sd), sums.ties)

    def with_between(
        self, score: float, information: float, between: float
    ) -> "Evidence":
        """Add what the groups say of their effects' variance."""
        gain, unit = (1 - between) ** -2, np.eye(N_PARAMETERS)[BETWEEN]
        return self._replace(
            score=self.score + unit * score * gain,
            information=self.information + np.diag(unit) * information * gain**2,
        )
