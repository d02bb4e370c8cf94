"""Pool the levels of a factor in part, if the answers say little of each.

Free coefficients for such levels would fit the answers' noise, and flatten every other
slope. So the levels get effects with one estimated variance, as in a mixed model. The
other columns stay free, and their means in the levels are columns too (Mundlak, 1978),
so that their slopes are still those within the levels.
"""

from collections.abc import Iterator
from functools import lru_cache, partial, reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...._data.factor import Factor, sweep
from ...._data.problem import Problem
from ...._numerics.chunks import Table, stacked
from ...._numerics.products import dense, product, scaled
from ...._typing import Array
from ..cells import centred, dot, moments
from .location import linear_term
from .tilt import LOCATION, Block, Prior, Term

#: Fewer levels could not show their own variance.
_FEWEST_LEVELS = 5
#: Levels are pooled if their sampling variance is over this part of the residual's, on
#: average. Less flattens the other slopes by under 3%.
_WEAK = 0.06
#: In sd of e. Before any answer, levels are expected to differ by this much.
_TYPICAL = 0.5
#: In sd of the weights. A heavier row would have its level's coefficient to itself.
_HEAVIEST = 3


class Dummies(NamedTuple):
    factor: Factor
    #: The positions of its columns, in the design and the further columns of the index.
    columns: list[int]


def _contrast(column: Array) -> Array | None:
    """Number a column's values, if it has two or three, as a dummy or contrast has."""
    low, high = column.min(), column.max()
    place = np.rint((column - low) / (high - low or 1) * 1e5)
    codes = (place > 0).astype(np.int8) + (place == 1e5)
    middle = place[codes == 1]
    return codes if codes.any() and (middle == middle[:1]).all() else None


def _run(contrasts: list[Array | None], start: int, weights: Array) -> Dummies:
    """Return the columns from `start` on, while each adds one level at most."""
    codes, end = np.zeros(len(weights), np.intp), start
    while end < len(contrasts) and (new := contrasts[end]) is not None:
        present = np.bincount(both := 3 * codes + new) > 0
        if end > start and present.sum() > codes.max() + 2:
            break
        codes, end = (np.cumsum(present) - 1)[both], end + 1
    return Dummies(Factor(codes, weights), list(range(start, end)))


def _dummies(problem: Problem) -> Iterator[Dummies]:
    """Find the runs of columns that code one factor."""
    own = problem.basis.standard if problem.unswept is None else problem.unswept.T
    extra = () if problem.index_columns is None else problem.index_columns.T
    contrasts, start = [_contrast(column) for column in (*own, *extra)], 0
    run_from = lru_cache(2)(partial(_run, contrasts, weights=problem.weights))
    while start < len(contrasts):
        run = run_from(start)
        # A rare dummy of its own can pass for one of the factor that follows it.
        if len(run_from(start + 1).columns) >= len(run.columns):
            start += 1
            continue
        if _FEWEST_LEVELS <= len(run.factor) <= len(run.columns) + 1:
            yield run
        start += len(run.columns)


def weak_dummies(problem: Problem, prior: Prior, posterior: Array) -> list[Dummies]:
    """A row's information on its level is the variance that its answers remove."""
    shown = prior.moments[1] - moments(posterior, prior.places)[1]
    return [
        own
        for own in _dummies(problem)
        if np.mean(1 / np.maximum(own.factor.summing @ shown, 1)) > _WEAK
    ]


def pooled_terms(
    problem: Problem, within: Factor | None, weak: list[Dummies]
) -> list[Term]:
    """Return the linear terms of the index, with a block for each of those factors."""
    pooled = [j for own in weak for j in own.columns]
    terms = [free := linear_term(problem, within, True, without=pooled)]
    groups = [*problem.absorbed, *([within] if within else [])]
    weights = problem.weights - problem.weights.mean()
    for number, (factor, _) in enumerate(weak):
        earlier = (f for f, _ in weak[:number] if len(f) == len(factor))
        if any(factor.nested_in(other.codes) for other in earlier):
            continue  # A table's domains may be the levels of a term.
        indicators = sparse.csr_array(factor.summing.T)
        means = factor.means(free.columns)[factor.codes]
        blocks = {"levels": indicators, "means": means - means.mean(axis=0)}
        if problem.weighted:  # As for the free columns.
            standard = np.minimum(weights / weights.std(), _HEAVIEST)
            blocks["weighted levels"] = scaled(indicators, standard)
        for name, columns in blocks.items():
            columns = sweep(groups, dense(columns), 1e-6) if groups else columns
            block = Block(f"{name} {number}", _TYPICAL**2, of_levels=True)
            terms.append(Term(LOCATION, columns, block))
    return terms


def _variances(terms: list[Term], covariance: Array) -> Array:
    """Return the variance of each row's sum of some terms."""
    centre = np.concatenate([term.centre for term in terms])
    ends = np.cumsum([len(term.centre) for term in terms])[:-1]

    def of_chunk(rows: slice) -> Array:
        own = [term.columns[rows] for term in terms]
        moves = reduce(np.add, map(product, own, np.split(covariance, ends)))
        parts = zip(own, np.split(moves, ends, axis=1), strict=True)
        return sum((a * b).sum(axis=1) for a, b in parts) - 2 * dot(moves, centre)

    return stacked(of_chunk, terms[0].columns.shape[0]) + centre @ covariance @ centre


def measure_of_integrating(
    prior: Prior, posterior: Table, covariance: Array, compared: Array
) -> Array:
    """Return the measure that gives the score's gain if the levels are integrated out.

    At their mode they fit a part of the answers' noise. Flatter slopes would let them
    fit more of it, so the joint mode is biased towards those. The remedy is Laplace's.
    """
    own, (mean, variance) = prior.of_levels, prior.moments
    places = prior.places.astype(prior.chances.dtype)
    terms = [term for term in prior.terms if term.block.of_levels]
    unsure = _variances(terms, covariance[own][:, own])
    # A row far out may lie wholly in the last cell.
    variance = np.maximum(variance, prior.cells.inner_variance * prior.variance)
    # The prior is for effects in sd of e, and that sd can change once places are fixed.
    penalty = bool(prior.fixed) * (prior.precision * prior.coef**2) @ own
    widening = penalty * prior.weights / (2 * prior.weights @ variance)

    def of_chunk(rows: slice) -> Array:
        chances = prior.chances[rows]
        before = places - mean[rows, None].astype(places.dtype)
        after = places - dot(posterior[rows], places)[:, None]
        # This is the third derivative of the log likelihood in a row's index. In a
        # comparison, the other row's level adds as much again.
        third = dot(posterior[rows] * after, after**2) - dot(
            chances * before, before**2
        )
        pulls = unsure[rows] * third * (1 + compared[rows]) / 2 / variance[rows]
        measure = pulls[:, None] * centred(chances, places)
        measure -= widening[rows, None] * centred(chances, before**2)
        return measure.astype(places.dtype)

    return stacked(of_chunk, len(mean))
