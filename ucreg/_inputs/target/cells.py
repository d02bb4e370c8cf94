"""A distribution as consecutive cells, and the models for its unseen tails."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize

from ..._typing import Array

#: A guessed Pareto exponent is never below 1/0.8, so that the mean stays finite.
_HEAVIEST_GUESS = 0.8


class Cells(NamedTuple):
    """Intervals in order, each with its mass and mean. A point has no width."""

    low: Array
    high: Array
    mass: Array
    mean: Array

    @classmethod
    def points(cls, values: Array, mass: Array) -> "Cells":
        return cls(values, values, mass, values)

    @classmethod
    def join(cls, parts: Sequence["Cells"]) -> "Cells":
        cells = cls(*map(np.concatenate, zip(*parts, strict=True)))
        order = np.argsort(cells.mean, kind="stable")
        return cells.select(order[cells.mass[order] > 0])

    def select(self, which: Array) -> "Cells":
        return Cells(*(part[which] for part in self))

    @property
    def total(self) -> float:
        """These cells' part of the distribution's mean."""
        return float(self.mass @ self.mean)

    @property
    def sd(self) -> float:
        return float(np.sqrt(np.cov(self.mean, aweights=self.mass, ddof=0)))

    def knots(self) -> tuple[Array, Array]:
        """Give the corners of the piecewise linear CDF: values and probabilities."""
        ends = np.cumsum(self.mass)
        low = np.where(np.isfinite(self.low), self.low, self.mean)
        high = np.where(np.isfinite(self.high), self.high, self.mean)
        starts = np.r_[0, ends[:-1]]
        return np.c_[low, high].ravel(), np.c_[starts, ends].ravel()


@dataclass(frozen=True)
class Tail:
    """The mass beyond an edge, exponential in the value or in its logarithm."""

    edge: float
    mass: float
    #: 1 for the top tail, -1 for the bottom one.
    side: int
    logarithmic: bool
    #: The mean distance from the edge.
    excess: float
    #: The greatest distance from the edge.
    reach: float = np.inf
    #: How uncertain the excess is, as a part of the uncertainty of a guess.
    doubt: float = 1.0

    @classmethod
    def guess(cls, body: Cells, edge: float, mass: float, side: int) -> "Tail":
        """Extend the way that the body thins out towards the edge.

        Against t = -log(share beyond), a Pareto tail's logarithm is a straight line,
        but most data bend below it. So the slope is measured on two stretches, and
        its decline is carried on to the middle of the tail.
        """
        values, inside = body.knots()
        if side < 0:
            values, inside = values[::-1], inside[-1] - inside[::-1]
        values, inside = np.r_[values, edge], np.r_[inside, inside[-1]]
        start, end = -np.log(min(mass + inside[-1], 1)), -np.log(mass)
        depth = np.linspace(max(start, 0.3 * end), end, 3)
        points = np.interp(inside[-1] + mass - np.exp(-depth), inside, values)
        points[-1] = edge
        logarithmic = bool(points.min() > 0)
        inner, outer = side * np.diff(np.log(points) if logarithmic else points)
        inner, outer = np.array([inner, outer]) / (depth[1] - depth[0])
        middles = (depth[1:] + depth[:-1]) / 2
        if min(inner, outer) > 0:
            decline = np.log(inner / outer) / np.log(middles[1] / middles[0])
            slope = outer * (middles[1] / (end + 1)) ** np.clip(decline, 0, 1)
        else:
            slope = (inner + outer) / 2
        if slope <= 0:  # The body ends in a point mass, which shows no slope.
            return cls(edge, mass, side, edge > 0, float(np.ptp(values)) / 100)
        if logarithmic:
            slope = min(slope, _HEAVIEST_GUESS)
            slope *= edge / (1 - side * slope)
        return cls(edge, mass, side, logarithmic, float(slope))

    @property
    def mean(self) -> float:
        return self.edge + self.side * self.excess

    @property
    def name(self) -> str:
        where = f"{'above' if self.side > 0 else 'below'} {self.edge:,.6g}"
        if not self.logarithmic:
            return f"exponential {where} (scale {self.excess:.3g})"
        family = "Pareto" if self.side > 0 else "power law"
        return f"{family} {where} (exponent {self.mean / self.excess:.3g})"

    def cells(self) -> Cells:
        depth = np.r_[np.linspace(0, 4, 200, endpoint=False), np.linspace(4, 14, 100)]
        beyond = np.r_[np.exp(-depth), 0]
        if self.logarithmic:
            bounds = self.edge * np.exp(self.side * depth * self.excess / self.mean)
            mean_beyond = bounds * self.mean / self.edge
        else:
            bounds = self.edge + self.side * depth * self.excess
            mean_beyond = bounds + self.side * self.excess
        share = -np.diff(beyond)
        mean = -np.diff(np.r_[beyond[:-1] * mean_beyond, 0]) / share
        bounds = np.r_[bounds, self.side * np.inf]
        if np.isfinite(self.reach):
            bounds, mean = self._within_reach(bounds, mean, share)
        low, high = np.sort([bounds[:-1], bounds[1:]], axis=0)
        return Cells.join([Cells(low, high, self.mass * share, mean)])

    def _within_reach(self, bounds: Array, mean: Array, share: Array) -> list[Array]:
        """Cut the tail off at its reach, and stretch the rest to keep its mean."""

        def cut(values: Array, stretch: float) -> Array:
            return np.minimum(np.abs(values - self.edge) * np.exp(stretch), self.reach)

        stretch = optimize.brentq(lambda s: share @ cut(mean, s) - self.excess, -1, 30)
        return [self.edge + self.side * cut(part, stretch) for part in (bounds, mean)]
