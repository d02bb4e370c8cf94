"""What every estimand offers."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from .._data.problem import Problem
from .._numerics.gram import Gram
from .._typing import Array
from .families import Loss

#: From shares and totals, a replicate in each row, to the changes in the coefficients.
#: A replicate with no solution gets NaN.
Refit = Callable[[Array, Array], Array]


class Linearised(NamedTuple):
    scores: Array
    #: The slope of each row's score in its total.
    gain: Array
    hessian: Array

    @classmethod
    def of(
        cls, loss: Loss, problem: Problem, coef: Array, totals: Array
    ) -> "Linearised":
        q, zero = problem.basis.q, 0 * totals
        linear = problem.linear(coef)
        _, slope, bend = loss(linear, problem.shares, totals)
        return cls(-slope, loss(linear, zero, zero - 1)[1], Gram(q)(bend[None])[0])


class Doubt(NamedTuple):
    """What not knowing the rows' targets does to the estimating equation."""

    #: The posterior variance of each row's score.
    variance: Array
    hessian: Array

    @classmethod
    def of_means(cls, estimand: "OfMeans", points: Array, shares: Array) -> "Doubt":
        """Work it out for an equation that is linear in the target."""
        totals = shares * points.mean(axis=0)
        linear = estimand.linearise(estimand.fit(totals)[0], totals)
        return cls((linear.gain * shares) ** 2 * points.var(axis=0), linear.hessian)


class Estimand(Protocol):
    """A regression on the whitened design, of a stand-in for the unseen target.

    The stand-in comes as *totals*: each row's share of the rows times its response.
    """

    @property
    def n_points(self) -> int:
        """How many values must stand for each row; 0 if their mean is enough."""

    def fit(self, totals: Array, shares: Array | None = None) -> tuple[Array, bool]:
        """Give the coefficients, and whether the risk has a minimum."""

    def doubt(self, points: Array) -> Doubt:
        """`points` are equally likely targets, with a set of them in each row."""

    def refitter(self, coef: Array) -> Refit:
        """Prepare to refit batches of replicates, starting from `coef`."""

    def separated(self, coef: Array) -> bool:
        """Tell whether the linked fit that `coef` stands for would be infinite."""


class OfMeans(Estimand, Protocol):
    """An estimand whose estimating equation is linear in the target."""

    def linearise(self, coef: Array, totals: Array) -> Linearised:
        """Differentiate the estimating equation, which is ``scores @ q = 0``."""
