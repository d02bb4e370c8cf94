"""Set the sweeps' step size, and say when they have converged."""

from collections import deque

import numpy as np

from ...._typing import Array
from .base import Progress

#: The part of its update that a message takes. Whole steps in parallel overshoot.
_LONGEST_STEP, _SHORTEST_STEP = 0.8, 0.1
#: An answer that may or may not be wrong can flip to and fro. After the first sweeps,
#: a growing change cuts the step sharply, and a shrinking one restores it slowly.
_FREE_SWEEPS, _CUT, _RESTORE = 8, 0.7, 1.03
#: A fit has converged when an undamped sweep would move these by less, in rough
#: standard errors: an average row's value, the coefficients, and the answer model.
_ROWS_SETTLED, _INDEX_SETTLED, _ANSWERS_SETTLED = 2e-3, 0.015, 0.05
#: A shape can drift slowly along transformations of z that change no rank. Its own
#: uncertainty adds to those standard errors too, so it gets this many times the limits.
_SHAPE_SLACK = 5
#: Its changes also swell as its prior's variances grow. Up to this factor is no swing.
_SHAPE_GROWTH = 1.25
#: Beyond so many rows, a standard error is so small that the last digits take most of
#: the sweeps. The coefficients' limit then grows with the rows, up to this factor.
_MANY_ROWS, _MOST_SLACK = 20_000, 10
#: A few rows can circle between two readings for ever, to no effect on the fit. It
#: also counts as converged if it stays this near one point for this many sweeps.
_CIRCLE_SWEEPS, _CIRCLE_INDEX, _CIRCLE_ANSWERS = 30, 0.03, 0.3


class Monitor:
    def __init__(self, start: Progress, shaped: bool) -> None:
        self._growth = _SHAPE_GROWTH if shaped else 1
        self._slack = _SHAPE_SLACK if shaped else 1
        self._size = np.clip(len(start.means) / _MANY_ROWS, 1, _MOST_SLACK)
        self.step_size, self._last = _LONGEST_STEP, start
        # A shape's sweeps alternate between two kinds, whose changes differ in size.
        self._changes = deque([np.inf], maxlen=2 if shaped else 1)
        self._recent: deque[Array] = deque(maxlen=_CIRCLE_SWEEPS)
        self._n_sweeps = 0

    def settled(self, now: Progress, distance: float) -> bool:
        root_n, last, recent = np.sqrt(len(now.means)), self._last, self._recent
        rows = float(np.abs(now.means - last.means).mean()) / self.step_size
        index = np.linalg.norm(now.sums - last.sums) / root_n / self.step_size
        recent.append(now.sums / root_n)
        self._n_sweeps += 1
        distance /= self._slack
        if self._n_sweeps > _FREE_SWEEPS * np.sqrt(self._size):
            factor = _CUT if rows > max(self._changes) * self._growth else _RESTORE
            self.step_size = min(
                max(factor * self.step_size, _SHORTEST_STEP), _LONGEST_STEP
            )
        self._last = now
        self._changes.append(rows)
        if len(recent) == _CIRCLE_SWEEPS:
            radius = np.linalg.norm(recent - recent[-1], axis=1).max()
            if radius < _CIRCLE_INDEX:
                return distance < _CIRCLE_ANSWERS
        still = rows < _ROWS_SETTLED * self._slack
        still &= index < _INDEX_SETTLED * max(self._slack, self._size)
        return bool(still and distance < _ANSWERS_SETTLED)
