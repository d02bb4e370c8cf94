"""Lists that are sorted into piles. Each is a partial order of its looks.

A pile's looks are in no order among themselves, so all that its neighbours see of it is
its lowest look and its highest. The chance that it lies within a span of ranks is a
product over its looks, and the second differences of that give the chances of those two
ends. A forward and a backward pass then sum over the ends of all piles.
"""

from functools import lru_cache

import numpy as np

from ...._data.lists import Chains
from ...._typing import Array
from ..cells import Cells, dot
from .cuts import STEPS, Cuts
from .model import AnswerModel
from .network import Links, Reply

#: Each span's lowest and highest step.
_LOW, _HIGH = np.triu_indices(STEPS)
#: Takes the first differences of a column.
_RISES = np.eye(STEPS) - np.eye(STEPS, k=-1)
#: A look may be anywhere with this chance, so that no list is impossible.
_ANYWHERE = 1e-6
#: A tilt that is small, and far above rounding.
_TILT = 1e-5
#: Averaging can make a list's correlations indefinite. No direction has less variance.
_LEAST_VARIANCE = 0.05


@lru_cache(maxsize=4)
def _in_spans(cells: Cells, edges: tuple[float, ...]) -> Array:
    """Return the share of each cell, in rows, that lies in each span."""
    low, high = cells.overlaps(np.take(edges, _LOW), np.take(edges, _HIGH + 1))
    return ((high - low) / cells.mass).T


def _scaled(weights: Array) -> Array:
    return weights / np.abs(weights).max(axis=1, keepdims=True)


class PileFactor:
    nested = False

    def __init__(self, chains: Chains, cuts: Cuts) -> None:
        self.rows, self._chains, self._cuts = chains.rows, chains, cuts
        self._starts, self._pile = np.flatnonzero(chains.starts_pile), chains.pile
        self._depth = chains.pile_depth[self._starts]
        self._by_depth = [
            np.flatnonzero(self._depth == depth)
            for depth in range(self._depth.max() + 1)
        ]

    def _passes(self, cavities: Array, cells: Cells) -> tuple[Array, Array]:
        """Return the messages, and the slopes of the log chance in the cuts' kernel."""
        in_spans, kernel = _in_spans(cells, (*self._cuts.edges,)), self._cuts.kernel
        looks = (cavities + _ANYWHERE * cells.mass) @ in_spans
        spans = np.multiply.reduceat(looks, self._starts)
        piles = np.zeros((len(spans), STEPS, STEPS))
        piles[:, _LOW, _HIGH] = spans

        # What each pile hears about its two ends, and what it then says of the other.
        over, under = (np.tile(ends, (len(piles), 1)) for ends in kernel[-2:])
        bottom, top = np.empty((2, len(piles), STEPS))
        for depth, own in enumerate(self._by_depth):
            if depth:
                over[own] = _scaled(bottom[own - 1] @ kernel[:-2])
            below = np.einsum("pab,pb->pa", piles[own], over[own] @ _RISES)
            bottom[own] = below @ _RISES
        for depth, own in reversed(list(enumerate(self._by_depth))):
            above = np.einsum("pab,pa->pb", piles[own], under[own] @ _RISES.T)
            top[own] = above @ _RISES.T
            if depth:
                under[own - 1] = _scaled(top[own] @ kernel[:-2].T)

        totals, first = dot(bottom, under)[:, None], self._depth == 0
        spans *= (under @ _RISES.T / totals)[:, _LOW] * (over @ _RISES)[:, _HIGH]
        messages = np.maximum((spans[self._pile] / looks) @ in_spans.T, 0)
        last = np.roll(first, -1)
        meeting = dot(bottom[~last] @ kernel[:-2], top[~first])[:, None]
        slopes = [
            (bottom[~last] / meeting).T @ top[~first],
            np.sum(top[first] / totals[first], axis=0),
            np.sum(bottom[last] / totals[last], axis=0),
        ]
        return messages / dot(messages, cavities)[:, None], np.vstack(slopes)

    def update(self, cavities: Array, model: AnswerModel, step: float) -> Reply:
        messages, slopes = self._passes(cavities, model.cells)
        self._cuts.learn(slopes, len(self._by_depth[0]))
        return Reply(messages, np.zeros((len(cavities), len(model.free))))

    def _with_piles(self, cavities: Array, cells: Cells, values: Array) -> Array:
        """Return each look's total covariances with the other looks of each pile.

        They are derivatives, found by tilting one pile of every list at a time.
        """
        depth, values = self._depth[self._pile], values.astype(float)
        posterior = cavities * self._passes(cavities, cells)[0]
        values = values - np.einsum("ik,aik->ai", posterior, values)[..., None]
        totals = np.empty((len(values), *values.shape[:2], len(self._by_depth)))
        for b, d in np.ndindex(len(values), len(self._by_depth)):
            tilted = cavities * (1 + _TILT * (depth == d)[:, None] * values[b])
            heard = cavities * self._passes(tilted, cells)[0]
            totals[:, b, :, d] = np.einsum("ik,aik->ai", heard, values) / _TILT
        return totals

    def links(self, cavities: Array, model: AnswerModel, values: Array) -> Links:
        """Give two looks the average covariance of each with the other's pile.

        Those of their scores are then reduced to what passes directly between the two.
        """
        chains, depth = self._chains, self._depth[self._pile]
        look = np.full((chains.owner[-1] + 1, chains.depth.max() + 1), -1)
        look[chains.owner, chains.depth] = np.arange(len(depth))
        at = np.nonzero((look[:, :, None] >= 0) & (look[:, :, None] < look[:, None]))
        first, second = look[at[0], at[1]], look[at[0], at[2]]
        sizes = np.bincount(self._pile)[self._pile[[first, second]]]
        sizes -= depth[first] == depth[second]
        totals = self._with_piles(cavities, model.cells, values) / 2
        products = totals[:, :, first, depth[second]] / sizes[1]
        products += totals[:, :, second, depth[first]].swapaxes(0, 1) / sizes[0]

        correlations = np.tile(np.eye(look.shape[1]), (len(look), 1, 1))
        correlations[at] = products[0, 0]
        variances, axes = np.linalg.eigh(correlations, "U")
        variances = np.maximum(variances, _LEAST_VARIANCE)[:, None]
        precision = (axes / variances) @ axes.swapaxes(1, 2)
        # A lone pair with the correlation r has the precision -r / (1 - r^2).
        products[0, 0] = np.tan(np.arctan(-2 * precision[at]) / 2)
        return Links(first, second, products)
