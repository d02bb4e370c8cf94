"""What both engines offer."""

from typing import Any, NamedTuple, Protocol

from ...._numerics.matrices import clipped
from ...._typing import Array
from ..answers.evidence import Evidence
from ..answers.model import AnswerModel
from ..prior.index import Index
from ..prior.levels import LevelPrior, Levels

#: The covariance between rows is a noisy estimate. In any direction it may leave no
#: less, and no more, than these multiples of the rows' own information.
_LEAST_INFORMATION, _MOST_INFORMATION = 0.1, 1.5


def total_information(by_row: Array, between: Array) -> Array:
    """Take the posterior covariance between rows from their scores' outer product."""
    return clipped(by_row - between, by_row, _LEAST_INFORMATION, _MOST_INFORMATION)


class Moments(NamedTuple):
    """The mean and variance of each row's z."""

    mean: Array
    variance: Array


class LevelBeliefs(NamedTuple):
    #: By level and row.
    chance: Array
    prior: LevelPrior
    levels: Levels


class Progress(NamedTuple):
    """What the stopping rule watches, on a scale where z has variance near one."""

    #: Of the rows that are in some answer.
    means: Array
    #: Their sums along the index's columns.
    sums: Array


class Engine(Protocol):
    name: str
    index: Index

    @property
    def latent_variance(self) -> float:
        """The variance of z, in the unit in which this engine takes the noise."""

    def sweep(self, answers: AnswerModel, step_size: float) -> Evidence:
        """Move every message by the part `step_size` of its update, then the index."""

    def copy(self, index: Index | None = None) -> "Engine":
        """Return an engine that can be swept further without changing this one.

        It keeps the messages, and may take another `index`.
        """

    def progress(self) -> Progress: ...

    def moments(self) -> Moments: ...

    def level_beliefs(self) -> LevelBeliefs | None:
        """Return the chances of a tied target's levels, unless beliefs are normal."""

    def shifted(self, change: Array) -> "Engine":
        """Return an engine whose beliefs have followed a change in the parameters."""

    def scores(self, columns: Array) -> Array:
        """Return each row's score for the coefficients of columns in the index."""

    def information(self, columns: Array) -> Array:
        """Return the answers' information on those coefficients."""

    def parameter_scores(self) -> Any:
        """Return each row's score for the prior's parameters: g, or the shape's."""

    def parameter_information(self) -> Array: ...

    def win_chances(self, answers: AnswerModel, first: Array, second: Array) -> Array:
        """Return the chance, by the index alone, that each first row looks higher."""
