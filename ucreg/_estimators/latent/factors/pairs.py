"""Answers about single pairs. Each is a matrix over the cells of its two rows."""

from dataclasses import dataclass

import numpy as np

from ...._data.pairs import Pairs
from ...._numerics.chunks import chunks
from ...._numerics.products import product
from ...._typing import Array
from ..cells import dot
from .model import AnswerModel
from .network import Factor, Links, Reply


@dataclass
class PairFactor:
    """Answers that share one kernel."""

    #: The higher row of each answer, and then the lower row of each.
    rows: Array
    tie: bool
    outvoted: float
    strict: bool
    #: 1 if the higher was shown first, -1 if the lower was, and 0 if that is unknown.
    lead: int
    #: Whether the rows are looks, which have already been seen with noise.
    seen: bool
    nested = False

    def _kernel(self, model: AnswerModel) -> Array:
        kernel = model.pair_kernel(self.tie, self.outvoted, self.strict, self.lead)
        return kernel if self.seen else model.perception @ kernel @ model.perception.T

    def _kernels(self, model: AnswerModel) -> tuple[Array, dict[int, Array]]:
        kind = self.tie, self.outvoted, self.strict, self.lead, self.seen
        return model.shared(kind, self._kernel)

    def update(self, cavities: Array, model: AnswerModel, step: float) -> Reply:
        higher, lower = np.split(cavities, 2)
        kernel, slopes = self._kernels(model)
        messages = np.empty((2, *higher.shape), cavities.dtype)
        product(lower, kernel.T, out=messages[0])
        product(higher, kernel, out=messages[1])
        chance = dot(higher, messages[0])
        messages *= 1 / chance[:, None]
        scores = np.zeros((2, len(higher), len(model.free)))
        for k, slope in slopes.items():
            scores[..., k] = dot(product(higher, slope), lower) / chance / 2
        return Reply(messages.reshape(cavities.shape), np.vstack(list(scores)))

    def links(self, cavities: Array, model: AnswerModel, values: Array) -> Links:
        kernel, (higher, lower) = self._kernels(model)[0], np.split(cavities, 2)
        above, below = np.split(cavities * values, 2, axis=1)
        products = np.einsum("aik,bik->abi", [product(a, kernel) for a in above], below)
        first, second = np.arange(len(self.rows)).reshape(2, -1)
        return Links(first, second, products / dot(product(higher, kernel), lower))


def pair_factors(
    pairs: Pairs, outvoted: Array, strict: bool, seen: bool
) -> list[Factor]:
    """Reduce each pair to its majority, and sort the pairs by their kernels."""
    tie = pairs.tie_shares > 0.5
    ends = np.array([pairs.first, pairs.second])
    ends = np.where(pairs.net >= 0, ends, ends[::-1])
    lead = np.sign(pairs.lead) * np.where(pairs.net >= 0, 1, -1)
    kinds = np.where(tie, -1, outvoted.round(3)) + 2 * lead
    factors: list[Factor] = []
    for kind in np.unique(kinds):
        alike = np.flatnonzero(kinds == kind)
        how = tie[alike[0]], outvoted[alike].mean(), strict, int(lead[alike[0]]), seen
        factors += [
            PairFactor(ends[:, alike[chunk]].ravel(), *how)
            for chunk in chunks(len(alike))
        ]
    return factors
