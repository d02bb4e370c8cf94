"""The complete-data scores for the prior's coefficients.

A row's *statistics* are each column times its function, and then the indicators of the
cells. Its scores are the first of those, less what the intercepts take back to keep the
cells' masses. They are summed over measures that add up to zero in each row, as a
posterior less its prior does.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby

import numpy as np
from scipy import sparse

from ...._numerics.chunks import Rows, Table, total
from ...._numerics.matrices import gram
from ...._numerics.products import cross, product, scaled, side_by_side
from ...._typing import Array
from ..cells import Integral, centred, dot
from ..sample import Sample
from .raking import solve_on_cells
from .tilt import Prior, Term

#: The rows' statistics: the sparse ones, if there are any, and then the others.
Tables = list[Array]


@dataclass(frozen=True)
class Statistics:
    """Further columns follow the terms' own, and each coefficient adds some of them.

    A sparse term has a constant one, which centres it. And until the places are fixed,
    a wider index widens them too, so that the index is one.
    """

    prior: Prior

    @cached_property
    def _further(self) -> list[tuple[Term, Array]]:
        """Each of those columns, with its multiple for each coefficient."""
        prior, further = self.prior, []
        for term, span in zip(prior.terms, prior.spans, strict=True):
            if term.is_sparse:
                ones = np.ones((len(prior.weights), 1), term.columns.dtype)
                multiples = np.zeros(len(prior.coef))
                multiples[span] = -term.centre
                further.append((term._replace(columns=ones), multiples))
        if prior.fixed or not prior.terms:
            return further
        weighted = prior.weights / prior.variance * prior.index

        def stretches(rows: slice) -> Array:
            own = [dot(term.columns[rows].T, weighted[rows]) for term in prior.terms]
            return np.concatenate(own)

        index = prior.terms[-1]._replace(columns=prior.index[:, None])
        stretch = total(stretches, len(weighted))
        return [*further, (index.stored(prior.chances.dtype), stretch)]

    @cached_property
    def _terms(self) -> list[Term]:
        return [*self.prior.terms, *(term for term, _ in self._further)]

    @cached_property
    def _folding(self) -> Array:
        shape = len(self._further), len(self.prior.coef)
        return np.reshape([multiples for _, multiples in self._further], shape)

    @property
    def size(self) -> int:
        return len(self.prior.coef) + len(self._further) + len(self.prior.cells)

    @property
    def n_sparse(self) -> int:
        return sum(len(term.centre) for term in self.prior.terms if term.is_sparse)

    def _folded(self, totals: Array) -> Array:
        """Turn the totals of the columns, in rows, into those of the coefficients."""
        own, further = np.split(totals, [len(self.prior.coef)])
        return own + self._folding.T @ further

    def _parts(self, rows: Rows) -> list[tuple[Array, list[Array]]]:
        shared = {id(term.columns): term.columns for term in self._terms}
        shared = {key: columns.T[:, rows].T for key, columns in shared.items()}
        alike = groupby(self._terms, lambda term: (term.function, term.is_sparse))
        return [
            (self.prior.function(name, rows), [shared[id(t.columns)] for t in terms])
            for (name, _), terms in alike
        ]

    def parts(self, rows: Rows) -> list[tuple[Array, Array]]:
        """Return each function, with the columns that multiply it."""
        return [(values, side_by_side(own)) for values, own in self._parts(rows)]

    def _table(self, parts: list[tuple[Array, list[Array]]], measure: Array) -> Tables:
        shape = len(measure), self.size - self.n_sparse
        table, start, of_levels = np.empty(shape, measure.dtype, "F"), 0, []
        for function, alike in parts:
            sums = dot(measure, function)
            for own in alike:
                if sparse.issparse(own):
                    of_levels.append(scaled(own, sums))
                    continue
                space = table[:, start : (start := start + own.shape[1])]
                np.multiply(own, sums[:, None], out=space)
        table[:, start:] = measure
        return [side_by_side(of_levels), table] if of_levels else [table]

    def tables(self, rows: Rows, measures: list[Array]) -> list[Tables]:
        """Sum them over each measure."""
        return list(map(partial(self._table, self._parts(rows)), measures))

    def against(self, rows: Rows, measures: list[Array], others: list[Array]) -> Array:
        """Cross their sums over each measure with another table, and add those up."""
        pairs = zip(self.tables(rows, measures), others, strict=True)
        totals = [np.vstack([cross(t, other) for t in own]) for own, other in pairs]
        return np.sum(totals, axis=0)

    def score(self, measure: Table) -> Array:
        """Return the exact total of the scores, with no table of the rows' own."""
        prior, n_rows = self.prior, len(self.prior.weights)

        def by_cell(rows: slice) -> Array:
            return np.einsum("ik->k", measure[rows])

        raking = solve_on_cells(prior.raked.products, total(by_cell, n_rows))

        def by_column(rows: slice) -> Array:
            net = centred(prior.chances[rows], raking)
            net *= -prior.weights[rows, None].astype(net.dtype)
            net += measure[rows]
            totals = [np.zeros(0)]
            for function, alike in self._parts(rows):
                sums = dot(net, function)
                totals += [dot(own.T, sums) for own in alike]
            return np.concatenate(totals)

        return self._folded(total(by_column, n_rows))

    def information(self, posterior: Array) -> Array:
        """Return the rows' prior less their posterior covariances of the statistics."""

        def upper_half(rows: slice) -> Array:
            before, after = self.prior.chances[rows], posterior[rows]
            parts = self.parts(rows)
            half, start = np.zeros((self.size, self.size)), 0
            for k, (function, columns) in enumerate(parts):
                measure = centred(before, function) - centred(after, function)
                own = [
                    cross(columns, scaled(others, dot(measure, values)))
                    for values, others in parts[k:]
                ]
                own.append(cross(columns, measure))
                half[start : start + columns.shape[1], start:] = np.hstack(own)
                start += columns.shape[1]
            of_cells = cross(after, after) - cross(before, before)
            half[start:, start:] = of_cells - np.diag(of_cells.sum(axis=1))
            return half

        half = total(upper_half, len(posterior))
        return np.triu(half) + np.triu(half, 1).T

    def scores(self, sample: Sample) -> "Scores":
        """Measure on some rows what the intercepts take back."""
        prior = self.prior

        def covariances(rows: Rows, counts: Array) -> Array:
            chances, weights = prior.chances[rows], prior.weights[rows] * counts
            totals = [
                cross(scaled(own, weights), centred(chances, function))
                for function, own in self.parts(rows)
            ]
            return np.vstack([*totals, gram(chances, weights)])

        totals, products = np.split(sample.total(covariances), [-len(prior.cells)])
        on_cells = solve_on_cells(products, self._folded(totals).T)
        return Scores(self, np.vstack([self._folding, -on_cells]))


@dataclass(frozen=True)
class Scores:
    statistics: Statistics
    #: The multiples of all further statistics, in rows, that each score has.
    further: Array

    @property
    def on_cells(self) -> Array:
        """How far each intercept falls as a coefficient rises, to keep the masses."""
        return -self.further[-len(self.statistics.prior.cells) :]

    def lifted(self, vectors: Array) -> Array:
        """Turn multiples of the scores, in columns, into those of the statistics."""
        return np.vstack([vectors, self.further @ vectors])

    def of_statistics(self, totals: Array) -> Array:
        """Turn totals of the statistics, in rows, into those of the scores.

        Any rows after those are kept.
        """
        own, further, rest = np.split(totals, np.cumsum(self.further.shape[::-1]))
        return np.vstack([own + self.further.T @ further, rest])

    def times(self, vectors: Array) -> Integral:
        """Return the integral of the scores' products with some vectors, in columns."""
        lifted = self.lifted(vectors)
        sizes = np.abs(lifted).max(axis=0, initial=1e-300)  # They may be in any unit.
        parts = np.split(lifted / sizes, [self.statistics.n_sparse])
        parts = [part for part in parts if len(part)]

        def integral(rows: Rows, measures: list[Array]) -> list[Array]:
            products = (
                list(map(product, own, parts))
                for own in self.statistics.tables(rows, measures)
            )
            return [sum(own[1:], own[0]) * sizes for own in products]

        return integral

    def at(self, rows: Rows, measure: Array) -> Array:
        """Sum the scores of some rows over a measure."""
        return self.times(np.eye(self.further.shape[1]))(rows, [measure])[0]

    def products(self, posterior: Table, sample: Sample, others: Array) -> Array:
        """Return the outer product of the rows' scores, and then of some `others`."""
        chances = self.statistics.prior.chances

        def of_rows(rows: Rows, counts: Array) -> Array:
            measure = scaled(posterior[rows] - chances[rows], np.sqrt(counts))
            (own,) = self.statistics.tables(rows, [measure])
            own.append(scaled(others[rows], np.sqrt(counts)).astype(measure.dtype))
            return np.block([[cross(a, b) for b in own] for a in own])

        return self.of_statistics(self.of_statistics(sample.total(of_rows)).T)
