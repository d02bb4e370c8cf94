"""What EP's kinds of site have in common."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from ...._typing import Array
from ..answers.evidence import Sums
from ..answers.model import AnswerModel

#: Surprising answers send negative precision. A cavity keeps this part of its prior's
#: precision, so that it stays proper.
LEAST_PRECISION = 0.5
#: One answer removes at most this share of its gap's variance, and adds at most this
#: one. Beyond them, sites that are updated in parallel overshoot each other.
MOST_NARROWING, MOST_WIDENING = 0.99, 0.5


class Rows(NamedTuple):
    """The current normal belief about each row's z, or each look's p."""

    mean: Array
    precision: Array
    prior_mean: Array
    prior_precision: Array


class ResidualSite(NamedTuple):
    """The normal distribution that stands for each row's prior of e."""

    mean: Array
    precision: Array


class Link(NamedTuple):
    """Answers that a gap is positive, as one of the two rows in each sees them."""

    rows: Array
    #: In the cavity: the gap's mean over its sd, and its correlation with the row.
    gap: Array
    correlation: Array
    #: The chance that the answer is reversed, and the fraction of a site that it is.
    flipped: Array
    power: Array


class Looks(NamedTuple):
    """Sums over each row's looks, after a whole step. They measure the noise.

    A look pulls on its row with the gradient f of its sites' logarithms, and sends it
    the precision t.
    """

    f: Array
    #: With the small terms that make up for capped messages.
    f_squared: Array
    t: Array
    t_squared: Array


class Update(NamedTuple):
    """What freshly updated sites tell the engine. Those of several kinds add up."""

    sums: Sums
    #: The gradient of the sites' logarithms in each row's z, at the current means.
    gradient: Array
    #: The precision that each row receives.
    precision: Array
    #: The sites' curvature along the index.
    index_curvature: float
    #: What the rows' variances would gain in all, had no message been capped.
    lost_variance: float
    #: With noise: `Looks` as an array, and each row's half of its answers' rate scores.
    looks: Array
    rate_scores: Array
    #: The precision that each group's effect receives.
    effect_precision: Array | float = 0.0


def no_scores() -> tuple[Array, Array]:
    """Return `Update.looks` and `.rate_scores` for a model with no noise."""
    return np.zeros((4, 1)), np.zeros(1)


class Sites(Protocol):
    """Gaussian factors on the rows' z, whose precision matrix is W."""

    def update(
        self, answers: AnswerModel, rows: Rows, step_size: float, effects: Array | None
    ) -> Update:
        """`effects` has the posterior variance of each group's effect, if any."""

    def links(
        self, answers: AnswerModel, rows: Rows, effects: Array | None
    ) -> list[Link]:
        """Describe the answers that the sites stand for."""

    def rescale(self, scale: float) -> None:
        """Restate the sites for z / scale."""

    def times(self, values: Array) -> Array:
        """Multiply a vector, or each column of a matrix, by W."""

    def diagonal(self) -> Array:
        """Return the diagonal of W, or something near it, as a preconditioner."""

    def matrix(self) -> Any:
        """Return W as a sparse matrix, or None if that would be too large."""

    def omitted(self, columns: Array) -> Array:
        """Return a root of the curvature that surprising answers take from columns."""

    def copy(self) -> "Sites": ...
