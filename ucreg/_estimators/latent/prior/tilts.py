"""The functions h_j by which `shape` tilts the normal density of a row's residual e.

The first is e itself, which moves the location. The next are polynomials of rising
degree, and change the spread, the skewness and the higher moments in turn. They are
orthonormal under the normal density, as Hermite's are, so that each leaves the lower
moments alone to first order. They are polynomials in a bounded function of e, so that
every tilted density is proper.

The last two are ramps in z = index + e, at the top and the bottom of the population.
Who is in a tail weighs heavily on a mean, and need not follow from the middle.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, special

from ...._numerics.blocks import table_type
from ...._numerics.normal import density
from ...._typing import Array

N_FUNCTIONS = 7
LOCATION, SPREAD, *_, TOP, BOTTOM = range(N_FUNCTIONS)
#: In sd of e. Few rows lie beyond it, so the answers say next to nothing there.
_BOUND = 4.0
#: In sd of z, where ramps start.
OUTER_DECILE, OUTER_PERCENTILE = 1.3, 2.3
#: A ramp has a bend of this half-width, and levels off this much further on, where few
#: rows are left.
_RAMP_BEND, _RAMP_LENGTH = 0.3, 1.5

#: A prior is tabulated in cells with these edges, at their middles.
EDGES = np.linspace(-7, 7, 43)
MIDDLES = (EDGES[1:] + EDGES[:-1]) / 2
NORMAL_UNDER = special.ndtr(EDGES)
#: A lower log chance is nil, and in single precision would be a slow subnormal number.
NIL = -55


def _powers(e: Array, out: Array) -> Array:
    last = bounded = _BOUND * np.tanh(e / _BOUND)
    out[0] = e
    for power in out[1:]:
        last = np.multiply(last, bounded, out=power)
    return out


def ramps(z: Array, start: float) -> Array:
    """Return the top ramp and the bottom one, at some normal scores."""
    beyond = np.array([z, -z])
    beyond -= start
    bend = beyond * beyond
    bend += _RAMP_BEND**2
    beyond += np.sqrt(bend, out=bend)
    beyond /= 2 * _RAMP_LENGTH
    return np.multiply(np.tanh(beyond, out=beyond), _RAMP_LENGTH, out=beyond)


_POWERS = _powers(MIDDLES, np.empty((TOP, len(MIDDLES))))
_ROOT = np.linalg.cholesky(np.cov(_POWERS, aweights=density(MIDDLES), ddof=0))
_POLYNOMIALS = np.linalg.solve(_ROOT, _POWERS)
#: Turns the powers and the ramps into the functions.
_MIXING = linalg.block_diag(np.linalg.inv(_ROOT), np.eye(2))


@dataclass(frozen=True)
class Table:
    """The functions at some values of each row's e, which are in columns."""

    #: The powers and the ramps, along the first axis.
    parts: Array

    def means(self, chances: Array) -> Array:
        chances = chances.astype(self.parts.dtype, copy=False)
        return _MIXING @ np.einsum("jki,ki->ji", self.parts, chances)

    def sums(self, multiples: Array) -> Array:
        """Add up each row's `multiples` of the functions."""
        mixed = (_MIXING.T @ multiples).astype(self.parts.dtype)
        return np.einsum("ji,jki->ki", mixed, self.parts)


@dataclass(frozen=True)
class TableAtMiddles:
    """The same at the `MIDDLES`, where all rows share the polynomials."""

    ramps: Array

    @property
    def _polynomials(self) -> Array:
        return _POLYNOMIALS.astype(self.ramps.dtype)

    def means(self, chances: Array) -> Array:
        chances = chances.astype(self.ramps.dtype, copy=False)
        of_ramps = np.einsum("jki,ki->ji", self.ramps, chances)
        return np.vstack([self._polynomials @ chances, of_ramps])

    def sums(self, multiples: Array) -> Array:
        multiples = multiples.astype(self.ramps.dtype, copy=False)
        of_ramps = np.einsum("ji,jki->ki", multiples[TOP:], self.ramps)
        return self._polynomials.T @ multiples[:TOP] + of_ramps

    @property
    def functions(self) -> list[Array]:
        return [*self._polynomials[..., None], *self.ramps]


@dataclass(frozen=True)
class Tilts:
    #: Each row's index, about the mean, and the standard deviation of z.
    index: Array
    sd: float
    #: The type of its tables.
    dtype: type

    @classmethod
    def of(cls, index: Array) -> "Tilts":
        return cls(index, float(np.sqrt(1 + index.var())), table_type(len(index)))

    def _ramps(self, e: Array) -> Array:
        z: Array = self.index.astype(self.dtype) + e.astype(self.dtype)
        z /= self.sd
        return ramps(z, OUTER_DECILE)

    def at(self, e: Array) -> Table:
        e = e.astype(self.dtype, copy=False)
        parts: Array = np.empty((N_FUNCTIONS, *e.shape), self.dtype)
        _powers(e, parts[:TOP])
        parts[TOP:] = self._ramps(e)
        return Table(parts)

    @cached_property
    def at_middles(self) -> TableAtMiddles:
        return TableAtMiddles(self._ramps(MIDDLES[:, None]))
