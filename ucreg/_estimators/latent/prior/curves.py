"""Choose the curves and interactions that enter the index.

Each row's posterior is summed up as a pseudo-observation of its index, with the
precision 1 - Var(e | answers). Blocks of candidates are fitted to these by weighted
ridge regression, with an estimated prior variance for each. A block that the data do
not support vanishes, and the rest become one block of the prior.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...._data.factor import Factor, sweep
from ...._data.problem import Problem
from ...._equations.curves import Curves, settled
from ...._numerics.chunks import fill, table_type, total
from ...._numerics.matrices import gram
from ...._numerics.products import cross, side_by_side
from ...._typing import Array
from ..cells import FINEST, dot, moments
from ..sample import SAMPLE_ROWS
from .tilt import LOCATION, Block, Prior, Term

#: Each chosen curve is scaled so that its coefficient has a prior variance of one.
CURVES = Block("curves", 1.0)
#: At most this many columns get a smooth, and enter products; the strongest go first.
_MOST_SMOOTHS, _MOST_INTERACTING = 30, 16
#: The index stays linear unless the best block's log evidence is this much, plus half
#: the log of the number of blocks. A linear truth passes one time in ten or less.
_EVIDENT = 1.5
#: Prior variances tried for that test, as multiples of a block's sampling variance.
_TRIALS = np.logspace(-2, 5, 29)
_UPDATES = 30
#: No cell shows a residual under this part of a curve. The bound keeps the variances
#: finite where the curves can single out a row that the last fit all but ruled out.
_MOST_VARIANCE = FINEST**-2
#: A block, or a direction, that uses fewer degrees of freedom than this is dropped.
_LEAST_BLOCK, _LEAST_DIRECTION = 0.3, 0.02
#: Keeps a row that the answers say nothing about from dividing by zero.
_TINY = 1e-9


class Choice(NamedTuple):
    curves: Curves
    #: The degrees of freedom that each block of candidates uses.
    df: Array

    @property
    def smooths(self) -> dict[int, float]:
        """The degrees of freedom of each column's smooth. Later blocks are products."""
        return dict(zip(self.curves.columns, self.df, strict=False))


def column_values(problem: Problem, rows: Array | slice) -> Array:
    """Return some rows of the columns that can be curved, in their own units."""
    if problem.unswept is not None:
        return problem.unswept[rows]
    own, extra = problem.basis.filled[rows] @ problem.basis.r, problem.index_columns
    return own if extra is None else np.hstack([own, extra[rows]])


def _strongest_columns(values: Array, index: Array) -> Array:
    """Return the columns that could be curved or interact."""
    columns = np.flatnonzero(values.std(axis=0) > _TINY * np.abs(values).max(axis=0))
    if len(columns) > _MOST_INTERACTING:
        own = values[:, columns]
        strength = np.abs(index @ (own - own.mean(axis=0))) / own.std(axis=0)
        columns = columns[np.argsort(-strength.round(6), kind="stable")[:_MOST_SMOOTHS]]
    # A column and an increasing function of it have the same ranks.
    orders = [
        np.unique(values[:, j], return_inverse=True)[1].tobytes() for j in columns
    ]
    return columns[[orders.index(order) == k for k, order in enumerate(orders)]]


def _evidence(products: Array, score: Array) -> float:
    """Return one block's log Bayes factor, at its best prior variance."""
    sizes, axes = np.linalg.eigh(products)
    sizes = np.maximum(sizes, _TINY)
    ratio = np.outer(_TRIALS / sizes.max(), sizes)
    gain = (score @ axes) ** 2 / sizes * ratio / (1 + ratio) - np.log1p(ratio)
    return float(gain.sum(axis=1).max() / 2)


def _prior_variances(
    products: Array, score: Array, blocks: Array
) -> tuple[Array, Array]:
    """Return each column's prior variance, and each block's degrees of freedom."""
    variance = np.bincount(blocks) / (np.bincount(blocks, np.diag(products)) + _TINY)
    for _ in range(_UPDATES):
        sd = np.sqrt(variance[blocks])
        inverse = np.linalg.inv(products * np.outer(sd, sd) + np.eye(len(sd)))
        coef = sd * (inverse @ (sd * score))
        df = np.bincount(blocks, 1 - np.diag(inverse))
        variance = np.bincount(blocks, coef**2) / np.maximum(df, _TINY)
        variance = np.minimum(variance, _MOST_VARIANCE)
    return (variance * (df > _LEAST_BLOCK))[blocks], df * (df > _LEAST_BLOCK)


@dataclass(frozen=True)
class Screen:
    problem: Problem
    #: The prior with only linear terms, and the groups whose effects go with it.
    linear: Prior
    groups: list[Factor]

    @cached_property
    def _rows(self) -> Array:
        """A systematic sample of the rows in some answer, whatever their order."""
        rows = self.problem.shuffled[self.problem.heard_of[self.problem.shuffled]]
        return np.sort(rows[:: -(-len(rows) // SAMPLE_ROWS)])

    @cached_property
    def _linear_columns(self) -> Array:
        return side_by_side([term.dense() for term in self.linear.terms])

    def _swept(self, columns: Array, rows: Array | slice) -> Array:
        """Leave the columns' group means to the effects."""
        return sweep([factor.among(rows) for factor in self.groups], columns, 1e-6)

    @cached_property
    def _candidates(self) -> tuple[Curves, Array]:
        values = settled(column_values(self.problem, self._rows))
        columns = _strongest_columns(values, self.linear.index[self._rows])
        values = values[:, columns]
        curves = Curves.of(columns, values, min(len(columns), _MOST_INTERACTING))
        return curves, self._swept(curves.raw(values), self._rows)

    def choose(self, prior: Prior, posterior: Array) -> Choice | None:
        """Return the curves that a fit calls for, or None if its index stays linear."""
        (curves, raw), rows = self._candidates, self._rows
        if not raw.size:
            return None
        mean, variance = moments(posterior[rows], prior.places)
        before, whole = (part[rows] for part in prior.moments)
        precision = np.clip(whole - variance, _TINY, 1)
        pulls = precision * (prior.index - prior.offset)[rows] + mean - before
        # The linear terms are free, so only what they cannot mimic counts.
        x = np.column_stack([np.ones(len(rows)), self._linear_columns[rows]])
        weighted = x.T * precision
        raw = raw - x @ (
            np.linalg.pinv(weighted @ x, hermitian=True) @ (weighted @ raw)
        )
        products, score, blocks = (raw.T * precision) @ raw, pulls @ raw, curves.blocks
        members = [blocks == block for block in np.unique(blocks)]
        best = max(_evidence(products[np.ix_(m, m)], score[m]) for m in members)
        if best < _EVIDENT + np.log(len(members)) / 2:
            return None
        variances, df = _prior_variances(products, score, blocks)
        sd = np.sqrt(variances)
        sizes, axes = np.linalg.eigh(products * np.outer(sd, sd))
        mixing = sd[:, None] * axes[:, sizes > _LEAST_DIRECTION]
        return Choice(curves.mixed(mixing), df) if mixing.size else None

    def with_curves(self, choice: Choice, prior: Prior) -> Prior:
        """Add the curves to the linear terms, starting nearest to another's index."""
        values = column_values(self.problem, slice(None))[:, choice.curves.columns]
        x, index = self._linear_columns, prior.index - prior.offset
        columns = self._swept(choice.curves(values, table_type(len(x))), slice(None))
        inverse = np.linalg.inv(gram(x) + np.diag(self.linear.precision))
        products = total(lambda rows: cross(x[rows], columns[rows]), len(x))
        mean = dot(columns.T, np.full(len(x), 1 / len(x)))[:, None]
        slopes = (inverse @ products).T.astype(x.dtype)
        fill(columns, lambda rows: (columns[rows].T - mean - slopes @ x[rows].T).T)
        ridge = gram(columns) + np.eye(columns.shape[1])
        own = np.linalg.solve(ridge, dot(columns.T, index))
        coef = np.r_[inverse @ dot(x.T, index), own]
        curved = self.linear.with_terms([Term(LOCATION, columns, CURVES)])
        return prior.changed(terms=curved.terms, variances=curved.variances, coef=coef)
