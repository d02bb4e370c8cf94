"""The sandwich covariance: the one way in which influences become a variance.

With G the design's terms for the rows' influences, D their dependence through the
answers, L the correction for leverage and E the other independent effects,

    V = L (G'G + (1 - f) D + f C) L' + E'E.

G has the finite-population correction, for a sampling fraction f. That must not shrink
the error of the answers, so C, the variance that a census would have, puts it back.
Strata differ in f, so it is averaged over the rows that bear on each direction.
"""

from dataclasses import dataclass

import numpy as np

from .._numerics.chunks import fill
from .._numerics.matrices import gram, root, shrinkage
from .._numerics.products import product
from .._typing import Array
from .designs import SamplingDesign
from .influence import Influence


@dataclass(frozen=True)
class Sandwich:
    """V as ``clusters.T @ clusters + rest``, so that a bootstrap can reweight it."""

    #: The clusters' totals, shrunk in the directions in which D is negative.
    clusters: Array
    rest: Array
    df: float
    #: The mean square of G'G over V's part from the rows: how much noisier subtracting
    #: D makes this covariance than an ordinary sandwich.
    noise_ratio: float

    @classmethod
    def of(cls, influence: Influence, sampling: SamplingDesign) -> "Sandwich":
        rows, q = influence.rows, influence.design_matrix
        dependence, census = influence.dependence, np.zeros(1)
        if sampling.finite and influence.in_a_census is None:
            totals = sampling.deviations(rows)
        else:
            totals = sampling.variance_terms(rows, q)
        if influence.in_a_census is not None:
            whole, part = rows.T @ rows, gram(rows, sampling.row_fractions)
            sampled, left = (shrinkage(whole, p, 0) for p in (part, whole - part))
            dependence = left @ (dependence + 0 * whole) @ left.T
            census = sampled @ influence.in_a_census @ sampled.T
        plain = totals.T @ totals
        wanted = plain + dependence
        shrink = shrinkage(plain, wanted, influence.least_left)
        shrunk = shrink @ plain @ shrink.T
        rest = root(wanted - shrunk + census)
        ratio = (np.trace(plain) + 1e-300) / (np.trace(shrunk) + 1e-300)
        if q is not None and influence.shrunk:
            widen = sampling.widening(q)
            shrink, rest = widen @ shrink, widen @ rest
        others = sum(effects.T @ effects for effects in influence.others.values())
        df = min(sampling.df, influence.df)
        fill(totals, lambda rows: product(totals[rows], shrink.T))
        return cls(totals, rest @ rest.T + others, df, float(ratio**2))

    @property
    def covariance(self) -> Array:
        return self.clusters.T @ self.clusters + self.rest
