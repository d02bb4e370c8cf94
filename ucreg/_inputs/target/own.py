"""Estimate the target's distribution from the rows' own answers.

The line is cut into ranges at the brackets' ends. Their shares are Turnbull's (1976)
self-consistent ones, under a model in which a row's chance of range r is proportional
to exp(a_r + s_r x'b), for the range's normal score s_r. So those who give no answer are
taken to be like the others with the same features x.

Within a range, the exact values show the shape if there are enough. Otherwise it is
filled in as a published table's bracket is.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from ..._checks.messages import counted, few
from ..._data.distribution import Distribution
from ..._data.own import Bounds, EstimatedTarget
from ..._numerics.matrices import gram, whiten
from ..._numerics.normal import density
from ..._typing import Array
from ...exceptions import InputError
from .cells import Cells, Tail
from .provenance import Provenance
from .reading import Target
from .tables import fill_brackets

#: More ends than this differ by row, and only these quantiles of them cut the line.
_MOST_ENDS, _OF_ENDS = 30, np.arange(0.5, 8) / 8
#: The exact values cut it too, and more finely in the tails.
_OF_VALUES = special.ndtr(np.linspace(-2.8, 2.8, 15))
#: So many exact values in a range show its shape.
_ENOUGH = 10
#: The prior variance of each a and of each whitened b, which keeps them finite.
_VARIANCE = 9.0
#: The scores s, and the shape within ranges, are taken from the last of so many fits.
_FITS = 3


@dataclass(frozen=True)
class _Ranges:
    edges: Array
    #: Marks the ranges whose exact values are all that there is to know of their shape.
    shown: Array

    @classmethod
    def of(cls, bounds: Bounds) -> "_Ranges":
        brackets, values = bounds.at(bounds.bracketed), bounds.lower[bounds.exact]
        ends = np.r_[brackets.lower, brackets.upper]
        cuts = ends[np.isfinite(ends)]
        if len(np.unique(cuts)) > _MOST_ENDS:
            cuts = np.quantile(cuts, _OF_ENDS, method="nearest")
        every = np.r_[ends, values, np.nextafter(values, np.inf)]
        edges = np.unique(np.r_[cuts, every.min(), every.max()])
        place, size = np.searchsorted(edges, values, "right") - 1, len(edges) - 1
        shown = bounds.n_exact_between(edges[:-1], edges[1:]) >= _ENOUGH
        started = np.searchsorted(np.sort(brackets.lower), edges[1:])
        shown |= started == np.searchsorted(
            np.sort(brackets.upper), edges[:-1], "right"
        )
        least = np.full(size, np.inf)
        np.minimum.at(least, place, values)
        inner = values[shown[place] & (values > least[place])]
        finer = edges
        if len(inner):
            finer = np.union1d(edges, np.quantile(inner, _OF_VALUES, method="nearest"))
        return cls(finer, shown[np.searchsorted(edges, finer[:-1], "right") - 1])

    def __len__(self) -> int:
        return len(self.shown)

    def of_values(self, values: Array) -> Array:
        return np.searchsorted(self.edges[1:-1], values, "right")

    def inside(self, bounds: Bounds, guess: Cells | None) -> Array:
        """Return the part of each range that each row's bounds hold."""
        ends = np.array([bounds.lower, bounds.upper])
        knots = np.unique(np.r_[ends.ravel(), self.edges])
        under = np.linspace(0, 1, len(knots))
        if guess is not None:  # A trace of the ends' own ranks keeps it rising.
            under = np.interp(knots, *guess.knots()) + 0.01 * under
        at_edges = under[np.searchsorted(knots, self.edges)]
        low, high = under[np.searchsorted(knots, ends)][..., None]
        parts = high.clip(at_edges[:-1], at_edges[1:])
        parts -= low.clip(at_edges[:-1], at_edges[1:])
        parts /= np.diff(at_edges)
        parts[bounds.exact, self.of_values(bounds.lower[bounds.exact])] = 1
        return parts

    def held_by(self, bounds: Bounds) -> Array:
        """Mark the ranges that have people. The outermost need someone who said so."""
        allowed = self.inside(bounds.at(bounds.answered), None) > 0
        first, last = (
            allowed.argmax(axis=1),
            len(self) - 1 - allowed[:, ::-1].argmax(axis=1),
        )
        number = np.arange(len(self))
        return allowed.any(axis=0) & (number >= last.min()) & (number <= first.max())


class _Shares(NamedTuple):
    values: Array
    #: Each row's influence on them.
    influence: Array


def _fit_shares(likelihood: Array, x: Array, weights: Array, shares: Array) -> _Shares:
    """Fit by weighted maximum likelihood, with the normal scores of some `shares`."""
    under = special.ndtri(np.cumsum(shares)[:-1].clip(1e-9, 1 - 1e-9))
    scores = -np.diff(density(under), prepend=0, append=0) / np.maximum(shares, 1e-9)
    size, precision = len(shares), 1 / (_VARIANCE * len(x))

    def chances(coef: Array) -> tuple[Array, Array]:
        prior = special.softmax(coef[:size] + np.outer(x @ coef[size:], scores), axis=1)
        return prior, prior * likelihood / np.sum(prior * likelihood, 1, keepdims=True)

    def row_scores(prior: Array, posterior: Array) -> Array:
        return np.c_[posterior - prior, x * ((posterior - prior) @ scores)[:, None]]

    def covariance(own: Array) -> Array:
        """Average the rows' covariances of the sufficient statistics."""
        with_scores = own * (scores - (own @ scores)[:, None])
        cross = (with_scores.T * weights) @ x
        of_ranges = np.diag(weights @ own) - gram(own, weights)
        of_x = gram(x, weights * (with_scores @ scores))
        return np.block([[of_ranges, cross], [cross.T, of_x]])

    def loss(coef: Array) -> tuple[float, Array]:
        prior, posterior = chances(coef)
        value = precision * coef @ coef / 2 - weights @ np.log(
            np.sum(prior * likelihood, 1)
        )
        return value, precision * coef - weights @ row_scores(prior, posterior)

    def information(coef: Array) -> Array:
        before, after = map(covariance, chances(coef))
        return before - after + precision * np.eye(len(coef))

    start, exactly = np.zeros(size + x.shape[1]), {"gtol": 1e-8}
    coef = optimize.minimize(
        loss, start, method="trust-exact", jac=True, hess=information, options=exactly
    ).x
    prior, posterior = chances(coef)
    effects = np.linalg.solve(information(coef), covariance(posterior)[:, :size])
    rows = posterior - weights @ posterior + row_scores(prior, posterior) @ effects
    return _Shares(weights @ posterior, weights[:, None] * rows)


def _guess(ranges: _Ranges, shares: Array) -> tuple[Cells, list[Tail]]:
    finite = ranges.edges[np.isfinite(ranges.edges)]
    closed = np.isfinite(np.diff(ranges.edges))
    if not shares[closed].any():
        raise InputError(
            f"bounds has only the ends {few(finite)}, with nobody between two of them, "
            "so it does not show the target's spread. Give a target."
        )
    return fill_brackets(ranges.edges, shares, None, None)


def _fit(
    bounds: Bounds, x: Array, weights: Array, ranges: _Ranges
) -> tuple[_Shares, Cells | None, list[Tail]]:
    guess, tails = None, list[Tail]()
    held = ranges.held_by(bounds)
    shares = _Shares(held / held.sum(), np.zeros((len(x), len(ranges))))
    for _ in range(_FITS):
        likelihood = bounds.likelihood(ranges.inside(bounds, guess))[:, held]
        found = _fit_shares(likelihood, x, weights, shares.values[held])
        shares.values[held], shares.influence[:, held] = found
        if not ranges.shown.all():
            guess, tails = _guess(ranges, shares.values)
    return shares, guess, tails


def of_own_answers(
    bounds: Bounds, features: Array, weights: Array
) -> tuple[Target, EstimatedTarget]:
    """`features` are standardised, and `weights` sum to one."""
    ranges, rows = _Ranges.of(bounds), np.flatnonzero(bounds.exact)
    shares, guess, tails = _fit(bounds, whiten(features)[0], weights, ranges)

    # Exact values stand for all of a range that they show, and else for themselves.
    values, place = bounds.lower[rows], ranges.of_values(bounds.lower[rows])
    told = np.bincount(place, weights[rows], len(ranges))
    scale = np.where(ranges.shown, shares.values / (told + 1e-300), 1)
    left = np.where(ranges.shown, 0, np.maximum(shares.values - told, 0))
    mass = weights[rows] * scale[place]
    points, masses = values, mass
    if guess is not None:
        filled = (
            guess.mass * (left / (shares.values + 1e-300))[ranges.of_values(guess.mean)]
        )
        points, masses = (
            np.r_[values, guess.mean[filled > 0]],
            np.r_[mass, filled[filled > 0]],
        )
    raw, atom = np.unique(points, return_inverse=True)
    if len(raw) < 2:
        raise InputError(f"bounds has only the value {raw[0]:g}; the target must vary.")
    count = np.bincount(atom[: len(rows)], minlength=len(raw))
    total, size = np.bincount(atom, masses / masses.sum()), int(bounds.answered.sum())
    noise = np.where(count, total**2 / np.maximum(count, 1), total / size)
    distribution = Distribution(raw, total, noise, 1 - 1 / np.maximum(count, 1), raw)

    ends = {-1: 0, 1: -1}
    guessed = tuple(tail for tail in tails if not ranges.shown[ends[tail.side]])
    origin = Provenance(f"from {counted(size, 'own answer')}", size, guessed)
    if not ranges.shown[0]:
        origin = replace(origin, brackets=(ranges.edges, shares.values))
    closed = ~ranges.shown & np.isfinite(np.diff(ranges.edges))
    origin = replace(origin, filled=np.c_[ranges.edges[:-1], ranges.edges[1:]][closed])
    estimated = EstimatedTarget(
        ranges.of_values(raw), shares.influence, rows, atom[: len(rows)], mass
    )
    return Target(distribution, origin, (raw[0], raw[-1])), estimated
