"""Loopy belief propagation (Pearl, 1988) between rows and the factors of their answers.

A row's likelihood is the product of the messages to it. A factor takes each of its
rows' *cavity*, which is the row's posterior without that factor's own message. It sends
back the chance of its answer for each cell of the row, with the other rows summed out.
"""

from collections.abc import Callable
from functools import cached_property
from itertools import groupby
from typing import NamedTuple, Protocol

import numpy as np

from ...._checks.progress import tick
from ...._numerics.chunks import CHUNK, Result, chunks, each, fill, for_chunks, stacked
from ...._numerics.matrices import summing_matrix
from ...._typing import Array
from ..cells import exponentials, normalised
from .model import AnswerModel

#: A message is within this factor of one, so that it can be divided out again.
_MESSAGE_RANGE = 1e6
#: A lower log likelihood is nil, and would leave the range of single precision.
_NIL = -35
#: A factor of more looks than this takes all the threads for its own chunks.
_LARGE_FACTOR = 4 * CHUNK


class Reply(NamedTuple):
    #: By look and cell, scaled so that each has a mean of one under its cavity.
    messages: Array
    #: Each look's part of the scores for the model's free parameters.
    scores: Array


class Links(NamedTuple):
    """Pairs of looks that an answer joins, and their posterior mean products."""

    first: Array
    second: Array
    #: By function of the first look, function of the second, and pair.
    products: Array


class Factor(Protocol):
    #: The row of each look.
    rows: Array
    #: Whether it keeps messages of its own, and damps them itself.
    nested: bool

    def update(self, cavities: Array, model: AnswerModel, step: float) -> Reply: ...

    def links(self, cavities: Array, model: AnswerModel, values: Array) -> Links:
        """Return mean products of `values`, which are by function, look and cell.

        Those may be overwritten.
        """


class Network:
    """Several factors on some rows. It is itself a factor, with one look at each."""

    nested = True

    def __init__(
        self, factors: list[Factor], n_rows: int, anchors: Array, own: Array | None
    ) -> None:
        """Further rows are `anchors`, with known chances in the messages' precision.

        The log likelihood of any `own` answers never changes, so it needs no messages.
        """
        self.rows, self._factors, self._anchors = np.arange(n_rows), factors, anchors
        looks = np.concatenate([self.rows[:0], *(factor.rows for factor in factors)])
        to_rows = summing_matrix(looks, n_rows + len(anchors))[:n_rows]
        to_rows = to_rows.astype(anchors.dtype)
        self._to_rows = {rows.start: to_rows[rows] for rows in chunks(n_rows)}
        self._at_anchors, self._own = np.flatnonzero(looks >= n_rows), own
        self._starts = np.cumsum([0, *(len(factor.rows) for factor in factors)])
        #: The logarithms of the messages, by look and cell.
        self._logs: Array = np.zeros((len(looks), anchors.shape[1]), anchors.dtype)

    def _likelihood_of(self, rows: slice) -> Array:
        logs = self._to_rows[rows.start] @ self._logs
        return exponentials(logs if self._own is None else logs + self._own[rows], _NIL)

    @cached_property
    def likelihood(self) -> Array:
        return stacked(self._likelihood_of, len(self.rows))

    def rest(self) -> None:
        """Free the memory of the likelihood, which the messages can give again."""
        vars(self).pop("likelihood", None)

    def _each_factor(
        self, priors: Array, work: Callable[[Factor, Array, Array], Result]
    ) -> list[Result]:
        """Call a function of each factor, its cavities and a view of its logarithms."""
        likelihood, n_rows, results = self.likelihood, len(self.rows), []

        def of_factor(number: int) -> Result:
            factor = self._factors[number]
            logs = self._logs[self._starts[number] : self._starts[number + 1]]
            cavities = np.empty(logs.shape, priors.dtype)

            def find(part: slice) -> None:
                rows, own = factor.rows[part], cavities[part]
                priors.take(rows, axis=0, mode="clip", out=own)
                own *= likelihood.take(rows, axis=0, mode="clip")
                if len(self._anchors):  # No answer moves them.
                    at = rows >= n_rows
                    own[at], logs[part][at] = self._anchors[rows[at] - n_rows], 0
                normalised(np.divide(own, np.exp(logs[part]), out=own))

            for_chunks(find, len(logs))
            return work(factor, cavities, logs)

        are_large = np.diff(self._starts) > _LARGE_FACTOR
        for is_large, run in groupby(range(len(are_large)), are_large.__getitem__):
            size = 0 if is_large else len(self._logs) // 2
            for result in each(of_factor, list(run), size):
                results.append(result)
                tick()
        return results

    def update(self, cavities: Array, model: AnswerModel, step: float) -> Reply:
        """Move all messages at once, by the fraction `step` of their updates."""
        if not self._factors:
            return Reply(self.likelihood, np.zeros((len(self.rows), len(model.free))))

        def move(factor: Factor, own_cavities: Array, logs: Array) -> Array:
            new, scores = factor.update(own_cavities, model, step)
            new = np.clip(new, 1 / _MESSAGE_RANGE, _MESSAGE_RANGE, out=new)
            if not factor.nested:
                new *= step
                new += (1 - step) * np.exp(logs)
            np.log(new, out=logs, dtype=logs.dtype)
            return scores

        of_looks = np.vstack(self._each_factor(cavities, move))
        fill(self.likelihood, self._likelihood_of)
        scores = stacked(
            lambda rows: self._to_rows[rows.start] @ of_looks, len(self.rows)
        )
        scores += of_looks[self._at_anchors].sum(axis=0) / len(self.rows)
        return Reply(self.likelihood, scores)

    def links(self, cavities: Array, model: AnswerModel, values: Array) -> Links:
        return self.links_of(cavities, model, lambda rows: values[:, rows])

    def links_of(
        self, cavities: Array, model: AnswerModel, values: Callable[[Array], Array]
    ) -> Links:
        """Do the same for values that are worked out for some rows at a time."""

        def between_rows(factor: Factor, own_cavities: Array, _: Array) -> Links:
            rows, size = factor.rows, len(self.rows)
            own = values(np.minimum(rows, size - 1))
            own[:, rows >= size] = 0
            first, second, products = factor.links(own_cavities, model, own)
            real = np.maximum(rows[first], rows[second]) < size
            return Links(rows[first[real]], rows[second[real]], products[..., real])

        parts = [Links(self.rows[:0], self.rows[:0], np.zeros((2, 2, 0), np.float32))]
        if self._factors:
            parts += self._each_factor(cavities, between_rows)
        return Links(
            *(np.concatenate(own, axis=-1) for own in zip(*parts, strict=True))
        )
