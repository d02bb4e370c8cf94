"""What both engines offer."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from ...._typing import Array
from ..answers import AnswerModel
from ..evidence import Evidence
from ..index import Index
from ..levels import LevelPrior


class Moments(NamedTuple):
    """The mean and variance of each row's z."""

    mean: Array
    variance: Array


class NormalBeliefs(NamedTuple):
    moments: Moments
    #: Gives how the means follow the index's coefficients. It costs a linear solve.
    response: Callable[[], Array]


class LevelBeliefs(NamedTuple):
    moments: Moments
    #: By level and row.
    chance: Array
    prior: LevelPrior


class Information(NamedTuple):
    """The information on some columns' coefficients in the index."""

    joint: Array
    #: What it would be if each row's evidence were independent of the others'.
    by_row: Array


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
        """Give an engine that can be swept further without changing this one.

        It keeps the messages, and may take another `index`.
        """

    def progress(self) -> Progress: ...

    def moments(self) -> Moments: ...

    def beliefs(self) -> NormalBeliefs | LevelBeliefs: ...

    def scores(self, columns: Array) -> Array:
        """Give each row's score for the coefficients of columns in the index."""

    def information(self, columns: Array) -> Information: ...

    def win_chances(self, answers: AnswerModel, first: Array, second: Array) -> Array:
        """Give the chance, by the index alone, that each first row looks the higher."""
