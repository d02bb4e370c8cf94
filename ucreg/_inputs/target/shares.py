"""Fill in a distribution from the means of equal classes, such as deciles."""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy import interpolate, optimize, special

from ..._checks.messages import few
from ..._typing import Array
from ...exceptions import InputError
from ..columns import as_floats
from .cells import Cells, Tail
from .labels import read_labels
from .suspicions import ROUNDING, doubt_counts, is_whole
from .tables import bend, steps_within

#: The share of an end class beyond the start of each of its parts. The last is a
#: power law, which for the whole class would overstate the spread of most incomes.
_PARTS = np.array([1, 0.5, 0.25, 0.1])
#: Quadrature nodes enough for a Pareto exponent down to about 1.05.
_NODES = 40
#: A class's size or its edges in percent, as in "Top 10%", "50-90%" or "p50p90".
_PERCENT = re.compile(
    r"(?:(#)\D{1,6})?(#) ?(?:%|per ?cent)|\bp(#)\W*p(#)".replace("#", r"\d+(?:\.\d+)?")
)


def _refuse_unequal(labels: pd.Index) -> None:
    size = 100 / max(len(labels), 1)
    for k, label in enumerate(labels):
        if match := _PERCENT.search(str(label).lower()):
            last = float([number for number in match.groups() if number][-1])
            if np.abs(size * np.array([1, k, k + 1]) - last).min() > 1:
                raise InputError(
                    f"shares must be of equal classes, poorest first, but {label!r} is "
                    f"not one of {len(labels)} such: {few(labels, 12)}. Leave out any "
                    "row that overlaps others, such as the top 5%. For unequal ones, "
                    "give their limits to Marginal.from_quantiles, with mean=."
                )


def read_shares(shares: Any, mean: float) -> Array:
    """Give each class's mean."""
    if isinstance(shares, pd.Series):
        summaries = [
            isinstance(x, str)
            and x[:1].isalpha()
            and not any(map(str.isdigit, x))
            and read_labels([x])[0] in ("total", "statistic")
            for x in shares.index
        ]
        shares = shares[~np.array(summaries, dtype=bool)]
        _refuse_unequal(shares.index)
    given = as_floats(shares, "shares")
    if len(given) < 3 or not np.isfinite(given).all():
        raise InputError(
            "shares needs a finite number for each of three or more equal classes; got "
            f"{few(given, 20)}."
        )
    if (np.diff(given) < 0).any() or given[0] == given[-1]:
        raise InputError(
            f"shares must rise from the poorest class to the richest; got "
            f"{few(given, 20)}. Put them in that order, and leave out any row that is "
            "not one of the equal classes, such as a total or the top 5%."
        )
    average = given.mean()
    if abs(average - mean) <= ROUNDING * max(abs(mean), 1e-9 * np.ptp(given)):
        return given * mean / average if mean else given - average
    if average * mean <= 0:
        raise InputError(
            f"mean={mean:g} is impossible for shares that add up to {given.sum():g}."
        )
    if not is_whole(given.sum()):
        doubt_counts(
            f"shares adds up to {given.sum():,.6g}, not 1 or 100, and averages "
            f"{average:,.6g}, not mean={mean:g}. Check that it has every class and no "
            "Total row, and that it is neither cumulative nor the classes' upper "
            "limits. If it holds the classes' totals, divide it by its sum.",
        )
    return given * mean / average


def _split_end(means: Array) -> tuple[Array, Array]:
    """Cut the last of some rising or falling means into parts: their means and shares.

    With z the normal score and t minus the log of the share beyond, the last three
    means fix the quantiles exp(a + b z + c t): lognormal if c = 0, and Pareto if b = 0.
    Where a mean is not positive, the quantiles are a + b z + c t. A tail that would be
    shorter than with c = 0 gets that instead, through the last two means.
    """
    last, whole = means[-3:], (means[-1:], np.ones(1))
    if not np.diff(last).all():
        return whole
    side, scale = np.sign(last[2] - last[1]), np.ptp(last)
    nodes, weights = special.roots_laguerre(_NODES)
    link, inverse = (np.log, np.exp) if last.min() > 0 else (np.positive, np.positive)

    def model(parameters: Array, beyond: Array) -> Array:
        a, b, c = [*parameters, 0][:3]
        t = nodes - np.log(beyond / len(means))[:, None]
        totals = beyond * (inverse(a - b * special.ndtri_exp(-t) + c * t) @ weights)
        return np.diff(totals, append=0) / np.diff(beyond, append=0)

    def fit(k: int) -> optimize.OptimizeResult:
        wanted, beyond = link(last[-k:] / scale), np.arange(k, 0, -1)
        start = [wanted[0], 0, 0][:k]
        return optimize.root(lambda p: link(model(p, beyond)) - wanted, start)

    with np.errstate(all="ignore"):
        found = fit(3)
        found = found if found.success and side * found.x[2] > 0 else fit(2)
        parts, shares = scale * model(found.x, _PARTS), -np.diff(_PARTS, append=0)
        in_order = (side * np.diff(parts, prepend=last[1]) > 0).all()
    if not (found.success and in_order) or (parts.min() < 0 <= last.min()):
        return whole
    return parts + (last[2] - parts @ shares), shares


def _edges(means: Array, cuts: Array) -> Array:
    """Interpolate the quantiles between classes, against normal scores."""
    z = special.ndtri(cuts)
    scores = -np.diff(np.exp(-(z**2) / 2)) / np.diff(cuts) / np.sqrt(2 * np.pi)
    edges = interpolate.PchipInterpolator(scores, means)(z[1:-1])
    k = int(np.searchsorted(means, 0, side="right"))
    x, y = scores[k:], means[k:]
    if len(np.unique(y)) > 2 and bend(x, np.log(y)) < bend(x, y):
        edges[k:] = np.exp(interpolate.PchipInterpolator(x, np.log(y))(z[k + 1 : -1]))
    if means[0] == 0:
        edges[0] = 0  # A poorest class with nothing has no debts either.
    return np.clip(edges, means[:-1], means[1:])


def fill_shares(means: Array) -> tuple[Cells, list[Tail]]:
    """Give cells that have each class's mean, and the tails of the end classes."""
    (poor, below), (rich, above) = _split_end(means[::-1]), _split_end(means)
    mass = np.r_[below[::-1], np.ones(len(means) - 2), above] / len(means)
    means = np.r_[poor[::-1], means[1:-1], rich]
    edges = _edges(means, np.r_[0, mass[:-1].cumsum(), 1])
    low, high = np.r_[-np.inf, edges], np.r_[edges, np.inf]
    spread = (low < means) & (means < high)
    parts = [Cells.points(means[~spread], mass[~spread])]
    if (inner := spread & np.isfinite(high - low)).any():
        start, width = low[inner, None], (high - low)[inner, None]
        # The quantile function start + width * u**p has its mean at width / (p + 1).
        p, u = width / (means[inner, None] - start) - 1, steps_within(len(start))
        bounds = start + width * u**p
        centres = start + width * np.diff(u ** (p + 1)) / (p + 1) / np.diff(u)
        fields = (
            bounds[:, :-1],
            bounds[:, 1:],
            np.outer(mass[inner], np.diff(u)),
            centres,
        )
        parts.append(Cells(*(field.ravel() for field in fields)))
    tails = [
        Tail(
            edges[k],
            mass[k],
            side,
            min(edges[k], means[k]) > 0,
            abs(means[k] - edges[k]),
            doubt=0.0,
        )
        for k, side in ((0, -1), (-1, 1))
        if spread[k]
    ]
    return Cells.join([*parts, *(tail.cells() for tail in tails)]), tails
