"""The parameters of the answers, each with a name, a range and one prior.

Each is a share x, with the prior Beta(1/2, b). Its square root then has a density
proportional to (1 - x)^(b - 1), whose posterior mode is the estimate. That is exactly
zero where the answers are as well explained without it.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from ..._typing import Array

Values = dict[str, float]


class Parameter(NamedTuple):
    start: float
    #: Beyond this the answers would say next to nothing.
    most: float
    #: The prior's b.
    doubt: float = 1.0


PARAMETERS = {
    # The rate of reversed answers, apart from the slips that repeats have measured.
    "rate": Parameter(start=0.01, most=0.45, doubt=10),
    # s^2 / (1 + s^2), for the sd s of the noise with which a rater sees z.
    "noise": Parameter(start=0.0, most=0.99, doubt=2),
    # How much a rater sees of the differences in z within a heap.
    "detail": Parameter(start=0.5, most=1.0, doubt=2),
    # t / (1 + t), for the margin t within which two rows are "about the same".
    "margin": Parameter(start=0.2, most=0.95),
    # Phi(d / sqrt(2)), for the amount d by which a rater overrates the row shown first.
    "order": Parameter(start=0.5, most=0.99),
    # The chance that two equals are put in order, and not called tied.
    "unmarked": Parameter(start=0.05, most=1.0),
    # The chance of a tie that says nothing, such as "don't know".
    "stray": Parameter(start=0.01, most=0.9, doubt=10),
    # v / (1 + v), for the variance v of the groups' effects.
    "between": Parameter(start=0.3, most=0.99),
}

#: A step takes away at most this part of a parameter, as answers that contradict each
#: other need some of it. It adds at most this part of what is left of its range.
_MAX_FALL, _MAX_RISE = 0.7, 0.3
#: Within this distance of an end of its range, a parameter may step onto it.
_NEAR_END = 1e-3
#: The information of a uniform prior, which keeps a step finite where there is none.
PRIOR_INFORMATION = 12.0
#: Rounds of coordinate descent, which solve a few equations within bounds.
_ROUNDS = 10


def odds(share: float) -> float:
    return share / (1 - share)


def order_effect(share: Array | float) -> Array:
    """Return how far a rater overrates the row shown first, in sd of z."""
    return np.sqrt(2) * special.ndtri(np.maximum(share, _NEAR_END))


def log_prior(name: str, shares: Array) -> Array:
    """Return the log prior density of a parameter's square root."""
    return (PARAMETERS[name].doubt - 1) * np.log1p(-np.minimum(shares, 1 - _NEAR_END))


def newton_step(
    values: Values, names: tuple[str, ...], score: Array, information: Array
) -> Array:
    """Return a bounded step towards the posterior mode of the named parameters."""
    now = np.array([values[name] for name in names])
    _, most, doubt = np.reshape([PARAMETERS[name] for name in names], (-1, 3)).T
    left = np.maximum(1 - now, 1 - _MAX_FALL)
    gradient = score - (doubt - 1) / left
    information = information + PRIOR_INFORMATION * np.eye(len(now))
    lowest = -np.minimum(now, _MAX_FALL * now + _NEAR_END)
    highest = np.minimum(most - now, _MAX_RISE * (most - now) + _NEAR_END)
    step = np.zeros(len(now))
    for k in list(range(len(now))) * _ROUNDS:
        wanted = step[k] + (gradient[k] - information[k] @ step) / information[k, k]
        step[k] = min(max(wanted, lowest[k]), highest[k])
    return step
