"""Each row's whole marginal posterior under EP, and EP's site for the shape.

EP keeps only a mean and a variance for each row. Its marginal is better approximated by
putting back, one at a time, the factor that each site stands for (Opper, Paquet and
Winther, 2009; Cseke and Heskes, 2011). With u the row's standardised value,

    posterior(u) is proportional to phi(u) prod_sites (tilted density of u) / phi(u).

For an answer, the tilted distribution is an extended skew-normal. The products are
tabulated at nodes that follow each row's own mean and standard deviation.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import special

from ...._numerics.blocks import blocks
from ...._numerics.matrices import summing_matrix
from ...._numerics.normal import density
from ...._typing import Array
from ..prior.shape import Shape
from ..prior.tilts import NIL, Table, Tilts
from .sites import MOST_NARROWING, MOST_WIDENING, Link, ResidualSite

#: The nodes are 0.55 sd apart in the middle, and reach out to 6 sd.
_EVEN = np.linspace(-1.75, 1.75, 15)
NODES = 2.2 * np.sinh(_EVEN)
_LOG_WEIGHTS = np.log(density(NODES) * np.cosh(_EVEN))[:, None]
#: Keeps the hazard of an answer finite, however unlikely that answer is.
_FARTHEST = 8
#: The nodes cannot resolve a smaller variance of u.
_LEAST_VARIANCE = 0.05
#: The site leaves a row at least this fraction of the normal model's precision.
_LEAST_PRECISION = 0.15


def _log_ratios(link: Link) -> Array:
    """Return the log of each tilted density over the normal one, by link and node."""
    t, flipped = np.clip(link.gap, -_FARTHEST, _FARTHEST), link.flipped
    rho = np.clip(link.correlation, -MOST_NARROWING, MOST_NARROWING)
    kept = 1 - 2 * flipped
    hazard = kept * density(t) / (flipped + kept * special.ndtr(t))
    narrowing = np.clip(hazard * (hazard + t), -MOST_WIDENING, MOST_NARROWING)
    mean, sd, rest = rho * hazard, np.sqrt(1 - rho**2 * narrowing), np.sqrt(1 - rho**2)
    line = np.column_stack([t + rho * mean, rho * sd]) / rest[:, None]
    chance = special.ndtr(line @ [NODES**0, NODES])
    chance *= kept[:, None]
    chance += flipped[:, None] + 1e-100
    logs = np.log(chance)
    logs += np.column_stack([-mean * sd, (1 - sd**2) / 2]) @ [NODES, NODES**2]
    return logs * link.power[:, None]


def log_skews(links: Iterable[Link], n_rows: int) -> Array:
    """Return the log of the answers' factors over their sites, by node and row."""
    total = np.zeros((n_rows, len(NODES)))
    for link in links:
        logs = np.empty((len(link.rows), len(NODES)))
        for block in blocks(len(logs)):
            logs[block] = _log_ratios(Link(*(part[block] for part in link)))
        total += summing_matrix(link.rows, n_rows) @ logs
    return np.ascontiguousarray(total.T)


def _chances_of(logs: Array) -> Array:
    logs = logs + _LOG_WEIGHTS.astype(logs.dtype)
    logs -= logs.max(axis=0)
    chances = np.exp(np.maximum(logs, NIL, out=logs), out=logs)
    return chances / chances.sum(axis=0)


_NORMAL = _chances_of(np.zeros(1))[:, 0]


def standard_moments(chances: Array) -> tuple[Array, Array]:
    """Return the mean and the variance of u."""
    mean = NODES @ chances
    return mean, np.maximum(NODES**2 @ chances - mean**2, _LEAST_VARIANCE)


class Marginals(NamedTuple):
    #: EP's mean and standard deviation of each row's e, and its site for e.
    mean: Array
    sd: Array
    site: ResidualSite
    #: At the nodes: the shape's functions, and the log of the normal over the site.
    table: Table
    unsited: Array

    @classmethod
    def of(
        cls, tilts: Tilts, mean: Array, sd: Array, site: ResidualSite
    ) -> "Marginals":
        slope = sd * (site.precision * (mean - site.mean) - mean)
        bend = sd**2 * (site.precision - 1) / 2
        unsited = np.column_stack([NODES, NODES**2]) @ np.array([slope, bend])
        return cls(mean, sd, site, tilts.at(mean + sd * NODES[:, None]), unsited)

    def chances(self, shape: Shape, skews: Array | float) -> Array:
        """Return the posterior at the nodes, with the prior in place of its site."""
        logs = shape.tilt(self.table)
        logs += self.unsited + skews
        return _chances_of(logs)

    def pulls(self, shape: Shape, skews: Array) -> Array:
        return shape.pulls(self.table, self.chances(shape, skews))

    def slopes(self, shape: Shape, skews: Array) -> Array:
        """Return each function's posterior covariance with e, over EP's variance."""
        chances = self.chances(shape, skews)
        centred = chances * (NODES[:, None] - NODES @ chances)
        return self.table.means(centred) / self.sd

    def matched(self, shape: Shape, step_size: float) -> Array:
        """Move the site towards the prior's moments, given the answers' sites."""
        shift, variance = standard_moments(self.chances(shape, 0))
        site, gain = self.site, (1 / variance - 1 / (_NORMAL @ NODES**2)) / self.sd**2
        precision = np.maximum(site.precision + step_size * gain, _LEAST_PRECISION)
        # The new site has the old one's gradient at the mean, plus a pull.
        gradient = site.precision * (site.mean - self.mean)
        gradient += step_size * shift / (variance * self.sd)
        return np.array([self.mean + gradient / precision, precision])


def quantile_scores(chances: Array, scores: Array) -> Array:
    """Return each row's quantiles of u, at the ranks of some normal `scores`."""
    # Read against the normal's own table, the error of the tabulation cancels.
    normal = special.ndtri(np.cumsum(_NORMAL)[:-1])
    under = np.cumsum(chances, axis=0)[:-1]
    knots = special.ndtri(np.clip(under, 1e-12, 1 - 1e-12))
    above = np.clip((scores[:, None, None] > knots).sum(axis=1), 1, len(knots) - 1)
    low, high = (np.take_along_axis(knots, k, axis=0) for k in (above - 1, above))
    part = np.clip((scores[:, None] - low) / (high - low + 1e-9), -1, 2)
    return normal[above - 1] + part * np.diff(normal)[above - 1]
