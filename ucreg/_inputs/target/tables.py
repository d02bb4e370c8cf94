"""Fill in a published table of brackets, or a top-coded sample."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import interpolate, optimize, special

from ..._typing import Array
from ...exceptions import InputError, InputWarning, _warn
from .cells import Cells, Tail

#: A tail matched to a mean keeps at least this part of its guessed length.
_SHORTEST_TAIL = 0.1
#: Leaning this far takes the middle of every bracket to within an eighth of its edge.
_STEEP_TILT = 2
#: Fewer people than this may lie there by chance.
_TOO_MANY_TO_LEAN = 100
#: A narrow top bracket this many times as dense as the one below is a heap at its edge.
_HEAPED = 3
#: A table thins out if its last bracket but one has under this part of the peak
#: density.
_THINNED = 0.5
#: It stops thinning if the top bracket keeps this part of the density below it.
_LEVEL = 0.8
#: In a wide top bracket with a smaller share, or fewer people, that is often chance.
_LARGE_SHARE, _MANY_PEOPLE = 0.02, 30


def steps_within(n_brackets: int) -> Array:
    """Give the places, from 0 to 1, where each bracket is cut into cells."""
    return np.linspace(0, 1, max(2000 // n_brackets, 20) + 1)


def bend(x: Array, y: Array) -> float:
    """Measure how far some rising points are from a straight line."""
    rises = np.diff(y) > 0
    return float(np.log(np.diff(y)[rises] / np.diff(x)[rises]).std())


def _cdf_at(bounds: Array, edges: Array, shares: Array, below: float) -> Array:
    """Interpolate the CDF on the scale where the table is straightest.

    Across a wide bracket near a tail, the CDF bends more than a cubic can. Its normal
    scores, against the value or its logarithm, bend far less.
    """
    wide = np.diff(edges) > 0
    knots, levels = np.unique(edges), below + np.r_[0, shares[wide].cumsum()]
    cdf = interpolate.PchipInterpolator(knots, levels)(bounds)
    inner = (levels > 1e-9) & (levels < 1 - 1e-9)
    x, scores = knots[inner], special.ndtri(levels[inner])
    if not wide.all() or len(np.unique(scores)) < 3:
        return np.asarray(cdf)
    scales = [np.positive, np.log] if x[0] > 0 else [np.positive]
    scale = min(scales, key=lambda scale: bend(scale(x), scores))
    margin = -1e-6 if inner.all() else 1e-6
    if bend(scale(x), scores) + margin < bend(knots, levels):
        between = inner[:-1] & inner[1:]
        curve = interpolate.PchipInterpolator(scale(x), scores)
        cdf[between] = special.ndtr(curve(scale(bounds[between])))
    return np.asarray(cdf)


def _body(edges: Array, shares: Array, below: float) -> Cells:
    """Interpolate the CDF between finite edges. Equal edges make a point mass.

    `below` is the share under the first edge.
    """
    wide = np.diff(edges) > 0
    parts = [Cells.points(edges[:-1][~wide], shares[~wide])]
    if wide.any():
        low, high = edges[:-1][wide], edges[1:][wide]
        steps = steps_within(len(low))
        bounds = low[:, None] + np.outer(high - low, steps)
        cdf = _cdf_at(np.minimum(bounds, edges[-1]), edges, shares, below)
        mass = np.maximum(np.diff(cdf), 0)
        mass *= (shares[wide] / np.maximum(mass.sum(axis=1), 1e-300))[:, None]
        left, right = bounds[:, :-1].ravel(), bounds[:, 1:].ravel()
        parts.append(Cells(left, right, mass.ravel(), (left + right) / 2))
    return Cells.join(parts)


def _leant(body: Cells, edges: Array, tilt: float) -> Cells:
    """Lean the mass of each bracket upwards, or for a negative `tilt` downwards."""
    if not tilt:
        return body
    knots = np.unique(edges)
    bracket = np.clip(np.searchsorted(knots, body.mean) - 1, 0, len(knots) - 2)
    start, width = knots[bracket], np.diff(knots)[bracket]
    place = np.clip((np.array([body.low, body.high, body.mean]) - start) / width, 0, 1)
    low, high, mean = start + width * special.expit(special.logit(place) + tilt)
    return Cells(low, high, body.mass, mean)


def _nominal_end(body: Cells, inner: float, outer: float) -> tuple[Cells, Tail | None]:
    """Swap a closed end bracket for a tail, if the rest thins out well inside it.

    An outer edge is often nominal, as in "0 to 15" where nobody has under 10.
    """
    side, reach = int(np.sign(outer - inner)), abs(outer - inner)
    own = side * (body.mean - inner) > 0
    rest, mass = body.select(~own), float(body.mass[own].sum())
    if not 0 < mass < 0.5 or rest.mass.sum() < 0.2 or not np.ptp(rest.mean):
        return body, None
    tail = replace(Tail.guess(rest, inner, mass, side), reach=reach)
    filled = abs(body.select(own).total / mass - inner)
    return (rest, tail) if tail.excess < 0.7 * filled else (body, None)


def _is_crowded(edges: Array, shares: Array, n: int | None) -> bool:
    """Tell whether the rest of the table shows its top bracket to be too narrow."""
    widths = np.diff(edges)
    wide = np.isfinite(widths) & (widths > 0) & (shares > 0)
    if not wide[-1] or wide.sum() < 3:
        return False
    widths, density, top = widths[wide], shares[wide] / widths[wide], shares[-1]
    narrower = widths[-1] < widths[-2] and not np.isclose(widths[-1] / widths[-2], 1)
    if narrower and density[-1] > _HEAPED * density[-2]:
        return True
    falls = (np.diff(density[-4:-1]) < 0).all()
    thins = falls and density[-2] < _THINNED * density.max()
    stops = narrower or density[-1] > _LEVEL * density[-2]
    if not (thins and stops) or top < max(_LARGE_SHARE, _MANY_PEOPLE / (n or np.inf)):
        return False
    start = int(np.isinf(edges[0]))
    body = _body(edges[start:-1], shares[start:-1], shares[:start].sum())
    return bool(Tail.guess(body, edges[-2], top, 1).excess > widths[-1])


def warn_of_closed_top(edges: Array, shares: Array, n: int | None) -> None:
    if _is_crowded(edges, shares, n):
        _warn(
            f"The top bracket holds {shares[-1]:.1%} of people between "
            f"{edges[-2]:,.8g} and {edges[-1]:,.8g}, more than the rest of the table "
            "leads up to. If that edge is only a convention, every slope is too "
            "small: make it float('inf'), or label the bracket 'or more', and give "
            "mean=.",
            InputWarning,
        )


def _causes(too_low: bool) -> str:
    """Say why a table and its mean may disagree."""
    top = "the top bracket is closed only by convention, and should end at inf; "
    return (
        f"Check whether {top if too_low else ''}the counts are cumulative, out of "
        "order or include a total; and that the mean and the table describe the same "
        "people and use the same units."
    )


def fill_brackets(
    edges: Array, shares: Array, mean: float | None, n: int | None
) -> tuple[Cells, list[Tail]]:
    """Give the cells of a table, and the models of its open ends."""
    used = np.flatnonzero(shares)
    edges, shares = edges[used[0] : used[-1] + 2], shares[used[0] : used[-1] + 1]
    closed = np.isfinite(edges[:-1]) & np.isfinite(edges[1:])
    finite = edges[np.isfinite(edges)]
    if not shares[closed].any() or finite[0] == finite[-1]:
        raise InputError(
            "The table needs people between two different finite edges or quantiles, "
            "to show the target's spread."
        )
    below = 0.0 if closed[0] else shares[0]
    body = _body(finite, shares[closed], below)
    tails = []
    for end, inner, side in ((0, 1, -1), (-1, -2, 1)):
        if not closed[end]:
            tails.append(Tail.guess(body, finite[end], shares[end], side))
            continue
        body, tail = _nominal_end(body, edges[inner], edges[end])
        if tail and side > 0 and tail.reach > 10 * tail.excess:
            tails.append(tail)  # A top this far away says no more than an open one.
        elif tail:
            body = Cells.join([body, tail.cells()])
    if mean is not None:
        filled = shares > 0
        least, most = (shares[filled] @ e[filled] for e in (edges[:-1], edges[1:]))
        if not least < mean < most:
            raise InputError(
                f"mean={mean:g} is impossible: this table's mean lies between "
                f"{least:,.6g} and {most:,.6g}. {_causes(bool(mean >= most))}"
            )
        body, tails = _match_mean(partial(_leant, body, finite), tails, mean, n)
    return Cells.join([body, *(tail.cells() for tail in tails)]), tails


def _match_mean(
    body: Callable[[float], Cells], tails: list[Tail], mean: float, n: int | None
) -> tuple[Cells, list[Tail]]:
    """Reach the mean by the top tail, then the bottom one, then within brackets."""
    tails = list(tails)

    def shortfall(tilt: float) -> float:
        total = body(tilt).total
        return mean - total - sum(tail.mass * tail.mean for tail in tails)

    for k, tail in reversed(list(enumerate(tails))):
        wanted = tail.excess + tail.side * shortfall(0) / tail.mass
        excess = min(max(wanted, _SHORTEST_TAIL * tail.excess), 0.95 * tail.reach)
        if tail.side < 0 and tail.logarithmic:
            excess = min(excess, max(0.8 * tail.edge, tail.excess))
        tails[k] = _stretched(tail, excess, mean)
        if excess == wanted:
            return body(0), tails
    if shortfall(-12) * shortfall(12) > 0:
        raise InputError(
            f"mean={mean:g} could only be reached with nearly everyone at the edge of "
            f"their bracket. {_causes(shortfall(0) > 0)}"
        )
    tilt = optimize.brentq(shortfall, -12, 12)
    # Leaning down is common, as a bottom bracket may be mostly zeros.
    if tilt > _STEEP_TILT and (n or np.inf) >= _TOO_MANY_TO_LEAN:
        _warn(
            f"mean={mean:g} is only reached with most people near the top of their "
            f"bracket. {_causes(True)}",
            InputWarning,
        )
    return body(tilt), tails


def _stretched(tail: Tail, excess: float, mean: float) -> Tail:
    """Give a tail the length that a mean asks for, with a warning if it is absurd."""
    stretched = replace(tail, excess=excess)
    if excess > 10 * max(tail.excess, abs(tail.edge)) and (
        tail.mass * excess > abs(mean) / 2
    ):
        _warn(
            f"mean={mean:g} needs the {tail.mass:.1%} of people beyond "
            f"{tail.edge:,.6g} to average {stretched.mean:,.6g}. Check that the mean "
            "and the table use the same units.",
            InputWarning,
        )
    return stretched


def fill_top(body: Cells, top_code: float, mean: float | None) -> tuple[Cells, Tail]:
    """Spread the mass that `body` lacks over a tail above the top code."""
    tail = Tail.guess(body, top_code, 1 - float(body.mass.sum()), 1)
    if mean is not None:
        coded = body.total + tail.mass * top_code
        if mean <= coded:
            raise InputError(
                f"mean={mean:g} is impossible: the top-coded values already average "
                f"{coded:,.6g}, and the true mean must be larger."
            )
        tail = _stretched(tail, (mean - coded) / tail.mass, mean)
    return Cells.join([body, tail.cells()]), tail
