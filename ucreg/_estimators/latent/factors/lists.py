"""Ranked lists. Each is a chain of looks, solved by a forward and a backward pass.

A run of m looks in one cell is in the listed order with the chance 1 / m!. So the state
of a look is its cell together with its place in such a run, and arrays are by that
place, by list and by cell.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ...._data.lists import Chains
from ...._typing import Array
from ..cells import dot
from .model import AnswerModel
from .network import Links, Reply

#: No link is impossible. But one that failed would cut its list in two, and two short
#: orders are likelier than one long one by a huge factor.
_LEAST_CHANCE = 1e-80
#: Runs are counted up to two looks, and one more for every so many in the longest list.
_LOOKS_PER_PLACE = 5


def _scaled(states: Array) -> Array:
    return states / np.einsum("rik->i", states)[:, None]


class ChainFactor:
    nested = False

    def __init__(self, chains: Chains, strict: bool) -> None:
        """Lists that are `strict` put equals in order too."""
        self.rows, self._strict = chains.rows, strict
        # With the longest lists first, those that reach any depth are a leading slice.
        order = np.lexsort((-chains.lengths, chains.depth))
        self._by_depth = np.split(order, np.cumsum(np.bincount(chains.depth))[:-1])
        self._tied = [chains.tied[looks - 1] for looks in self._by_depth[1:]]
        places = np.arange(2 + len(self._by_depth) // _LOOKS_PER_PLACE)
        self._next_place = np.minimum(places + 1, places[-1])
        self._run = (2 / (places + 2))[:, None, None]

    def _kernels(self, model: AnswerModel) -> Array:
        """Return the kernels of an order and of a tie."""
        return np.array([model.link_kernel(tie, self._strict) for tie in (False, True)])

    def _cross(self, states: Array, kernels: Array, depth: int, down: bool) -> Array:
        """Carry chances over the link below a depth, or likelihoods up over it."""
        tied, (order, tie) = self._tied[depth], kernels
        stay = self._run * np.outer(~tied, np.diag(order))
        order = order - np.diag(np.diag(order))
        if not down:
            moved = states[0] @ order.T
            moved[tied] = states[0, tied] @ tie.T
            return moved + stay * states[self._next_place]
        total, stayed = states.sum(axis=0), stay * states
        moved = total @ order
        moved[tied] = total[tied] @ tie
        stayed[-2] += stayed[-1]
        return np.concatenate([moved[None], stayed[:-1]])

    def _passes(
        self, cavities: Array, kernels: Array
    ) -> Iterator[tuple[int, Array, Array, Array | None]]:
        """Yield, from the bottom up, each depth and what its looks hear.

        That is the message from above, the one from below, and the posterior of the
        looks below without their link to these.
        """
        chances = [cavities[looks].astype(float) for looks in self._by_depth]
        above = [np.zeros((len(self._run), *chances[0].shape))]
        above[0][0] = 1
        for depth, tied in enumerate(self._tied):
            states = _scaled((above[depth] * chances[depth])[:, : len(tied)])
            above.append(self._cross(states, kernels, depth, down=True))
        lower = None
        for depth in reversed(range(len(chances))):
            below = np.ones(above[depth].shape)
            if lower is not None:
                crossed = self._cross(lower, kernels, depth, down=False)
                below[:, : crossed.shape[1]] = crossed
            yield depth, above[depth], below, lower
            lower = _scaled(below * chances[depth])

    def _link_total(
        self, kernels: Array, depth: int, upper: Array, lower: Array
    ) -> Array:
        crossed = self._cross(lower, kernels, depth, down=False)
        return np.einsum("rik,rik->i", upper[:, : lower.shape[1]], crossed)

    def update(self, cavities: Array, model: AnswerModel, step: float) -> Reply:
        kernels, slopes = model.shared((ChainFactor, self._strict), self._kernels)
        kernels = kernels + _LEAST_CHANCE
        messages = np.empty(cavities.shape)
        scores = np.zeros((len(cavities), len(model.free)))
        for depth, above, below, lower in self._passes(cavities, kernels):
            looks = self._by_depth[depth]
            messages[looks] = np.einsum("rik,rik->ik", above, below)
            if lower is None or not slopes:
                continue
            upper = above * cavities[looks]
            total = partial(self._link_total, depth=depth, upper=upper, lower=lower)
            for k, slope in slopes.items():
                scores[self._by_depth[depth + 1], k] = total(slope) / total(kernels)
        messages /= dot(messages, cavities)[:, None]
        return Reply(messages, scores)

    def links(self, cavities: Array, model: AnswerModel, values: Array) -> Links:
        kernels = self._kernels(model) + _LEAST_CHANCE
        products = np.zeros((len(values), *values.shape[:2]))
        for depth, above, _, lower in self._passes(cavities, kernels):
            if lower is not None:
                looks, following = self._by_depth[depth : depth + 2]
                upper = above * cavities[looks]
                total = partial(self._link_total, kernels, depth)
                both = [
                    [
                        total(upper * own, lower * other)
                        for other in values[:, following]
                    ]
                    for own in values[:, looks]
                ]
                products[..., following] = both / total(upper, lower)
        second = np.concatenate(self._by_depth[1:])
        return Links(second - 1, second, products[..., second])
