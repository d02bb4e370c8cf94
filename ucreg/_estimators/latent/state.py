"""All that a sweep of the latent model changes."""

import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..._data.problem import Problem
from ..._numerics.chunks import Lazy, fill
from ..._typing import Array
from .cells import moments, normalised
from .factors.blurs import AcrossGroups
from .factors.model import AnswerModel
from .factors.network import Network
from .parameters import Values
from .prior.effects import Effects
from .prior.scores import Statistics
from .prior.shares import Shares
from .prior.tilt import Prior
from .sample import Sample


class Curvature(NamedTuple):
    #: The outer product of the rows' scores: for the coefficients, then the parameters.
    products: Array
    on_cells: Array
    sample: Sample


@dataclass(frozen=True)
class State:
    problem: Problem
    prior: Prior
    #: These two hold the messages, which a sweep changes in place.
    network: Network
    across: AcrossGroups | None
    #: The parameters of the answers, and the names of those that are estimated.
    values: Values
    free: tuple[str, ...]
    effects: list[Effects]
    shares: Shares | None
    #: The free parameters whose scores do not count, so that they keep their priors.
    unidentified: tuple[str, ...]
    #: The free parameters' score and information, in the last sweep.
    score: Array = field(default_factory=lambda: np.zeros(0))
    information: Array = field(default_factory=lambda: np.zeros((0, 0)))
    curvature: Curvature | None = None
    settled: bool = False
    #: Each row's chances of the cells, given all answers, once it is `finished`.
    posterior: Array = field(default_factory=lambda: np.zeros(0))

    def copy(self) -> "State":
        """Return a state that can be swept further, without changing this one."""
        network, across = copy.deepcopy((self.network, self.across))
        return replace(self, prior=self.prior.changed(), network=network, across=across)

    def heard(self) -> Lazy:
        """Return the posterior that the prior and the messages now give."""
        chances, likelihood = self.prior.chances, self.network.likelihood
        return Lazy(lambda rows: normalised(chances[rows] * likelihood[rows]))

    def finished(self, **changes: Any) -> "State":
        """Store that posterior, after some changes."""
        state = replace(self, **changes)
        heard, posterior = state.heard(), self.network.likelihood
        self.network.rest()  # So the posterior can take the likelihood's place.
        return replace(state, posterior=fill(posterior, heard.of_rows))

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """Each row's posterior mean and variance of z."""
        return moments(self.posterior, self.prior.places)

    @cached_property
    def outer_product(self) -> Array:
        """That of the rows' scores for the prior's coefficients."""
        assert self.curvature is not None
        sample, posterior = self.curvature.sample, self.posterior
        scores = Statistics(self.prior).scores(sample)
        return scores.products(posterior, sample, posterior[:, :0])

    @cached_property
    def left_out(self) -> Array:
        """The variance of each row's z that its cell leaves out."""
        return sum((e.left_out for e in self.effects), np.zeros(self.problem.n_rows))

    @cached_property
    def model(self) -> AnswerModel:
        variance = self.prior.variance
        return AnswerModel(
            self.prior.cells,
            self.values,
            self.free,
            variance,
            variance + self.prior.mean(self.left_out),
            self.effects[-1].across_variance if self.effects else 0.0,
        )
