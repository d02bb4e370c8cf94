"""Minimise the weighted check loss, by the Frisch-Newton interior point method.

See Portnoy and Koenker (1997). With residuals r = y - X b, the dual programme is

    maximise sum(w y a)   subject to   X'(w a) = (1 - tau) X'w,   0 <= a <= 1.

Write r = over - under, both positive. At the solution a * under = (1 - a) * over = 0.
Those products are driven to zero together, by Mehrotra's predictor and corrector.
"""

from typing import NamedTuple

import numpy as np

from .._checks.progress import tick
from .._typing import Array

#: It takes 10 to 30 steps, and more only when rounding stops its progress.
_MOST_STEPS = 100
#: A step goes this part of the way to the boundary.
_TO_BOUNDARY = 0.9995
#: As a fraction of the first loss: a gap that leaves ten digits right, and one that is
#: good enough if rounding stops the progress.
_EXACT, _ROUGH = 1e-12, 1e-7
#: Both parts of a residual start this far from zero, in mean absolute residuals.
_START = 0.3


class _Step(NamedTuple):
    coef: Array
    a: Array
    over: Array
    under: Array


def _length(*moves: tuple[Array, Array]) -> float:
    """Return how far some positive values can follow their changes."""
    return _TO_BOUNDARY / max(*(-np.min(d / v) for v, d in moves), _TO_BOUNDARY)


class _Path:
    def __init__(self, x: Array, y: Array, w: Array, tau: float, start: Array) -> None:
        residual = y - x @ start
        self._x, self._w, self.coef = x, w / (w.sum() * len(y)), start
        self.scale = self._mean(np.abs(residual))
        self._a, self._rest = np.full(y.shape, 1 - tau), np.full(y.shape, tau)
        self._over = np.maximum(residual, 0) + _START * self.scale
        self._under = self._over - residual

    def _mean(self, values: Array) -> float:
        return float(np.sum(values @ self._w))

    @property
    def gap(self) -> float:
        return self._mean(self._a * self._under + self._rest * self._over)

    def _lengths(self, step: _Step) -> tuple[float, float]:
        return (
            _length((self._a, step.a), (self._rest, -step.a)),
            _length((self._over, step.over), (self._under, step.under)),
        )

    def advance(self) -> None:
        x, a, rest, over, under = self._x, self._a, self._rest, self._over, self._under
        of_over, of_under = over / rest, under / a
        give = 1 / (of_over + of_under)
        gram = (x.T * (give.sum(axis=0) * self._w)) @ x

        def towards(new_over: Array, new_under: Array) -> _Step:
            """Solve for a step, given what each part should be were a to stay."""
            pull = over - under - new_over + new_under
            right = ((give * pull).sum(axis=0) * self._w) @ x
            coef = np.linalg.lstsq(gram, right, rcond=1e-15)[0]
            move = give * (pull - x @ coef)
            return _Step(
                coef,
                move,
                new_over - over + of_over * move,
                new_under - under - of_under * move,
            )

        step = towards(np.zeros(1), np.zeros(1))
        (dual, primal), gap = self._lengths(step), self.gap
        reached = self._mean(
            (a + dual * step.a) * (under + primal * step.under)
            + (rest - dual * step.a) * (over + primal * step.over)
        )
        aim = (reached / gap) ** 3 * gap / 2
        step = towards(
            (aim + step.a * step.over) / rest, (aim - step.a * step.under) / a
        )
        dual, primal = self._lengths(step)
        self._a, self._rest = a + dual * step.a, rest - dual * step.a
        self._over, self._under = over + primal * step.over, under + primal * step.under
        self.coef = self.coef + primal * step.coef


def minimise(
    x: Array, y: Array, w: Array, tau: float, start: Array
) -> tuple[Array, bool]:
    """`y` has one or more sets of responses for the rows of `x`, a set in each row."""
    path = _Path(x, y, w, tau, start)
    for _ in range(_MOST_STEPS):
        if path.gap <= _EXACT * path.scale:
            break
        path.advance()
        tick()
    return path.coef, bool(path.gap <= _ROUGH * path.scale)
