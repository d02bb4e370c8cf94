"""Belief propagation's messages for lists.

Each look has a seen state, which depends on its row's state through `Perception`. A
ranked list is a chain of these, on which one forward and one backward pass are exact,
in O(length). A list that forms no order passes `pair_messages` among its looks.
"""

import copy
from collections.abc import Iterator

import numpy as np

from ...._data.lists import Chains
from ...._numerics.matrices import summing_matrix
from ...._typing import Array
from ..answers.evidence import RATE, Sums, margin_sums
from ..answers.model import Tally
from .messages import Cavity, Context, dot, normalised
from .pair_messages import PairMessages

#: No message rules a state out altogether, so that it can be divided out again.
_LEAST_MESSAGE = 1e-12


class ChainPasses:
    def __init__(self, chains: Chains) -> None:
        self._chains, depth = chains, chains.depth
        order = np.argsort(depth, kind="stable")
        #: The looks at each position but the first, across all lists.
        self._by_depth = np.split(order, np.cumsum(np.bincount(depth))[:-1])[1:]

    def copy(self) -> "ChainPasses":
        return self

    def to_looks(
        self, context: Context, seen: Array, index: Array
    ) -> tuple[Array, Sums, Array]:
        """From the looks' chances without their lists, give the lists' messages."""
        under, equal = context.perception.of_looks
        links = context.answers.link_likelihood(self._chains, len(seen))

        def across(order: Array, link: Array, chance: Array) -> Array:
            chance = normalised(chance)
            message = links.above[link] * (order @ chance) + links.below[link]
            return message + links.equal[link] * (equal @ chance)

        from_above, from_below = np.ones((2, *seen.shape))
        for lower in self._by_depth:
            above = seen[:, lower - 1] * from_above[:, lower - 1]
            from_above[:, lower] = across(under.T, lower - 1, above)
        for lower in reversed(self._by_depth):
            below = seen[:, lower] * from_below[:, lower]
            from_below[:, lower - 1] = across(under, lower - 1, below)
        sums = Sums()
        if (wider := context.perception.of_margin) is not None:
            at = np.flatnonzero(self._chains.linked)
            upper, below = (seen * from_above)[:, at], (seen * from_below)[:, at + 1]
            upper, below = normalised(upper), normalised(below)
            rise = links.above[at] * (wider.under @ below)
            rise += links.equal[at] * (wider.equal @ below)
            sums = margin_sums(dot(upper, rise) / dot(upper, from_below[:, at]))
        return from_above * from_below, sums, np.zeros(seen.shape[1])


class GraphPasses:
    def __init__(self, tally: Tally, n_states: int, n_looks: int) -> None:
        self._messages = PairMessages(tally, n_states, n_looks)

    def copy(self) -> "GraphPasses":
        other = copy.copy(self)
        other._messages = self._messages.copy()
        return other

    def _product(self) -> Array:
        logs = self._messages.row_totals()
        return np.exp(logs - logs.max(axis=0)) + _LEAST_MESSAGE

    def to_looks(
        self, context: Context, seen: Array, index: Array
    ) -> tuple[Array, Sums, Array]:
        sums, scores = self._messages.update(context, seen * self._product(), index)
        return self._product(), sums, scores[RATE]


class ListMessages:
    def __init__(
        self,
        passes: ChainPasses | GraphPasses,
        rows: Array,
        owner: Array,
        shape: tuple[int, int],
    ) -> None:
        """`rows` and `owner` have each look's row and list; `shape` is the beliefs'."""
        self._passes, self._rows, self._owner = passes, rows, owner
        self._to_rows = summing_matrix(rows, shape[1])
        self._logs = np.zeros((shape[0], len(rows)))

    def copy(self) -> "ListMessages":
        other = copy.copy(self)
        other._passes = self._passes.copy()
        return other

    def _cavities(self, belief: Array) -> Array:
        return normalised(belief.take(self._rows, axis=1) * np.exp(-self._logs))

    def cavities(self, belief: Array) -> Iterator[tuple[Cavity, Array]]:
        yield Cavity(self._rows, self._cavities(belief)), self._owner

    def update(
        self, context: Context, belief: Array, index: Array
    ) -> tuple[Sums, Array]:
        perception, cavity = context.perception, self._cavities(belief)
        seen = perception.chances.T @ cavity + _LEAST_MESSAGE
        to_looks, sums, rate = self._passes.to_looks(context, seen, index[self._rows])
        to_looks /= dot(seen, to_looks)
        message = perception.chances @ to_looks
        message += _LEAST_MESSAGE * message.max(axis=0)
        self._logs = self._logs + context.step_size * (np.log(message) - self._logs)
        scores = [rate, *(dot(cavity, slope @ to_looks) for slope in perception.slopes)]
        return sums, (self._to_rows @ np.column_stack(scores)).T

    def row_totals(self) -> Array:
        return np.ascontiguousarray((self._to_rows @ self._logs.T).T)
