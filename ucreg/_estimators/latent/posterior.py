"""What the two kinds of message passing have in common."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import special

from ..._typing import Array
from .votes import either

#: No answer is ever certain: contradictory ones would otherwise overflow.
LEAST_RATE = 1e-4


@dataclass(frozen=True)
class Evidence:
    """What the answers say about the rate of wrong ones, on its log-odds scale."""

    score: float
    information: float

    @classmethod
    def of(cls, report: Array, rival: Array) -> "Evidence":
        """Summarise the pairs' `rate_terms`.

        `rival` is each pair's score for stretching the index, which can explain the
        same answers as a lower rate does.
        """
        scores, curvature = report
        shared = (scores @ rival) ** 2 / (rival @ rival + 1e-9)
        information = max(float(curvature.sum()), float(scores @ scores))
        return cls(float(scores.sum()), max(information - shared, 0.1 * information))


def rate_terms(
    rate: float, doubt: Array, wrong: Array, right: Array
) -> tuple[Array, Array]:
    """Give each pair's score and observed information for the rate's log odds.

    `wrong` and `right` are the posterior chances of its majority. For equals it is
    neither.
    """
    chance = either(doubt, rate)
    spread = chance * (1 - chance)
    gain = rate * (1 - rate) * (1 - 2 * doubt) / spread
    if_wrong, if_right = wrong * (1 - chance), right * chance
    score = if_wrong - if_right
    variance = if_wrong * (1 - chance) + if_right * chance - score * score
    return gain * score, gain * gain * ((wrong + right) * spread - variance)


def prior_precision(coef: Array) -> float:
    """Give the precision of a weak prior on the whitened index.

    It keeps separated data finite. It has heavy tails, so that it does not hold back
    an index that really explains nearly everything.
    """
    return 0.5 / (1 + float(coef @ coef) / (2 * len(coef) + 2))


def even_scores(count: int, order: Array) -> Array:
    """Give evenly spaced normal quantiles for each row, staggered along `order`."""
    stagger = np.empty(len(order))
    stagger[np.argsort(order)] = (
        np.arange(1, len(order) + 1) * (np.sqrt(5) - 1) / 2
    ) % 1
    return special.ndtri((np.arange(count)[:, None] + stagger) / count)


class Posterior(Protocol):
    """Beliefs about each row's latent value, and the index that they imply."""

    #: The whitened index columns, and their coefficients.
    z: Array
    coef: Array

    def sweep(self, rate: float, step: float) -> Evidence:
        """Move every message by a fraction `step` of its update, then the index."""

    def copy(self) -> "Posterior":
        """Give beliefs that can be swept further without changing these."""

    def progress(self) -> tuple[Array, Array]:
        """Give the compared rows' standardised means, and their sums along z."""

    def moments(self) -> tuple[Array, Array]:
        """Give every row's posterior mean and variance."""

    def scores(self, columns: Array) -> Array:
        """Give each row's score for the coefficients of columns in the index."""

    def information(self, columns: Array) -> tuple[Array, Array]:
        """Give those coefficients' information, and the part from rows taken singly."""

    def impute(self) -> Array:
        """Give each row's expected target."""

    def win_chances(self) -> Array:
        """Give each pair's chance, by the index alone, that its first row wins."""

    def places(self, normal: Array) -> Array:
        """Place the rows on a scale that orders them as the target does.

        Each row of `normal` holds normal scores: where in its posterior a row falls.
        """

    def sampler(self, covariance: Array) -> "Sampler":
        """Prepare for shifts of the index's coefficients with this covariance."""


class Sampler(Protocol):
    def __call__(self, shifts: Array, normal: Array) -> Array:
        """Give `Posterior.places` after each shift of the index's coefficients."""
