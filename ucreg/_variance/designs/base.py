"""A stratified sample of clusters, of which independent rows are the simplest case.

With t the clusters' totals, and n of them in a stratum, a total's variance is

    the sum over strata of (1 - f) n / (n - 1) sum (t - the stratum's mean t)^2,

where f is the stratum's sampling fraction (Särndal, Swensson and Wretman, 1992).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._data.factor import Factor
from ..._data.pairs import Pairs
from ..._numerics.matrices import gram, root, summing_matrix
from ..._typing import Array

#: The usual rule of thumb, below which cluster covariances run small.
FEW_CLUSTERS = 30
#: A cluster with more leverage has, in effect, a coefficient of its own.
_MOST_LEVERAGE = 0.5


@dataclass(frozen=True)
class SamplingDesign:
    #: Each row's cluster, each cluster's stratum, and each stratum's sampling fraction.
    #: A cluster whose rows were all left out still counts.
    clusters: Array
    strata: Array
    fractions: Array
    #: The degrees of freedom of the variance.
    df: float

    @classmethod
    def independent(cls, n_rows: int) -> "SamplingDesign":
        return cls.of_clusters(np.arange(n_rows))

    @staticmethod
    def of_clusters(clusters: Array) -> "SamplingDesign":
        strata = np.zeros(clusters.max() + 1, np.intp)
        return SamplingDesign(clusters, strata, np.zeros(1), np.inf)

    @property
    def n_clusters(self) -> int:
        return len(self.strata)

    def n_clusters_among(self, rows: Array) -> int:
        return len(np.unique(self.clusters[rows]))

    def df_among(self, rows: Array) -> int:
        """Give a domain's degrees of freedom: its clusters, less their strata."""
        clusters = np.unique(self.clusters[rows])
        return len(clusters) - len(np.unique(self.strata[clusters]))

    @property
    def signed_parts(self) -> list[tuple[int, "SamplingDesign"]]:
        """Designs of one dimension each, whose signed variances add up to its own."""
        return [(1, self)]

    @cached_property
    def clustered(self) -> bool:
        """Whether a cluster holds several rows."""
        return bool(np.bincount(self.clusters).max() > 1)

    @property
    def simple(self) -> bool:
        """Whether the rows are independent draws from one population."""
        return not self.clustered and len(self.fractions) == 1

    def totals(self, of_rows: Array, rows: Array | slice = slice(None)) -> Array:
        """Add the values of all rows, or of some, up by cluster."""
        return summing_matrix(self.clusters[rows], self.n_clusters) @ of_rows

    def deviations(self, of_rows: Array) -> Array:
        """Return terms whose squares add up to a total's variance, with replacement."""
        if self.simple and len(of_rows) == self.n_clusters:
            size = len(of_rows)
            centred = of_rows - np.ones(size) @ of_rows / size
            return np.multiply(centred, np.sqrt(size / (size - 1)), out=centred)
        strata = Factor(self.strata, np.ones(self.n_clusters))
        scale = np.sqrt(strata.counts / np.maximum(strata.counts - 1, 1))
        return (strata.demeaned(self.totals(of_rows)).T * scale[self.strata]).T

    def variance_terms(self, of_rows: Array, q: Array | None = None) -> Array:
        """Do so without replacement, for coefficients of the whitened design q."""
        terms = self.deviations(of_rows)
        terms.T[...] *= np.sqrt(1 - self.fractions)[self.strata]
        return terms

    @property
    def row_fractions(self) -> Array:
        """The sampling fraction of each row's stratum."""
        return self.fractions[self.strata][self.clusters]

    @property
    def finite(self) -> bool:
        """Whether there is any finite-population correction."""
        return bool(self.row_fractions.max() > 1e-6)

    def widening(self, q: Array) -> Array:
        """Undo the shrinking of residuals by their own pull on the fit.

        As in HC3 (MacKinnon and White, 1985), a cluster of leverage h counts
        1 / (1 - h)^2 times. That factor is averaged along each direction of q, and
        replaces n / (n - 1). The leverage is that of a shift in all of a cluster's
        rows. It is at least their share, as columns swept of effects would show none.
        """
        leverage = np.einsum("ij,ij->i", q, q) / len(q)
        if self.clustered:
            sums, sizes = self.totals(q), self.totals(1.0 * (leverage > 0))
            of_shift = np.einsum("ij,ij->i", sums, sums) / np.maximum(sizes, 1) / len(q)
            leverage = np.maximum(of_shift, sizes / sizes.sum())[self.clusters]
        factors = (1 - np.minimum(leverage, _MOST_LEVERAGE)) ** -2
        return root(gram(q, factors * (1 - 1 / self.n_clusters) / len(q)))

    def signs(self, keys: Array) -> Array:
        """Give each cluster's rows a pseudo-random sign, balanced in each stratum."""
        totals = self.totals(keys)
        ranks = np.argsort(np.lexsort((totals, self.strata)))
        first = np.searchsorted(np.sort(self.strata), self.strata)
        flips = np.sin(1e3 * np.bincount(self.strata, totals))[self.strata] > 0
        return (1.0 - 2 * ((ranks - first + flips) % 2))[self.clusters]

    def inside(self, pairs: Pairs) -> Array:
        """Mark the pairs that stay inside a cluster."""
        return self.clusters[pairs.first] == self.clusters[pairs.second]

    def hides(self, pairs: Pairs) -> bool:
        """Tell whether too few pairs cross clusters to show how those differ."""
        return self.clustered and bool(self.inside(pairs).mean() > 0.5)

    def samples(self, groups: Factor) -> bool:
        """Tell whether whole groups were sampled. If not, they are all there are."""
        return self.clustered and groups.nested_in(self.clusters)
