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
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ...._numerics.blocks import table_type
from ...._numerics.smoothing import linear_bins
from ...._typing import Array
from ..cells import FINEST, Cells, centred, dot, exponentials, moments, normalised

LOCATION = "location"
#: A block's variance has an inverse chi-squared prior with these degrees of freedom:
#: the fewest that give it a mean.
_PRIOR_DF = 3
#: It is at most so many times the typical variance, which keeps separated data finite.
_MOST = 25
#: The variance of coefficients that are held at their mean.
_HELD = 1e-6
#: A lower log chance is nil, and would leave the range of single precision.
_NIL = -25
#: Raking stops within this relative error, after a step this small, or after so many.
_RAKED, _SMALL_STEP, _MAX_RAKES = 1e-4, 0.05, 30
#: A step changes the log odds of neighbouring cells by at most about this much.
_MAX_TILT = 0.5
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


class Term(NamedTuple):
    """Columns whose coefficients multiply one function."""

    function: str
    columns: Array
    block: Block
    #: The coefficients' prior variance, as a multiple of their block's.
    relative: float = 1.0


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
    mass = np.bincount(np.r_[left, left + 1], np.r_[weights * (1 - up), weights * up])
    grid = np.r_[low - 6, low - 3, low - 1, means, means[-1] + np.array([1, 3, 6])]
    sd = np.sqrt(max(1 - width**2 * (weights @ (up - up**2)), width**2 / 4))
    under = special.ndtr((grid[:, None] - means[: len(mass)]) / sd) @ mass
    return np.interp(cells.scores, special.ndtri(under.clip(1e-15, 1 - 1e-15)), grid)


def solve_on_cells(chances: Array, weights: Array, right: Array) -> Array:
    """Solve with the weighted covariance of the rows' indicators of the cells."""
    products = ((chances.T * weights.astype(chances.dtype)) @ chances).astype(float)
    mass = products.sum(axis=1)
    # The indicators add up to one, so their covariance alone is singular.
    covariance = np.diag(mass * (1 + 1e-9) + 1e-14) - products
    return np.linalg.solve(covariance + np.outer(mass, mass), right)


@dataclass(frozen=True)
class Prior:
    cells: Cells
    #: The rows' survey weights, and the masses to which their chances then average.
    weights: Array
    mass: Array
    #: Where raking starts.
    intercepts: Array
    terms: tuple[Term, ...] = ()
    #: Each function other than the location: by cell, or by row and cell.
    functions: dict[str, Array] = field(default_factory=dict)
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
        """Add terms, whose coefficients start at their prior means."""
        dtype = table_type(len(self.weights))
        terms = [t._replace(columns=np.asfortranarray(t.columns, dtype)) for t in terms]
        terms = [term for term in terms if term.columns.size]
        means = [np.full(term.columns.shape[1], term.block.mean) for term in terms]
        blocks = {term.block for term in terms}
        variances = {b.name: _HELD if b.held else b.typical for b in blocks}
        return replace(
            self,
            terms=(*self.terms, *terms),
            functions=self.functions
            | {k: f.astype(dtype) for k, f in functions.items()},
            coef=np.concatenate([self.coef, *means]),
            variances=variances | self.variances,
        )

    def changed(self, **fields: Any) -> "Prior":
        """Replace some fields, and start raking from these intercepts."""
        return replace(self, intercepts=self._raked[1], **fields)

    def with_fixed_places(self) -> "Prior":
        """Hold the places as they are. It is then an ordinary exponential family."""
        residual = float(self.weights @ self.moments[1])
        return self.changed(fixed=Scale(self.places, self.variance, residual))

    def moved(self, change: Array, on_cells: Array) -> "Prior":
        """Add a change to the coefficients, and let the intercepts make way for it."""
        fall = on_cells @ change if self.fixed else 0  # Otherwise the places do.
        return replace(self, coef=self.coef + change, intercepts=self._raked[1] - fall)

    def each(self, of_terms: list) -> Array:
        """Repeat a value of each term for all of its coefficients."""
        return np.repeat(of_terms, [term.columns.shape[1] for term in self.terms])

    @cached_property
    def blocks(self) -> Array:
        """The name of each coefficient's block."""
        return self.each([term.block.name for term in self.terms])

    def multiples(self, coef: Array) -> dict[str, Array]:
        """Return each row's multiple of each function, under some coefficients."""
        totals, start = {LOCATION: np.zeros(len(self.weights))}, 0
        for function, columns, *_ in self.terms:
            own = coef[start : (start := start + columns.shape[1])]
            totals[function] = totals.get(function, 0) + dot(columns, own)
        return totals

    @cached_property
    def _multiples(self) -> dict[str, Array]:
        return self.multiples(self.coef)

    @cached_property
    def index(self) -> Array:
        index = self._multiples[LOCATION] + self.offset
        return index - self.weights @ index

    @cached_property
    def variance(self) -> float:
        """The variance of z, with that of e as the unit."""
        if self.fixed:
            return self.fixed.variance / self.unit**2
        return float(1 + self.weights @ self.index**2)

    @cached_property
    def unit(self) -> float:
        """The sd of e in the unit of the places, which drifts once they are fixed."""
        if not self.fixed:
            return 1.0
        return float(
            np.sqrt(self.weights @ self.moments[1] / self.fixed.residual_variance)
        )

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

    @cached_property
    def _raked(self) -> tuple[Array, Array]:
        """The chances, and the intercepts that Newton's method found for them."""
        dtype, places = table_type(len(self.weights)), self.places
        rows = [self.index, np.ones(len(self.index))]
        by_cell = [places, self.intercepts - places**2 / 2]
        for name, function in self.functions.items():
            if function.ndim == 1 and name in self._multiples:
                rows.append(self._multiples[name])
                by_cell.append(function)
        logs: Array = np.array(rows, dtype).T @ np.array(by_cell, dtype)
        for name, function in self.functions.items():
            if function.ndim == 2 and name in self._multiples:
                logs += self._multiples[name].astype(dtype)[:, None] * function
        change = np.zeros(len(places))
        for _ in range(_MAX_RAKES):
            chances = normalised(exponentials(logs + change.astype(dtype), _NIL))
            mass: Array = self.weights.astype(dtype) @ chances
            errors = np.log(self.mass / mass)
            if np.abs(errors).max() < _RAKED:
                break
            step = solve_on_cells(
                chances, self.weights, mass * (errors - mass @ errors)
            )
            if np.abs(step).max() < _SMALL_STEP:  # The next would be about its square.
                chances *= np.exp(step).astype(dtype)
                return normalised(chances), self.intercepts + change + step
            # A step moves no row by much more than the sd of its residual.
            most = _MAX_TILT * (np.diff(places) + 1)
            change[1:] += np.cumsum(np.clip(np.diff(step), -most, most))
        return chances, self.intercepts + change

    @property
    def chances(self) -> Array:
        return self._raked[0]

    @property
    def is_raked(self) -> bool:
        """Whether raking did bring the rows' chances to the masses."""
        return bool(np.abs(self.weights @ self.chances - self.mass).sum() < _SMALL_STEP)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """Each row's prior mean and variance of z."""
        return moments(self.chances, self.places)

    @cached_property
    def statistics(self) -> list[tuple[Array, list[Array]]]:
        """Each function, with the columns whose products with it have coefficients.

        Until the places are fixed, a wider index widens them too. So a column of the
        location then stretches the whole index as well.
        """
        index = self.index.astype(self.chances.dtype)
        weighted, parts = (self.weights / self.variance).astype(index.dtype) * index, []
        for name, terms in groupby(self.terms, lambda term: term.function):
            columns = [term.columns for term in terms]
            if name == LOCATION and not self.fixed:
                columns = [own + np.outer(weighted @ own, index).T for own in columns]
            parts.append((self.functions.get(name, self.places), columns))
        return parts

    @cached_property
    def on_cells(self) -> Array:
        """How far each intercept falls as a coefficient rises, to keep the masses."""
        chances, products = self.chances, [np.zeros((0, len(self.cells)))]
        for function, columns in self.statistics:
            weighted = np.hstack(columns).T * self.weights.astype(chances.dtype)
            products.append(-(weighted * dot(chances, function)) @ chances)
            if function.ndim == 1:
                products[-1] += weighted @ chances * function
            else:
                products[-1] += weighted @ (chances * function)
        return solve_on_cells(chances, self.weights, np.vstack(products).T)

    def integral(self, measure: Array) -> Array:
        """Sum each row's complete-data scores over a measure that adds up to zero."""
        total, start = -self.on_cells.T.astype(measure.dtype) @ measure.T, 0
        for function, columns in self.statistics:
            sums = dot(measure, function)
            for own in columns:
                total[start : (start := start + own.shape[1])] += own.T * sums
        return total.T

    def score(self, posterior: Array) -> Array:
        """Return the total score, without `on_cells` or a table of the rows' own."""
        chances, measure = self.chances, posterior - self.chances
        excess = np.ones(len(measure), measure.dtype) @ measure
        raking = centred(chances, solve_on_cells(chances, self.weights, excess))
        measure -= self.weights.astype(measure.dtype)[:, None] * raking
        totals = [np.zeros(0)]
        for function, columns in self.statistics:
            sums = dot(measure, function)
            totals += [sums @ own for own in columns]
        return np.concatenate(totals)

    def information(self, posterior: Array) -> Array:
        """Return the rows' prior less their posterior variances of those scores."""
        chances, on_cells = self.chances, self.on_cells
        parts = [
            (function, np.hstack(columns)) for function, columns in self.statistics
        ]
        products, with_cells = [np.zeros((0, len(self.coef)))], [on_cells.T[:0]]
        for function, columns in parts:
            measure = centred(chances, function) - centred(posterior, function)
            with_cells.append(columns.T @ measure)
            own = [columns.T * dot(measure, other) @ others for other, others in parts]
            products.append(np.hstack(own))
        of_cells = (posterior.T @ posterior - chances.T @ chances).astype(float)
        of_cells -= np.diag(of_cells.sum(axis=1))
        cross = np.vstack(with_cells) @ on_cells
        return np.vstack(products) - cross - cross.T + on_cells.T @ of_cells @ on_cells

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
        for *_, block, relative in self.terms:
            variance = block.typical if block.held else self.variances[block.name]
            if block.like is not None:
                squares = self.coef[self.blocks == block.like] ** 2
                variance = min(squares.mean(), variance)
            df = self.df.get(block.name, 0.0) + _PRIOR_DF
            variances.append(variance * relative * df / (df - 2))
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
        for name, typical, *_ in {t.block for t in self.terms if not t.block.held}:
            own = self.blocks == name
            total = squares[own].sum() * variances[name] + _PRIOR_DF * typical
            most = min(_MOST * typical, room * variances[name])
            variances[name] = float(min(total / (used[own].sum() + _PRIOR_DF), most))
            # Many levels, each barely seen, tell less of it than a few that are clear.
            df[name] = float(np.sum(used[own] ** (1 + self.of_levels[own])))
        return {"variances": variances, "df": df}
