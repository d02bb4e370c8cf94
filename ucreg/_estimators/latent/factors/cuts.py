"""Where raters cut a list into piles.

A rater who cuts *by count*, as into thirds, tells nothing by where she cuts. One who
cuts *by value*, as at fixed amounts, cuts at each edge between two steps of the looks'
ranks with a chance of its own. Those chances are estimated by the EM algorithm, which
takes one step in each sweep.
"""

import threading

import numpy as np

from ...._data.lists import Chains
from ...._typing import Array

#: The ranks are cut into so many steps, which are equally wide beside the standard
#: deviation of an order statistic there.
STEPS = 40
#: Any cut is this likely to be made, and to be missed.
_LEAST_CHANCE = 1e-4
#: EM starts with at least this part of the cuts spread evenly.
_SPREAD = 0.1
_ONE_AT_A_TIME = threading.Lock()


class Cuts:
    """Cuts by count."""

    edges = np.sin(np.linspace(0, np.pi / 2, STEPS + 1)) ** 2

    @property
    def kernel(self) -> Array:
        """The weights of two piles that meet, and then of a list's top and bottom.

        The first are by the upper pile's lowest step and the lower pile's highest.
        """
        order = np.tri(STEPS) - np.eye(STEPS) / 2
        return np.vstack([order, np.ones((2, STEPS))])

    def learn(self, slopes: Array, n_lists: int) -> None:
        """Take note of the slopes in the kernel of some lists' log chances."""


class CutsByValue(Cuts):
    def __init__(self, chains: Chains, weights: Array) -> None:
        """EM would be slow to gather the chances at the edges that raters share.

        So it starts there, at the piles' shares in the lists that have the commonest
        number of them, as far as lists do have that number.
        """
        self._n_lists, self._n_heard = chains.owner[-1] + 1, 0
        self._slopes: list[Array] = []
        n_piles = chains.n_piles
        usual = n_piles == np.bincount(n_piles).argmax()
        shares = np.bincount(chains.pile_depth[usual], weights[chains.rows[usual]])
        shared = 1 - np.cumsum(shares)[:-1] / shares.sum()
        nearest = np.abs(shared[:, None] - self.edges[1:-1]).argmin(axis=1)
        part, widths = (1 - _SPREAD) * usual.mean() ** 2, np.gradient(self.edges)[1:-1]
        self._chances = -np.expm1((part - 1) * widths * n_piles.mean())
        self._chances[nearest] = np.maximum(self._chances[nearest], part)
        self.edges = self.edges.copy()
        self.edges[nearest + 1] = shared

    @property
    def _uncut(self) -> Array:
        """The chance of no cut below each step."""
        return np.r_[1, np.cumprod(1 - self._chances)]

    @property
    def kernel(self) -> Array:
        """A list has no cut in its whole range, except for at least one in each gap."""
        uncut, around = self._uncut, np.r_[1, self._chances, 1]
        gaps = np.tril(uncut / uncut[:, None] - 1)
        # Where the edges on both sides are cut, so is the step itself.
        gaps += np.diag(around[1:] * around[:-1] / 2)
        return np.vstack([gaps, uncut, 1 / uncut])

    def learn(self, slopes: Array, n_lists: int) -> None:
        with _ONE_AT_A_TIME:
            self._slopes.append(slopes)
            self._n_heard += n_lists
            if self._n_heard < self._n_lists:
                return
        # Threads report in any order, which must not show in the sum.
        uncut, (*gaps, top, bottom) = self._uncut, np.sort(self._slopes, 0).sum(axis=0)
        # An edge inside a gap is cut with its own chance, over that of any cut there.
        ratios = np.tril(np.array(gaps) * uncut / uncut[:, None], -1)
        inside = np.cumsum(ratios.sum(axis=0) - ratios.sum(axis=1))[:-1]
        reached = np.cumsum(bottom / uncut - top * uncut)[:-1]
        # One list's worth holds an edge that no list reaches across.
        chances = self._chances * (inside + 1) / (reached + 1)
        self._chances = chances.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
        self._slopes, self._n_heard = [], 0
