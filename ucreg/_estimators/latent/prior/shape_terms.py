"""The terms of the shape: a column of the rows for each coefficient, and their prior.

The coefficients are independent and normal, in five blocks.

- The index's own columns move the location, under the index's own prior.
- A polynomial in the index moves the location, the spread and the higher moments.
- The features move the spread and the higher moments.
- The index and the features move the chance of each tail.
- The domains of a table move the spread and the index's slope. Their inequality is
  being estimated, so it must not be shrunk along with features that do not affect it.

The last four have an unknown variance each, with an inverse chi-squared hyperprior.
These follow the evidence updates of MacKay (1992). So they fall where the answers show
a normal shape, rise where they do not, and stay put where the answers cannot tell.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse.linalg import LinearOperator

from ...._numerics.blocks import by_block, total
from ...._numerics.matrices import whiten
from ...._typing import Array
from .tilts import BOTTOM, LOCATION, N_FUNCTIONS, SPREAD, TOP

_INDEX, _POLYNOMIAL, _FEATURES, _TAILS, _DOMAINS = range(5)
#: The blocks' variances before any answer. A typical row's sd of e is then within 13%
#: of the average, and its odds of being in an outer percentile within a factor of two.
#: A domain's sd may well be a quarter less than the average, or twice it.
_TYPICAL_VARIANCES = np.array([1, 0.1, 0.1, 0.6, 0.5]) ** 2
#: That belief is as weak as three observed coefficients: the fewest that give a
#: variance a finite mean.
_PRIOR_DF = 3
#: Each function's prior variance is this fraction of the last one's. Its values in the
#: tails are about three times the last one's, so that none dominates the others there.
_DECAY = 0.1
#: In sd. Rows further out than this take their shape from those that are this far out.
_FARTHEST = 1.5
#: More features than this move only the location and the spread, which bounds the cost.
_MANY_FEATURES = 30
#: A power of the index with less than this part that is new is left out.
_NOTHING_NEW = 1e-6


def _polynomials(index: Array) -> Array:
    """Return a bounded index's first three powers, made orthonormal in that order."""
    standard = (index - index.mean()) / (index.std() + 1e-100)
    bounded = np.tanh(standard / _FARTHEST)
    q, r = np.linalg.qr(np.vander(bounded, 4, increasing=True) / np.sqrt(len(index)))
    sizes, columns = np.diag(r), np.zeros((len(index), 4))
    columns[:, : len(sizes)] = q * np.sign(sizes) * (np.abs(sizes) > _NOTHING_NEW)
    return columns[:, 1:] * np.sqrt(len(index))


def _bounded(features: Array) -> Array:
    """Whiten the features, and scale them so that an average row has length one."""
    white = whiten(features)[0]
    white = white / np.sqrt(max(white.shape[1], 1))
    return white / np.maximum(np.linalg.norm(white, axis=1) / _FARTHEST, 1)[:, None]


def _of_domains(indicators: Array, index: Array) -> Array:
    """Return, in rows, the centred indicators and the index within each domain."""
    within = index[:, None] - index @ indicators / indicators.sum(axis=0)
    return np.vstack(
        [(indicators - indicators.mean(axis=0)).T, (indicators * within).T]
    )


@dataclass(frozen=True)
class Terms:
    columns: Array
    #: Each coefficient's function, column and block.
    function: Array
    column: Array
    block: Array
    #: Its prior mean, and its prior variance as a multiple of its block's.
    centre: Array
    relative: Array
    #: Each block's variance, and the degrees of freedom on which that rests.
    variances: Array
    df: Array

    @classmethod
    def of(
        cls,
        x: Array,
        g: Array,
        penalty: Array,
        index: Array,
        features: Array,
        domains: Array,
    ) -> "Terms":
        """The first coefficients add to the index's `g`, for its columns `x`."""
        columns = np.vstack([x.T, _polynomials(index).T, _bounded(features).T])
        linear, square, cube, *own = range(len(g), len(columns))
        by_domain = _of_domains(domains, columns[linear])
        spreads, slopes = np.arange(len(by_domain)).reshape(2, -1) + len(columns)
        columns = np.vstack([columns, by_domain]).T
        terms = [(LOCATION, k, _INDEX, 1 / p) for k, p in enumerate(penalty)]
        terms += [(LOCATION, k, _POLYNOMIAL, 1.0) for k in (square, cube)]
        terms += [(SPREAD, k, _FEATURES, 1.0) for k in own]
        own = own if len(own) <= _MANY_FEATURES else []
        for j in range(SPREAD, TOP):
            relative = _DECAY ** (j - SPREAD)
            terms += [(j, k, _POLYNOMIAL, relative) for k in (linear, square)]
            terms += [(j, k, _FEATURES, relative) for k in own if j > SPREAD]
        terms += [(j, k, _TAILS, 1.0) for j in (TOP, BOTTOM) for k in (linear, *own)]
        terms += [(SPREAD, k, _DOMAINS, 1.0) for k in spreads]
        terms += [(LOCATION, k, _DOMAINS, 1.0) for k in slopes]
        function, column, block, relatives = map(np.array, zip(*terms, strict=True))
        centre, df = np.pad(-g, (0, len(terms) - len(g))), np.full(5, _PRIOR_DF)
        return cls(
            columns, function, column, block, centre, relatives, _TYPICAL_VARIANCES, df
        )

    @cached_property
    def penalty(self) -> Array:
        """Each coefficient's prior precision."""
        return 1 / (self.relative * self.variances[self.block])

    @property
    def widening(self) -> Array:
        """Each prior variance's posterior mean, over the value that the fit used."""
        ratios = self.df / (self.df - 2)
        ratios[_INDEX] = 1
        return ratios[self.block]

    def like_the_tails(self, coef: Array) -> Array:
        """Return a tail's columns, times the typical size of the tails' coefficients.

        Large ones are too far from linear to carry on, so the prior's sd is the most.
        """
        most = _TYPICAL_VARIANCES[_TAILS] * _PRIOR_DF / (_PRIOR_DF - 2)
        variance = min(np.mean(coef[self.block == _TAILS] ** 2), most)
        return self.columns[:, self.column[self.function == TOP]] * np.sqrt(variance)

    def updated(self, coef: Array, covariance: Array) -> "Terms":
        used = 1 - self.penalty * np.diag(covariance)
        df = np.bincount(self.block, used, len(self.df)) + _PRIOR_DF
        squares = np.bincount(self.block, coef**2 / self.relative, len(self.df))
        variances = (squares + _PRIOR_DF * _TYPICAL_VARIANCES) / df
        variances[_INDEX] = 1
        return replace(self, variances=variances, df=df)

    def by_function(self, coef: Array) -> Array:
        """Arrange some coefficients by their function and column."""
        matrix = np.zeros((N_FUNCTIONS, self.columns.shape[1], *coef.shape[1:]))
        matrix[self.function, self.column] = coef
        return matrix

    def by_coefficient(self, values: Array) -> "ByCoefficient":
        """Turn derivatives in the rows' multiples into those in the coefficients."""
        return ByCoefficient(self, values)


class ByCoefficient(LinearOperator):
    """A matrix of rows by coefficients, kept as its two factors.

    In full it would be several times as large as the design.
    """

    def __init__(self, terms: Terms, values: Array) -> None:
        super().__init__(float, (values.shape[1], len(terms.function)))
        self._terms, self._values = terms, values

    def __getitem__(self, at: slice | tuple[slice, slice]) -> Array:
        rows, which = at if isinstance(at, tuple) else (at, slice(None))
        terms = self._terms
        values, columns = self._values[:, rows], terms.columns[rows].T
        pairs = list(zip(terms.function[which], terms.column[which], strict=True))
        own = np.empty((len(pairs), values.shape[1]))
        for out, (function, column) in zip(own, pairs, strict=True):
            np.multiply(values[function], columns[column], out=out)
        return own.T

    def _matmat(self, matrix: Array) -> Array:
        return by_block(lambda rows: (self[rows] @ matrix).T, self.shape[0]).T

    def _rmatmat(self, matrix: Array) -> Array:
        return total(lambda rows: self[rows].T @ matrix[rows], self.shape[0])

    _rmatvec = _rmatmat

    @property
    def totals(self) -> Array:
        terms = self._terms
        return (self._values @ terms.columns)[terms.function, terms.column]
