"""What the two kinds of message passing have in common."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import special

from ..._typing import Array

#: No answer is ever certain: contradictory ones would otherwise overflow.
LEAST_RATE = 1e-4


@dataclass(frozen=True)
class Evidence:
    """What the answers say about the rate of wrong ones, on its log-odds scale."""

    score: float
    information: float

    @classmethod
    def of(
        cls, wrong: Array, spread: Array, answers: Array, rate: float, rival: Array
    ) -> "Evidence":
        """Summarise each pair's expected number of wrong answers and its variance.

        `rival` is each pair's score for stretching the index, which can explain the
        same answers as a lower rate does.
        """
        scores = wrong - answers * rate
        observed = answers.sum() * rate * (1 - rate) - spread.sum()
        shared = (scores @ rival) ** 2 / (rival @ rival + 1e-9)
        information = max(observed, float(scores @ scores))
        return cls(float(scores.sum()), max(information - shared, 0.1 * information))


def reversal_chance(net: Array, rate: float) -> Array:
    """Give the chance that a majority of `net` answers is wrong."""
    return np.maximum(special.expit(net * special.logit(rate)), LEAST_RATE)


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

    def sampler(self) -> "Sampler": ...


class Sampler(Protocol):
    def __call__(self, shifts: Array, normal: Array) -> Array:
        """Give `Posterior.places` after each shift of the index's coefficients."""
