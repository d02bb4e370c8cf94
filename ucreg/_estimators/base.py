"""What every estimator gives, and what inference needs from it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from .._estimands.response import MeanModel, Response
from .._typing import Array

if TYPE_CHECKING:
    from .latent.solve import LatentFit


@dataclass(frozen=True)
class Draws:
    """Random weights for a batch of bootstrap replicates, one in each row."""

    nodes: Array
    #: Reweighted probabilities of the target's `merged` atoms.
    mass: Array
    #: The factor by which the variance of `mass` allows for clustered values.
    design_effect: float
    rng: np.random.Generator


def redrawn_masses(
    mass: Array, noise: Array, size: int, rng: np.random.Generator
) -> Array:
    """Give atoms' values Exp(1) weights, whose sum is a gamma variable."""
    noisy = noise > 0
    scale = np.where(noisy, noise / mass, 1)
    drawn = rng.standard_gamma(noisy * mass / scale, (size, len(scale)))
    drawn = np.where(noisy, drawn * scale, mass) + 1e-30
    return drawn / drawn.sum(axis=1, keepdims=True)


class Replicator(Protocol):
    """One that is only right about their spread also has the draws' true `centre`."""

    def __call__(self, draws: Draws) -> Array:
        """Give each replicate's coefficients less the estimate; NaN if it failed."""


@dataclass(frozen=True)
class Influence:
    """First-order effects on the coefficients, before centring.

    With q the whitened design, row i has ``rows[i] * q[i]``, and a pair has
    ``on_first * q[first] + on_second * q[second]``. A change in an atom's probability
    has its row of ``target[0] @ target[1]``, if the fit uses the marginal. All are to
    be multiplied by `bread`.
    """

    rows: Array
    on_first: Array
    on_second: Array
    target: tuple[Any, Array] | None
    bread: Array


class NodeInfluence(NamedTuple):
    """Each node's whole effect on the coefficients, from a small sample's residuals."""

    effects: Array
    #: The degrees of freedom of the covariance that they give.
    df: int

    @property
    def covariance(self) -> Array:
        return self.effects.T @ self.effects


@dataclass(frozen=True)
class Given:
    """What a fit takes as known of the latent model. None is to be estimated."""

    error_rate: float | None = None
    #: Both in standard deviations of z.
    noise: float | None = None
    shared_noise: float = 0.0
    index: str = "auto"


@dataclass(frozen=True)
class Estimate:
    #: Coefficients of the whitened design.
    coef: Array
    converged: bool
    #: The options in force, for the summary.
    settings: str
    replicator: Callable[[], Replicator]
    #: Gives each row's stand-in for its target, on any linear scale.
    stand_in: Callable[[], Array]
    given: Given
    #: Given by estimators whose replicates multiply the weights of a pair's rows.
    influence: Callable[[], Influence] | None = None
    response: Response = field(default_factory=Response)
    #: The line in the rank that stood in for the target, if the user chose it.
    w: tuple[float, float] | None = None
    #: The coefficients' scale, if it is not that of the linked fit.
    scale: str | None = None
    latent: "LatentFit | None" = None
    #: Takes whether intervals are wanted.
    mean_model: Callable[[bool], MeanModel] | None = None
    #: With group targets or means: each group's mean after the formula's left side.
    levels: Array | None = None
    #: After a correction by measured rows: the method's own estimate, and what takes
    #: the place of `replicator` and `influence`.
    uncorrected: "Estimate | None" = None
    node_influence: Callable[[], NodeInfluence] | None = None

    @property
    def error_rate(self) -> float:
        """The rate of reversed answers that the estimate allows for."""
        if self.given.error_rate is None and self.latent is not None:
            return self.latent.answers.error_rate
        return self.given.error_rate or 0.0


@dataclass(frozen=True)
class Method:
    name: str
    title: str
    fit: Callable[..., Estimate]
    options: tuple[str, ...]
    cov_types: tuple[str, ...]
    #: Whether it fits families other than the Gaussian.
    generalised: bool
    #: What its intervals cover, to follow the words "Intervals cover".
    covers: str
    #: What to try when it does not converge.
    remedy: str = "Use method='latent'."
    #: Whether its limit is the linked fit, so that it has no approximation bias.
    aims_at_linked: bool = False
    #: Whether pairs must be drawn at random, and not by the rows' features.
    needs_random_pairs: bool = True
    #: Whether it fits a model of the answers, and so can estimate their errors.
    models_answers: bool = False
    #: Whether it can use group targets and means, and absorb effects.
    models_groups: bool = False
    #: How much a noisy covariance inflates a Wald statistic, over the rows' mean
    #: leverage. It is 2 for the t statistic of a level's mean. Subtracting the pairs'
    #: part makes it noisier: simulations of wide factors give a little over 4.
    inflation: float = 4.3
