"""Approach the true ranks as the answers come to settle the whole order.

Cells cannot tell neighbouring rows apart, but net wins can, if nearly every pair was
asked. With every pair, and no errors, they give the linked fit exactly.
"""

import numpy as np
from scipy import special

from ..._data.factor import Factor
from ..._typing import Array
from .factors.votes import either
from .solve import LatentFit

#: The weight of net wins is a steep power of the fraction of pairs that were asked:
#: 0.43 at nine pairs in ten, and 0.004 at half.
_POWER = 8


def weights(fit: LatentFit, groups: Factor) -> Array:
    """Return how nearly the answers settle the whole order in each row's group."""
    pairs, sizes = fit.problem.pairs, groups.counts
    inside, group = groups.inside(pairs), groups.codes[pairs.first]
    if not fit.problem.ties_are_equal:  # They leave the order of their rows open.
        inside = inside * (1 - pairs.tie_shares)
    asked = np.bincount(group, inside, len(groups))
    # Neighbours near the middle of n normal values are sqrt(2 pi) / n apart.
    noise = np.linalg.norm(
        [fit.noise, fit.given.shared_noise, fit.order_effect, 1e-100]
    )
    blurred = special.ndtr(-np.sqrt(np.pi) / sizes[group] / noise)
    slipped = either(fit.answers.votes.outvoted(pairs), fit.state.values["rate"])
    wrong = either(fit.answers.can_slip * slipped, blurred) * (1 - pairs.tie_shares)
    wrong = np.bincount(group, inside * wrong, len(groups)) / np.maximum(asked, 1)
    fraction = np.where(sizes > 1, asked / np.maximum(sizes * (sizes - 1) / 2, 1), 1)
    return (fraction**_POWER * np.exp(-wrong * sizes))[groups.codes]


def net_wins(fit: LatentFit) -> Array:
    """Number the rows in the order of their wins less their losses, equals alike."""
    pairs = fit.problem.pairs
    wins = pairs.row_totals(pairs.net / pairs.count, fit.problem.n_rows, -1)
    return np.unique(wins.round(9), return_inverse=True)[1]
