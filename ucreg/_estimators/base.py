"""What every method takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass

from .._equations.response import MeanModel, Response
from .._typing import Array
from .._variance.designs import SamplingDesign
from .._variance.influence import Influence
from .latent.given import Given
from .latent.posterior import Posterior


@dataclass(frozen=True)
class Estimate:
    #: Coefficients of the whitened design.
    coef: Array
    converged: bool
    #: The options in force, for the summary.
    settings: str
    #: Takes the design only to learn which rows share a cluster.
    influence: Callable[[SamplingDesign], Influence]
    #: Returns the values that stand for each row's target, on any linear scale.
    stand_in: Callable[[], Array]
    given: Given
    #: The link of predictions, if it is not the equation's own.
    response: Response | None = None
    #: The line in the rank that stood in for the target, if the user chose it.
    w: tuple[float, float] | None = None
    #: The coefficients' scale, if it is not that of the linked fit.
    scale: str | None = None
    posterior: Posterior | None = None
    #: Takes the sampling design if intervals are wanted.
    mean_model: Callable[[SamplingDesign | None], MeanModel] | None = None
    #: After a correction by measured rows, the method's own estimate.
    uncorrected: "Estimate | None" = None
    #: After an adaptive one, the mean weight of that estimate's slopes. Before any, the
    #: weight that own answers leave to the raters.
    trust: float | None = None

    @property
    def error_rate(self) -> float:
        """The rate of reversed answers that the estimate allows for."""
        if self.given.error_rate is None and self.posterior is not None:
            return self.posterior.fit.error_rate
        return self.given.error_rate or 0.0


@dataclass(frozen=True)
class Method:
    name: str
    title: str
    #: Takes a `Problem`, an `Equation` and the `options`.
    fit: Callable[..., Estimate]
    options: tuple[str, ...]
    #: Whether it solves equations other than plain least squares.
    generalised: bool
    #: What its intervals cover, to follow the words "Intervals cover".
    covers: str
    #: What to try when it does not converge.
    remedy: str = "Use method='latent'."
    #: Whether it fits the latent model. It then aims at the linked fit, estimates the
    #: errors of the answers and the groups' effects, and needs no random pairs.
    has_posterior: bool = False

    @property
    def needs_random_pairs(self) -> bool:
        return not self.has_posterior
