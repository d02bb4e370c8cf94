"""Carry the sites on what raters saw, p = z + s u, back to the rows' z.

Let the sites on the looks' p have precision matrix L. Integrating u out leaves sites on
z with the precision matrix (I + s^2 L)^-1 L, and with the gradient f: that of the sites
on p, taken at z and multiplied by the same inverse. The mean of p is z + s^2 f. A look
that gets the precision t from its list passes t / (1 + t s^2) on to its row.
"""

import copy
from typing import Any

import numpy as np
from scipy import sparse

from ...._numerics.matrices import summing_matrix
from ...._typing import Array
from ..answers.model import AnswerModel
from .chain_sites import ChainSites
from .effect_messages import EffectMessages
from .pair_sites import PairSites
from .sites import LEAST_PRECISION, Link, Rows, Update

#: The matrix of a longer list would cost more than solving along the list does.
_LONGEST_DENSE = 16


class ListSites:
    def __init__(
        self,
        on_p: ChainSites | PairSites,
        rows: Array,
        owner: Array,
        n_rows: int,
        effects: EffectMessages | None = None,
    ) -> None:
        """Take each look's row, among the `n_rows` of the engine, and its list."""
        self._starts = np.searchsorted(owner, owner)
        self._on_p, self._rows, size = on_p, rows, len(rows)
        self._to_rows, self._effects = summing_matrix(rows, n_rows), effects
        #: The precision that each look gets from its list, and that it passes on.
        self._received, self._sent = np.zeros(size), np.zeros(size)
        self._factor(0.0)

    def _factor(self, noise_variance: float) -> None:
        self._noise_variance = noise_variance
        self._solve = self._on_p.solver(noise_variance)

    def copy(self) -> "ListSites":
        other = copy.copy(self)
        other._on_p = self._on_p.copy()
        other._effects = self._effects and self._effects.copy()
        return other

    def _seen(
        self, answers: AnswerModel, rows: Rows, effects: Array | None
    ) -> tuple[Rows, Array, Array, Array]:
        """Return the beliefs about p, the pulls f, and cavity variances of z and p."""
        z, precision, index, prior = (part[self._rows] for part in rows)
        f = self._solve(self._on_p.gradient(z))
        of_row = 1 / np.maximum(precision - self._sent, LEAST_PRECISION * prior)
        cavity = of_row + answers.noise_variance
        if self._effects is not None and effects is not None:
            cavity += self._effects.cavity(effects, slice(None))
        mean = z + self._noise_variance * f
        return Rows(mean, 1 / cavity + self._received, index, prior), f, of_row, cavity

    def links(
        self, answers: AnswerModel, rows: Rows, effects: Array | None
    ) -> list[Link]:
        """A row is correlated with a gap only through its look."""
        seen, _, of_row, cavity = self._seen(answers, rows, effects)
        explained = (of_row / cavity) ** 2 / seen.precision
        through = np.sqrt(explained / (explained + of_row * (1 - of_row / cavity)))
        return [
            link._replace(
                rows=self._rows[link.rows],
                correlation=link.correlation * through[link.rows],
            )
            for link in self._on_p.links(answers, seen)
        ]

    def update(
        self, answers: AnswerModel, rows: Rows, step_size: float, effects: Array | None
    ) -> Update:
        seen, f, of_row, cavity = self._seen(answers, rows, effects)
        z, noise = rows.mean[self._rows], answers.noise_variance
        inner = self._on_p.update(answers, seen, step_size)

        self._received = np.maximum(inner.precision, -LEAST_PRECISION / cavity)
        self._sent = self._received / (1 + self._received * (cavity - of_row))
        if self._effects is not None:
            self._effects.send(self._received, of_row + noise, slice(None), 1)
        self._factor(noise)
        gradient, t = self._solve(self._on_p.gradient(z)), self._sent
        # A change d in the gradient moves the row by v d / (1 + t v), for its cavity
        # variance v. The pull that is left has changed by d / (1 + t v).
        f += (gradient - f) / (1 + t * of_row)
        looks = self._to_rows @ np.column_stack([f, f * f, t, t * t])
        return Update(
            inner.sums,
            self._to_rows @ gradient,
            self._to_rows @ self._sent,
            float(rows.prior_mean @ self.times(rows.prior_mean)),
            0.0,  # Lists that can slip are dense, so their caps hardly ever bind.
            looks.T,
            self._to_rows @ np.broadcast_to(inner.rate_scores, len(z)),
            self._effects.totals() if self._effects else 0.0,
        )

    def rescale(self, scale: float) -> None:
        self._on_p.rescale(scale)
        if self._effects is not None:
            self._effects.rescale(scale)
        self._received, self._sent = self._received * scale**2, self._sent * scale**2
        self._noise_variance /= scale**2  # So s^2 L, and its factors, stay as they are.

    def times(self, values: Array) -> Array:
        return self._to_rows @ self._solve(self._on_p.times(values[self._rows]))

    def diagonal(self) -> Array:
        own = self._on_p.diagonal()
        return self._to_rows @ (own / (1 + own * self._noise_variance))

    def matrix(self) -> Any:
        """It is dense within a list, so one product finds a column of every list's."""
        looks = np.arange(len(self._rows))
        depth = looks - self._starts
        if depth.max() >= _LONGEST_DENSE:
            return None
        probes = 1.0 * (depth[:, None] == np.arange(depth.max() + 1))
        entries = self._solve(self._on_p.times(probes))
        look, partner = np.nonzero(entries)
        at = self._rows[look], self._rows[self._starts[look] + partner]
        size = self._to_rows.shape[0]
        return sparse.csr_matrix((entries[look, partner], at), (size, size))

    def omitted(self, columns: Array) -> Array:
        return self._on_p.omitted(self._solve(columns[self._rows]))
