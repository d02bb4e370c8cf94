"""The complete-data scores for the prior's coefficients.

A row's *statistics* are each column times its function, and then the indicators of the
cells. Its scores are the first of those, less what the intercepts take back to keep the
cells' masses. They are summed over measures that add up to zero in each row, as a
posterior less its prior does.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from ...._numerics.blocks import Rows, Table, cross, product, total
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
        return [
            dot(columns.T, weighted) if function == LOCATION else None
            for function, columns, *_ in prior.terms
        ]

    def parts(self, rows: Rows) -> Iterator[tuple[Array, list[Array]]]:
        """Yield each function, with the columns that multiply it, in rows."""
        prior = self.prior
        terms = zip(prior.terms, self._stretches, strict=True)
        for name, alike in groupby(terms, lambda term: term[0].function):
            parts = []
            for term, stretch in alike:
                own = term.columns[rows].T
                if stretch is not None:
                    own = own + np.outer(stretch, prior.index[rows].astype(own.dtype))
                parts.append(own)
            yield prior.function(name, rows), parts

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
            return np.ones(len(own := measure[rows]), own.dtype) @ own

        raking = solve_on_cells(prior.raked.products, total(by_cell, n_rows))

        def by_column(rows: slice) -> Array:
            net = centred(prior.chances[rows], raking)
            net *= -prior.weights[rows, None].astype(net.dtype)
            net += measure[rows]
            totals = [np.zeros(0)]
            for function, parts in self.parts(rows):
                sums = dot(net, function)
                totals += [own @ sums for own in parts]
            return np.concatenate(totals)

        return total(by_column, n_rows)


@dataclass(frozen=True)
class Scores:
    """Whatever is of second order in them is measured on a sample of the rows."""

    statistics: Statistics
    sample: Sample

    @cached_property
    def on_cells(self) -> Array:
        """How far each intercept falls as a coefficient rises, to keep the masses."""
        prior, (rows, counts) = self.statistics.prior, self.sample
        chances, weights = prior.chances[rows], prior.weights[rows] * counts
        covariances = [np.zeros((0, chances.shape[1]))]
        for function, parts in self.statistics.parts(rows):
            weighted = np.vstack(parts) * weights.astype(chances.dtype)
            covariances.append(cross(weighted.T, centred(chances, function)))
        return solve_on_cells(products_of(chances, weights), np.vstack(covariances).T)

    def of_statistics(self, totals: Array) -> Array:
        """Turn totals of the statistics, in rows, into those of the scores."""
        size = self.on_cells.shape[1]
        return totals[:size] - self.on_cells.T @ totals[size:]

    def times(self, vectors: Array) -> Integral:
        """Return the integral of the scores' products with some vectors, in columns."""
        lifted = np.vstack([vectors, -self.on_cells @ vectors])
        sizes = np.abs(lifted).max(axis=0, initial=1e-300)  # They may be in any unit.

        def integral(rows: Rows, measures: list[Array]) -> list[Array]:
            tables = self.statistics.integral(rows, measures)
            return [product(table, lifted / sizes) * sizes for table in tables]

        return integral

    def at(self, rows: Rows, measure: Array) -> Array:
        """Sum the scores of some rows over a measure."""
        (table,), size = (
            self.statistics.integral(rows, [measure]),
            self.on_cells.shape[1],
        )
        return table[:, :size] - (self.on_cells.T.astype(table.dtype) @ measure.T).T

    def sampled_measure(self, posterior: Array) -> Array:
        """Return its posteriors less priors, scaled so that products stand for all."""
        rows, counts = self.sample
        measure = posterior[rows] - self.statistics.prior.chances[rows]
        return measure * np.sqrt(counts).astype(measure.dtype)[:, None]

    def sampled(self, posterior: Array) -> Array:
        return self.at(self.sample.rows, self.sampled_measure(posterior))

    def information(self, posterior: Array) -> Array:
        """Return the rows' prior less their posterior variances of the scores."""
        rows, counts = self.sample
        before, after = self.statistics.prior.chances[rows], posterior[rows]
        parts = [(f, np.vstack(own)) for f, own in self.statistics.parts(rows)]
        products, with_cells = [np.zeros((0, self.on_cells.shape[1]))], []
        for function, columns in parts:
            measure = centred(before, function) - centred(after, function)
            measure *= counts.astype(measure.dtype)[:, None]
            with_cells.append(columns @ measure)
            own = [columns * dot(measure, other) @ others.T for other, others in parts]
            products.append(np.hstack(own))
        of_cells = products_of(after, counts) - products_of(before, counts)
        of_cells -= np.diag(of_cells.sum(axis=1))
        on_cells = self.on_cells
        mixed = np.vstack([on_cells.T[:0], *with_cells]) @ on_cells
        return np.vstack(products) - mixed - mixed.T + on_cells.T @ of_cells @ on_cells
