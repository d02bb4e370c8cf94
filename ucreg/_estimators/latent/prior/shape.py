"""The terms that let the residual's distribution depend on the features.

Four functions are polynomials in the residual e = z - index. They change its spread,
its skewness and its higher moments in turn. They are orthonormal under the normal
density, as Hermite's are, but in a bounded function of e, so that no tail runs away.

Four more are ramps in the normal score: from each outer decile, and from each outer
fortieth. Who is in such a far tail weighs heavily on a mean, yet few answers bear on
it. In some populations the features go on mattering there, and in others they stop. So
the prior halves the index's slope in the far tails, and the intervals allow for both.
Own answers can say who is there, and these terms are then estimated too.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse, special

from ...._data.problem import Problem
from ...._numerics.chunks import table_type
from ...._numerics.matrices import whiten
from ...._numerics.normal import density
from ...._numerics.products import scaled
from ...._typing import Array
from ..cells import dot
from .location import all_columns
from .tilt import LOCATION, Block, Prior, Term

SPREAD = "spread"
_MOMENTS = SPREAD, "skewness", "kurtosis", "fifth moment"
#: Before any answer, a typical row's sd of e is within 13% of the average, and its odds
#: of being in an outer percentile within a factor of two. A table's domains are being
#: compared for their inequality, so theirs may well be twice the average.
_BY_INDEX, _BY_FEATURES = Block("by index", 0.1**2), Block("by features", 0.1**2)
#: The bulk of the rows decides the higher moments, but they act most in the tails. So a
#: looser prior would carry the bulk's every quirk to where no answer can check it.
_HIGHER = Block("higher moments", 0.1**2, most=1)
_TAILS = Block("tails", 0.6**2)
_FAR_TAILS = Block("far tails", 0.6**2, held=True, like="tails")
_FADING = Block("fading", 0.3**2, mean=-0.5, held=True)
_DOMAINS = Block("domains", 0.5**2)
#: A minimum wage or a pay scale gives a domain a shape that no moments describe. So if
#: the domains are few, each one's log odds may step at some ranks, over this width in
#: normal scores. Own answers show those shapes directly.
_STEPS, _FEW_DOMAINS = Block("domains' steps", 0.3**2), 10
_STEPS_AT, _STEP_WIDTH = (0.04, 0.1, 0.2, 0.4, 0.6, 0.8, 0.9, 0.96), 0.2
#: The slope of the log odds of withholding a value, in the value's normal score, and
#: the changes in that slope at each of some scores.
_WAYS, _BENDS = Block("ways of answering", 1.5**2), Block("their bends", 0.5**2)
_WAYS_BEND_AT = -2, -1.3, -0.5, 0.5, 1.3, 2
#: Each moment's prior variance is this fraction of the last one's. Its values in the
#: tails are about three times the last one's, so that none dominates the others there.
_DECAY = 0.1
#: In sd of e. Few rows lie beyond it, so the answers say next to nothing there.
_BOUND = 4.0
#: In sd of e. The functions of e round the index to this, so that rows share them.
_BIN = 0.01
#: The normal scores at which ramps start.
_TAIL_START, _FAR_START = 1.3, 2.0
#: A ramp has a bend of this half-width. The first levels off as the second takes over.
_RAMP_BEND = 0.3
#: So many own answers that start in that bend, or beyond it, look into a ramp.
_LOOKS = 10
#: In sd. Rows further out than this take their shape from those that are this far out.
_FARTHEST = 1.5
#: More features than this move only the location and the spread, which bounds the cost.
_MANY_FEATURES = 30


def _powers(e: Array) -> list[Array]:
    bounded = _BOUND * np.tanh(e / _BOUND)
    powers = [bounded * bounded]
    while len(powers) < len(_MOMENTS):
        powers.append(powers[-1] * bounded)
    return [e, *powers]


def _moment_functions(e: Array) -> dict[str, Array]:
    grid = np.linspace(-7, 7, 43)
    root = np.linalg.cholesky(np.cov(_powers(grid), aweights=density(grid), ddof=0))
    functions = np.tensordot(np.linalg.inv(root)[1:], _powers(e), 1)
    return dict(zip(_MOMENTS, functions, strict=True))


def _ramp(scores: Array, start: float) -> Array:
    return (scores - start + np.hypot(scores - start, _RAMP_BEND)) / 2


def _polynomials(index: Array) -> Array:
    """Return a bounded index's first three powers, made orthonormal in that order."""
    bounded = np.tanh((index - index.mean()) / (index.std() + 1e-100) / _FARTHEST)
    return whiten(np.cumprod([bounded] * 3, axis=0).T)[0]


def _bounded(features: Array) -> Array:
    """Whiten the features, and scale them so that an average row has length one."""
    white = whiten(features, table_type(len(features)))[0]
    lengths, usual = np.sqrt(dot(white, white)), np.sqrt(max(white.shape[1], 1))
    white /= np.maximum(lengths / _FARTHEST, usual)[:, None]
    return white


def _vary_within(indicators: Array, columns: Array) -> Array:
    """Mark the columns that are more than the domains, which have their own terms."""
    totals, squares = indicators.T @ columns, dot(columns.T, columns.T)
    outside = columns[~indicators.any(axis=1)]
    between = (1 / indicators.sum(axis=0)) @ totals**2 + dot(outside.T, outside.T)
    return between < (1 - 1e-9) * squares


def _domain_terms(indicators: Array, index: Array) -> list[Term]:
    """Give each domain its own spread, and its own slope on a column of the index."""
    own = sparse.csr_array(indicators)
    terms = [Term(SPREAD, own, _DOMAINS)]
    for column in index.T:
        within = column - own @ (own.T @ column / own.sum(axis=0))
        terms.append(Term(LOCATION, scaled(own, within), _DOMAINS))
    return terms


def _tail_blocks(problem: Problem, sign: int) -> list[Block]:
    """Return one side's blocks. Own answers estimate those ramps that they look into.

    A ramp inside one bracket would be fitted to that bracket's share alone, and would
    then move the values within it on no evidence.
    """
    blocks = [_TAILS, _FAR_TAILS, _FADING]
    if problem.own is None:
        return blocks
    ranks = problem.own.ranks_in(problem.target).clip(0, 1)
    inner = np.min(sign * special.ndtri(ranks), axis=0)
    near, far = (
        np.sum(inner > start - _RAMP_BEND) >= _LOOKS
        for start in (_TAIL_START, _FAR_START)
    )
    free = near or len(problem.contrasts) > 0, far, far
    return [
        block._replace(
            name=block.name if own else f"held {block.name}", held=not own, like=None
        )
        for block, own in zip(blocks, free, strict=True)
    ]


def with_shape(prior: Prior, problem: Problem, by_index: bool) -> Prior:
    """Add the shape, about the index as it stands.

    It depends on the features and, if `by_index`, on their index. A function of an
    index that was fitted closely to these residuals would fit them again, so the
    effects of groups and of pooled levels are left out of that.
    """
    features, domains = all_columns(problem), problem.domains
    if domains is not None and domains.shape[1] > _FEW_DOMAINS:
        features = features[:, _vary_within(domains, features)]
    if problem.weighted:
        features = np.column_stack([features, np.log(problem.weights)])
    features, index = _bounded(features), prior.locations(prior.coef * ~prior.of_levels)
    powers = np.asfortranarray(_polynomials(index * by_index), features.dtype)
    few = features if features.shape[1] <= _MANY_FEATURES else features[:, :0]

    centres, bins = np.unique(np.rint(prior.index / _BIN), return_inverse=True)
    functions = _moment_functions(np.add.outer(-_BIN * centres, prior.places))
    terms = [Term(LOCATION, powers[:, 1:], _BY_INDEX)]
    terms += [
        Term(SPREAD, powers[:, :2], _BY_INDEX),
        Term(SPREAD, features, _BY_FEATURES),
    ]
    for order, name in enumerate(_MOMENTS[1:], 1):
        terms += [
            Term(name, own, _HIGHER, _DECAY**order) for own in (powers[:, :2], few)
        ]
    slopes = powers[:, :1] * np.std(index) * np.sqrt(prior.variance)
    for side, sign in ("top", 1), ("bottom", -1):
        near, far, scores = side, f"far {side}", sign * prior.cells.scores
        functions[near] = np.tanh(_ramp(scores, _TAIL_START))
        functions[far] = _ramp(scores, _FAR_START)
        near_tails, far_tails, fading = _tail_blocks(problem, sign)
        terms += [Term(near, powers[:, :1], near_tails), Term(near, few, near_tails)]
        terms += [Term(far, few, far_tails), Term(far, sign * slopes, fading)]
    if problem.domains is not None:
        terms += _domain_terms(problem.domains, powers[:, :1])
        if problem.own is None and 1 < problem.domains.shape[1] <= _FEW_DOMAINS:
            centred = problem.domains - problem.domains.mean(axis=0)
            for rank in _STEPS_AT:
                above = prior.cells.level_scores - special.ndtri(rank)
                functions[f"step at {rank}"] = special.ndtr(above / _STEP_WIDTH)
                terms.append(Term(f"step at {rank}", centred, _STEPS))
    return replace(prior, bins=bins).with_terms(terms, **functions)


def with_ways(prior: Prior, ways: Array) -> Prior:
    """Let the chance of each way of answering be a curve in the value itself.

    The target shows that curve, as those who withhold a value must make up what the
    others lack. It is the additive nonignorable model (Hirano, Imbens, Ridder and
    Rubin, 2001). A heap at the bottom, such as zero, may break that curve.
    """
    scores = prior.cells.level_scores
    bends = {
        f"bend at {knot}": _ramp(np.sign(knot) * scores, abs(knot))
        for knot in _WAYS_BEND_AT
    }
    main, ways = {"score": scores}, ways - ways.mean(axis=0)
    if prior.cells.in_heap[0]:
        main["lowest value"] = prior.cells.level == 0
    terms = [Term(name, ways, _WAYS) for name in main]
    terms += [Term(name, ways, _BENDS) for name in bends]
    return prior.with_terms(terms, **main, **bends)
