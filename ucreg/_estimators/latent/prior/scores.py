"""The complete-data scores for the prior's coefficients.

A row's *statistics* are each column times its function, and then the indicators of the
cells. Its scores are the first of those, less what the intercepts take back to keep the
cells' masses. They are summed over measures that add up to zero in each row, as a
posterior less its prior does.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from ...._numerics.blocks import Rows, Table, total
from ...._numerics.products import cross, product
from ...._typing import Array
from ..cells import Integral, centred, dot
from ..sample import Sample
from .raking import products_of, solve_on_cells
from .tilt import LOCATION, Prior


@dataclass(frozen=True)
class Statistics:
    prior: Prior

    @cached_property
    def _stretches(self) -> list[Array | None]:
        """Until the places are fixed, a wider index widens them too.

        So a column of the location then adds this multiple of the index as well.
        """
        prior = self.prior
        if prior.fixed:
            return [None] * len(prior.terms)
        weighted = prior.weights / prior.variance * prior.index

        def stretch(columns: Array) -> Array:
            def of_block(rows: slice) -> Array:
                return dot(columns[rows].T, weighted[rows])

            return total(of_block, len(columns)).astype(columns.dtype)

        return [
            stretch(t.columns) if t.function == LOCATION else None for t in prior.terms
        ]

    def parts(self, rows: Rows) -> list[tuple[Array, list[Array]]]:
        """Return each function, with the columns that multiply it, in rows."""
        prior, parts = self.prior, []
        shared = {id(term.columns): term.columns for term in prior.terms}
        shared = {key: columns.T[:, rows] for key, columns in shared.items()}
        for term, stretch in zip(prior.terms, self._stretches, strict=True):
            own = shared[id(term.columns)]
            if stretch is not None:
                own = own + np.outer(stretch, prior.index[rows].astype(own.dtype))
            parts.append((term.function, own))
        return [
            (prior.function(name, rows), [own for _, own in alike])
            for name, alike in groupby(parts, lambda part: part[0])
        ]

    def integral(self, rows: Rows, measures: list[Array]) -> list[Array]:
        size, (n_rows, n_cells) = len(self.prior.coef), measures[0].shape
        tables = np.empty((len(measures), size + n_cells, n_rows), measures[0].dtype)
        tables[:, size:], start = [measure.T for measure in measures], 0
        for function, parts in self.parts(rows):
            sums = np.array([dot(measure, function) for measure in measures])[:, None]
            for own in parts:
                np.multiply(own, sums, out=tables[:, start : start + len(own)])
                start += len(own)
        return list(tables.swapaxes(1, 2))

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
            for function, parts in self.parts(rows):
                sums = dot(net, function)
                totals += [dot(own, sums) for own in parts]
            return np.concatenate(totals)

        return total(by_column, n_rows)

    def information(self, posterior: Array) -> Array:
        """Return the rows' prior less their posterior covariances of the statistics."""
        size = len(self.prior.coef)

        def upper_half(rows: slice) -> Array:
            before, after = self.prior.chances[rows], posterior[rows]
            parts = [(values, np.vstack(own)) for values, own in self.parts(rows)]
            half, start = np.zeros((size + before.shape[1],) * 2), 0
            for k, (function, columns) in enumerate(parts):
                measure = centred(before, function) - centred(after, function)
                own = [
                    cross(columns.T, (others * dot(measure, values)).T)
                    for values, others in parts[k:]
                ]
                own.append(cross(columns.T, measure))
                half[start : start + len(columns), start:] = np.hstack(own)
                start += len(columns)
            of_cells = cross(after, after) - cross(before, before)
            half[size:, size:] = of_cells - np.diag(of_cells.sum(axis=1))
            return half

        half = total(upper_half, len(posterior))
        return np.triu(half) + np.triu(half, 1).T

    def scores(self, sample: Sample) -> "Scores":
        """Measure on some rows what the intercepts take back."""
        prior = self.prior

        def covariances(rows: Rows, counts: Array) -> Array:
            chances, totals = prior.chances[rows], []
            weights = (prior.weights[rows] * counts).astype(chances.dtype)
            for function, parts in self.parts(rows):
                measure = centred(chances, function)
                totals += [cross((own * weights).T, measure) for own in parts]
            return np.vstack([*totals, products_of(chances, weights)])

        totals, products = np.split(sample.total(covariances), [len(prior.coef)])
        return Scores(self, solve_on_cells(products, totals.T))


@dataclass(frozen=True)
class Scores:
    statistics: Statistics
    #: How far each intercept falls as a coefficient rises, to keep the masses.
    on_cells: Array

    def lifted(self, vectors: Array) -> Array:
        """Turn multiples of the scores, in columns, into those of the statistics."""
        return np.vstack([vectors, -self.on_cells @ vectors])

    def of_statistics(self, totals: Array) -> Array:
        """Turn totals of the statistics, in rows, into those of the scores."""
        size = self.on_cells.shape[1]
        return totals[:size] - self.on_cells.T @ totals[size:]

    def times(self, vectors: Array) -> Integral:
        """Return the integral of the scores' products with some vectors, in columns."""
        lifted = self.lifted(vectors)
        sizes = np.abs(lifted).max(axis=0, initial=1e-300)  # They may be in any unit.

        def integral(rows: Rows, measures: list[Array]) -> list[Array]:
            tables = self.statistics.integral(rows, measures)
            return [product(table, lifted / sizes) * sizes for table in tables]

        return integral

    def at(self, rows: Rows, measure: Array) -> Array:
        """Sum the scores of some rows over a measure."""
        own = self.statistics.integral(rows, [measure])[0][:, : self.on_cells.shape[1]]
        own -= product(measure, self.on_cells, np.empty_like(own))
        return own

    def products(self, posterior: Table, sample: Sample, others: Array) -> Array:
        """Return the outer product of the rows' scores, and then of some `others`."""
        chances = self.statistics.prior.chances

        def of_rows(rows: Rows, counts: Array) -> Array:
            scale = np.sqrt(counts).astype(chances.dtype)[:, None]
            own = self.at(rows, (posterior[rows] - chances[rows]) * scale)
            own = np.vstack([own.T, (others[rows] * scale).T], dtype=own.dtype).T
            return cross(own, own)

        return sample.total(of_rows)
