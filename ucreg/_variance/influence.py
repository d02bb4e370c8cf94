"""The linearised effects on an estimate, which are all that a method hands on."""

from dataclasses import dataclass, field

import numpy as np

from .._typing import Array


@dataclass(frozen=True)
class Influence:
    """First-order effects on the whitened coefficients, which are in columns."""

    #: The effect of each row, with that of its answers. They sum to about zero.
    rows: Array
    #: What the answers add to the variance of the rows' total. An answer ties its rows
    #: together, so their clusters' totals are not independent.
    dependence: Array | float = 0.0
    #: The least fraction of the variance of the rows' total that `dependence` can
    #: leave. Its estimate is noisy, and could otherwise leave none.
    least_left: float = 0.0
    #: Effects that are independent of the rows and of each other, by their source, such
    #: as the target's values. Each is that of a change of one standard deviation.
    others: dict[str, Array] = field(default_factory=dict)
    #: The whitened design, and whether its leverage has shrunk the residuals in `rows`.
    design_matrix: Array | None = None
    shrunk: bool = False
    #: What the variance of the rows' total would be, were they the whole population:
    #: the error of the answers alone. Without it, no sampling fraction is applied.
    in_a_census: Array | None = None
    #: The degrees of freedom, if fewer rows than all carry the variance.
    df: float = np.inf
