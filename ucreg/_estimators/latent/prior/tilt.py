"""Each row's chances of the cells before any answer: one exponential family.

    log P(cell k | row i) = alpha_k - (z_k - m_i)^2 / 2 + sum of c w_i f(i, k) +
    constant.

The first two terms are the transformation model z = m + e, for a standard normal e and
the row's *index* m. The place z_k of a cell is its quantile in the rows' mixture of
those normals. The sum tilts that model, with a coefficient c for each column w and
function f. The index is a sum of coefficients times columns too, whose function is z
itself.

The intercepts alpha are raked, so that the rows' chances average to the cells' masses.
The coefficients come in blocks. Each block has a normal prior, whose variance follows
the evidence updates of MacKay (1992).
"""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from ...._numerics.chunks import Rows, stacked, table_type
from ...._numerics.products import inner, product
from ...._numerics.smoothing import linear_bins
from ...._typing import Array
from ..cells import FINEST, Cells, dot, moments
from .raking import SMALL_STEP, Raked, rake

LOCATION = "location"
#: A block's variance has an inverse chi-squared prior with these degrees of freedom:
#: the fewest that give it a mean.
_PRIOR_DF = 3
#: The variance of coefficients that are held at their mean.
_HELD = 1e-6
#: The index is binned at this spacing, or in so many bins if that is wider.
_BIN_WIDTH, _MAX_BINS = 0.5, 200


class Block(NamedTuple):
    name: str
    #: The variance of its coefficients that is expected before any answer.
    typical: float
    mean: float = 0.0
    #: Whether so few answers bear on its coefficients that they stay at their mean.
    held: bool = False
    #: The intervals then take the mean square of this block's as their variance, up to
    #: the typical one.
    like: str | None = None
    #: Whether it has a column for each level of a factor.
    of_levels: bool = False
    #: Its variance is at most so many typical ones, which keeps separated data finite.
    most: float = 25


class Term(NamedTuple):
    """Columns whose coefficients multiply one function."""

    function: str
    columns: Array
    block: Block
    #: The coefficients' prior variance, as a multiple of their block's.
    relative: float = 1.0
    #: What is taken from each column as it is used. Centring would fill a sparse one.
    centre: Array = np.zeros(0)

    @property
    def is_sparse(self) -> bool:
        return sparse.issparse(self.columns)

    def stored(self, dtype: Any) -> "Term":
        if not self.is_sparse:
            columns = np.asfortranarray(self.columns, dtype)
            return self._replace(columns=columns, centre=np.zeros(columns.shape[1]))
        own = sparse.csr_array(self.columns, dtype=dtype)
        return self._replace(columns=own, centre=self.columns.mean(axis=0))

    def dense(self, rows: Rows = slice(None)) -> Array:
        own = self.columns[rows]
        return own - self.centre.astype(own.dtype) if self.is_sparse else own

    def times(self, coef: Array, rows: Rows) -> Array:
        return dot(self.columns[rows], coef) - float(self.centre @ coef)


class Scale(NamedTuple):
    """The cells' places, with the variances of z and of e that they had."""

    places: Array
    variance: float
    residual_variance: float


def _places(cells: Cells, index: Array, weights: Array) -> Array:
    """Return the cells' quantiles in a mixture of normals with these means."""
    low, span = index.min(), np.ptp(index)
    width = max(_BIN_WIDTH, span / _MAX_BINS)
    means = low + width * np.arange(int(span / width) + 2)
    left, up = linear_bins((index - low) / width, len(means))
    mass = np.bincount(left, weights * (1 - up), len(means))
    mass += np.bincount(left + 1, weights * up, len(means))
    grid = np.r_[low - 6, low - 3, low - 1, means, means[-1] + np.array([1, 3, 6])]
    sd = np.sqrt(max(1 - width**2 * inner(weights, up - up**2), width**2 / 4))
    under = special.ndtr((grid[:, None] - means) / sd) @ mass
    return np.interp(cells.scores, special.ndtri(under.clip(1e-15, 1 - 1e-15)), grid)


@dataclass(frozen=True)
class Prior:
    cells: Cells
    #: The rows' survey weights, and the masses to which their chances then average.
    weights: Array
    mass: Array
    #: Where raking starts.
    intercepts: Array
    terms: tuple[Term, ...] = ()
    #: Each function other than the location: by cell, or by the row's bin and cell.
    functions: dict[str, Array] = field(default_factory=dict)
    bins: Array = field(default_factory=lambda: np.zeros(0, int))
    coef: Array = field(default_factory=lambda: np.zeros(0))
    #: Each block's variance, and the degrees of freedom that its coefficients use.
    variances: dict[str, float] = field(default_factory=dict)
    df: dict[str, float] = field(default_factory=dict)
    #: What the groups' effects add to each row's index.
    offset: Array | float = 0.0
    #: The places, if they no longer follow the index.
    fixed: Scale | None = None

    @classmethod
    def flat(cls, cells: Cells, weights: Array) -> "Prior":
        return cls(cells, weights, cells.mass, np.log(cells.mass) + cells.scores**2 / 2)

    def with_terms(self, terms: list[Term], **functions: Array) -> "Prior":
        """Add terms, with coefficients at their prior means. Sparse ones go first."""
        dtype = table_type(len(self.weights))
        terms = [term.stored(dtype) for term in terms if term.columns.size]
        first = [term for term in terms if term.is_sparse]
        last = [term for term in terms if not term.is_sparse]
        before, after = (
            [np.full(term.columns.shape[1], term.block.mean) for term in part]
            for part in (first, last)
        )
        blocks = {term.block for term in terms}
        variances = {b.name: _HELD if b.held else b.typical for b in blocks}
        return replace(
            self,
            terms=(*first, *self.terms, *last),
            functions=self.functions
            | {k: f.astype(dtype) for k, f in functions.items()},
            coef=np.concatenate([*before, self.coef, *after]),
            variances=variances | self.variances,
        )

    def changed(self, **fields: Any) -> "Prior":
        """Replace some fields, and start raking from these intercepts."""
        return replace(self, intercepts=self.raked.intercepts, **fields)

    def with_fixed_places(self) -> "Prior":
        """Hold the places as they are. It is then an ordinary exponential family."""
        residual = self.mean(self.moments[1])
        return self.changed(fixed=Scale(self.places, self.variance, residual))

    def moved(self, change: Array, on_cells: Array) -> "Prior":
        """Add a change to the coefficients, and let the intercepts make way for it."""
        fall = on_cells @ change if self.fixed else 0  # Otherwise the places do.
        intercepts = self.raked.intercepts - fall
        return replace(self, coef=self.coef + change, intercepts=intercepts)

    def mean(self, of_rows: Array) -> float:
        return inner(self.weights, of_rows)

    def each(self, of_terms: list) -> Array:
        """Repeat a value of each term for all of its coefficients."""
        return np.repeat(of_terms, [term.columns.shape[1] for term in self.terms])

    @cached_property
    def blocks(self) -> Array:
        """The name of each coefficient's block."""
        return self.each([term.block.name for term in self.terms])

    @cached_property
    def spans(self) -> list[slice]:
        """Where each term's coefficients are."""
        ends = np.cumsum([0, *(term.columns.shape[1] for term in self.terms)])
        return list(map(slice, ends[:-1], ends[1:]))

    def _multiples(self, coef: Array, name: str, rows: Rows) -> Array:
        """Return some rows' multiples of a function, under some coefficients."""
        dtype = table_type(len(self.weights))
        multiples: Array = np.zeros(len(self.weights[rows]), dtype)
        for term, span in zip(self.terms, self.spans, strict=True):
            if term.function == name:
                multiples += term.times(coef[span], rows)
        return multiples

    def locations(self, coef: Array) -> Array:
        """Return the terms' part of each row's index, under some coefficients."""
        of_chunk = partial(self._multiples, coef, LOCATION)
        return stacked(of_chunk, len(self.weights)).astype(float)

    def function(self, name: str, rows: Rows) -> Array:
        """Return its values by cell, or for some rows by row and cell."""
        values = self.places if name == LOCATION else self.functions[name]
        return values if values.ndim == 1 else values.take(self.bins[rows], axis=0)

    @cached_property
    def index(self) -> Array:
        index = self.locations(self.coef) + self.offset
        return index - self.mean(index)

    @cached_property
    def variance(self) -> float:
        """The variance of z, with that of e as the unit."""
        if self.fixed:
            return self.fixed.variance / self.unit**2
        return 1 + self.mean(self.index**2)

    @cached_property
    def unit(self) -> float:
        """The sd of e in the unit of the places, which drifts once they are fixed."""
        if not self.fixed:
            return 1.0
        return (self.mean(self.moments[1]) / self.fixed.residual_variance) ** 0.5

    @property
    def is_outgrown(self) -> bool:
        """Whether the cells are wider than the residual's sd, and could be finer."""
        return bool(self.cells.width > max(self.variance**-0.5, FINEST))

    @cached_property
    def places(self) -> Array:
        return (
            self.fixed.places
            if self.fixed
            else _places(self.cells, self.index, self.weights)
        )

    def _logs(self, rows: slice, intercepts: Array) -> Array:
        index, places = self.index[rows], self.places
        by_row = [index, np.ones(len(index))]
        by_cell, varying = [places, intercepts - places**2 / 2], []
        for name in self.functions:
            multiples = self._multiples(self.coef, name, rows)
            if (values := self.function(name, rows)).ndim == 2:
                varying.append(np.multiply(values, multiples[:, None], out=values))
            else:
                by_row.append(multiples)
                by_cell.append(values)
        logs = product(
            np.array(by_row, table_type(len(self.index))).T, np.array(by_cell)
        )
        for part in varying:
            logs += part
        return logs

    def _rake(self, out: Array) -> Raked:
        given = self.intercepts, self.places, self.weights, self.mass
        return rake(self._logs, *given, chances=out)

    @cached_property
    def raked(self) -> Raked:
        n_rows = len(self.weights)
        return self._rake(np.empty((n_rows, len(self.cells)), table_type(n_rows)))

    def rest(self) -> Array:
        """Give up the memory of the chances, which raking can give again."""
        return vars(self).pop("raked").chances

    def in_place_of(self, other: "Prior") -> "Prior":
        """Rake now, in the memory of another's chances."""
        vars(self)["raked"] = self._rake(other.rest())
        return self

    @property
    def chances(self) -> Array:
        return self.raked.chances

    @property
    def is_raked(self) -> bool:
        """Whether raking did bring the rows' chances to the masses."""
        errors = self.raked.products.sum(axis=1) - self.mass
        return bool(np.abs(errors).sum() < SMALL_STEP)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """Each row's prior mean and variance of z."""
        return moments(self.chances, self.places)

    @cached_property
    def precision(self) -> Array:
        """Each coefficient's prior precision."""
        return 1 / self.each(
            [self.variances[t.block.name] * t.relative for t in self.terms]
        )

    @property
    def deviations(self) -> Array:
        """Each coefficient's distance from its prior mean."""
        return self.coef - self.each([term.block.mean for term in self.terms])

    @cached_property
    def of_levels(self) -> Array:
        """Mark the coefficients of pooled levels."""
        return self.each([term.block.of_levels for term in self.terms]) > 0

    @property
    def expected_variances(self) -> Array:
        """Each coefficient's prior variance, averaged over its block's posterior."""
        variances = []
        for term in self.terms:
            block = term.block
            variance = block.typical if block.held else self.variances[block.name]
            if block.like is not None:
                squares = self.coef[self.blocks == block.like] ** 2
                variance = min(squares.mean(), variance)
            df = self.df.get(block.name, 0.0) + _PRIOR_DF
            variances.append(variance * term.relative * df / (df - 2))
        return self.each(variances)

    @property
    def shrinkage(self) -> Array:
        """The sd of the prior's pull on each coefficient's score."""
        return self.precision * np.sqrt(self.expected_variances)

    def evidence_update(
        self, change: Array, covariance: Array
    ) -> dict[str, dict[str, float]]:
        """Return new `variances` and `df`, given the coefficients' next `change`."""
        used = np.maximum(1 - self.precision * np.diag(covariance), 0)
        # Levels follow their variance so closely that, a step behind, both would swing.
        squares = self.precision * (self.deviations + change * self.of_levels) ** 2
        variances, df = dict(self.variances), {}
        # No cell can show a residual thinner than itself, so the priors tighten there.
        room = FINEST**-2 / (1 + self.index.var())
        for block in {t.block for t in self.terms if not t.block.held}:
            name, typical = block.name, block.typical
            own = self.blocks == name
            total = squares[own].sum() * variances[name] + _PRIOR_DF * typical
            most = np.clip(room * variances[name], _HELD, block.most * typical)
            variances[name] = float(min(total / (used[own].sum() + _PRIOR_DF), most))
            # Many levels, each barely seen, tell less of it than a few that are clear.
            df[name] = float(np.sum(used[own] ** (1 + self.of_levels[own])))
        return {"variances": variances, "df": df}
