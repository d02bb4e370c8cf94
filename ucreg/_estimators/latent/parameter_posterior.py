"""The posterior of the answer model's parameters.

The fit is repeated with each estimated parameter moved a little. The changes in the
scores give the curvature of the profile likelihood, which is taken as quadratic.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import special

from ..._typing import Array
from .answers.evidence import BETWEEN, DETAIL, MARGIN, RATE, Evidence
from .answers.model import Parameters
from .search import DETAIL_PRIOR, LARGEST, NOISE_PRIOR, PRIOR_WRONG, ample_noise

#: Intervals give the rate a flatter prior than the estimate has, Beta(1/2, 2), to cover
#: rates that few pairs cannot rule out.
_FLAT_RIGHT = 2.0
#: A parameter is moved by this many standard errors, within these limits: near enough
#: to be quadratic, and far enough that the stopping rule's slack is small.
_PROBE = 1.5
_NEAREST, _FARTHEST = (
    Parameters(0.002, 0.002, 0.05, 0.005, 0.002),
    Parameters(0.06, 0.2, 0.4, 0.15, 0.2),
)
#: The posterior is tabulated out to this many standard errors, in this many cells along
#: each axis, by the number of axes.
_REACH, _CELLS = 8, {1: 400, 2: 120, 3: 40, 4: 20}
#: The tables reach a cell beyond the search's own limits.
_TOP = Parameters(LARGEST.rate + 0.01, 1.0, 1.0, 1.0, LARGEST.margin)
#: Curvatures from differences are noisy. Any more correlation than this could be false.
_MOST_CORRELATION = 0.95
#: Less curvature than this is none, on scales that run from 0 to 1.
_FLAT = 1e-6

Point = tuple[Parameters, Evidence]


def probe(now: Parameters, evidence: Evidence, k: int) -> Parameters:
    """Move parameter k to where a refit measures the likelihood's curvature."""
    se = (evidence.information[k, k] + PRIOR_WRONG) ** -0.5
    se *= now.rate * (1 - now.rate) if k == RATE else 1
    step, values = float(np.clip(_PROBE * se, _NEAREST[k], _FARTHEST[k])), list(now)
    if k == DETAIL:
        values[k] += step if now.detail < 0.5 else -step
    else:
        values[k] += min(step, ((0.5 if k == RATE else _TOP[k]) - now[k]) / 2)
    return Parameters(*values)


def _slope(parameters: Parameters, evidence: Evidence) -> Array:
    """Return the score, on the rate's own scale and not that of its log odds."""
    return evidence.score / [parameters.rate * (1 - parameters.rate), 1, 1, 1, 1]


def _prior(k: int, edges: Array, now: Parameters) -> Array:
    """Return the prior's mass in some cells. Those of errors peak at zero."""
    if k == RATE:
        return np.diff(special.betainc(PRIOR_WRONG, _FLAT_RIGHT, edges))
    if k in (BETWEEN, MARGIN):
        return np.diff(edges)
    if k == DETAIL:
        fall = np.exp(-DETAIL_PRIOR * (1 - ample_noise(now)) * edges[1:])
        return np.diff(special.betainc(0.5, 0.5, edges)) * fall
    return np.diff(special.gammainc(0.5, NOISE_PRIOR * edges))


@dataclass(frozen=True)
class ParameterPosterior:
    """The posterior of the estimated parameters, on a grid."""

    #: Which parameters they are, and the cells' middles along each one's axis.
    free: list[int]
    axes: list[Array]
    chances: Array

    @classmethod
    def of(cls, fit: Point, nearby: dict[int, Point]) -> "ParameterPosterior":
        free, centre = list(nearby), np.array(fit[0])[list(nearby)]
        slope = _slope(*fit)[free]
        changes = np.array(
            [
                (slope - _slope(*p)[free]) / (p[0][k] - fit[0][k])
                for k, p in nearby.items()
            ]
        )
        root = np.sqrt(np.maximum(np.diag(changes), 0))
        correlation = (changes + changes.T) / 2 / (np.outer(root, root) + _FLAT)
        np.fill_diagonal(correlation, 1)
        sizes, axes = np.linalg.eigh(np.clip(correlation, -1, 1))
        correlation = (axes * np.maximum(sizes, 1 - _MOST_CORRELATION)) @ axes.T
        curvature = correlation * np.outer(root, root)

        reach = _REACH * np.sqrt(np.diag(np.linalg.inv(curvature + np.eye(len(free)))))
        edges = [
            np.linspace(max(at - far, 0), min(at + far, _TOP[k]), _CELLS[len(free)] + 1)
            for k, at, far in zip(free, centre, reach, strict=True)
        ]
        middles = [(e[1:] + e[:-1]) / 2 for e in edges]
        offsets = np.stack(np.meshgrid(*middles, indexing="ij"), axis=-1) - centre
        logs = offsets @ slope - np.sum(offsets @ curvature * offsets, axis=-1) / 2
        priors = (_prior(k, e, fit[0]) for k, e in zip(free, edges, strict=True))
        prior = reduce(np.multiply.outer, priors)
        chances = np.exp(logs - logs.max()) * prior
        return cls(free, middles, chances / chances.sum())

    def quantiles(self, k: int, levels: Array) -> Array:
        axis = self.free.index(k)
        chances = np.moveaxis(self.chances, axis, 0).reshape(len(self.axes[axis]), -1)
        margin = chances.sum(axis=1)
        return np.interp(levels, np.cumsum(margin) - margin / 2, self.axes[axis])

    def points(self, count: int) -> Array:
        """Return evenly spread draws, with a column for each estimated parameter."""
        levels, chances = (np.arange(count) + 0.5) / count, self.chances.ravel()
        grids = np.meshgrid(*self.axes, indexing="ij")
        if len(grids) == 1:
            return self.quantiles(self.free[0], levels)[:, None]
        cells = np.searchsorted(np.cumsum(chances)[:-1], levels)
        return np.column_stack([grid.ravel()[cells] for grid in grids])

    def draw(self, now: Parameters, rng: np.random.Generator) -> Parameters:
        """Draw the estimated parameters, and keep the others as they are `now`."""
        flat = rng.choice(self.chances.size, p=self.chances.ravel())
        cells, values = np.unravel_index(flat, self.chances.shape), np.array(now)
        values[self.free] = [a[cell] for a, cell in zip(self.axes, cells, strict=True)]
        return Parameters(*np.minimum(values, LARGEST).tolist())
