"""What a check looks at, and what it gives."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from .._data.account import Account
from .._data.problem import Problem
from .._estimators.base import Estimate, Given, Method
from .._estimators.latent.solve import LatentFit, solve
from .._inference.uncertainty import Uncertainty
from .._inputs.checked import Inputs
from .._typing import Array


@dataclass(frozen=True)
class Finding:
    """Something about a study that its analyst should know.

    Attributes
    ----------
    code : str
        One of ``rater-bias``, ``approximation-bias``, ``nonrandom-pairs``,
        ``wrong-answers``, ``noisy-answers``, ``unreported-ties``, ``excess-ties``,
        ``finer-ranking``, ``few-pairs``, ``dominant-rows``, ``extreme-values``,
        ``fragile-quantile``, ``index-misfit``, ``assumed-tail`` and ``disclosure``.
    message : str
        The number, what it means, and what to do.
    """

    code: str
    message: str

    def __str__(self) -> str:
        return f"[{self.code}] {self.message}"


@dataclass(frozen=True)
class Outcome:
    #: Aggregates only, because they are saved with the fit.
    values: dict[str, Any] = field(default_factory=dict)
    finding: Finding | None = None
    #: False for a check that is newer than the file that the fit was loaded from.
    recorded: bool = True


@dataclass(frozen=True)
class Study:
    problem: Problem
    method: Method
    estimate: Estimate
    uncertainty: Uncertainty
    account: Account
    names: list[str]
    terms: dict[str, slice]
    #: `problem` with every answer, also those that the method could not use.
    answered: Problem
    inputs: Inputs

    @property
    def index_names(self) -> list[str]:
        """The names of the index formula's columns."""
        return list(self.problem.column_names[len(self.names) :])

    @cached_property
    def params(self) -> Array:
        return self.problem.basis.to_params(self.estimate.coef)

    @cached_property
    def _fits(self) -> dict[Given, LatentFit]:
        latent = self.estimate.latent
        return {} if latent is None else {latent.given: latent}

    def _latent(self, given: Given) -> LatentFit:
        if given not in self._fits:
            self._fits[given] = solve(self.answered, given)
        return self._fits[given]

    @property
    def latent(self) -> LatentFit:
        """The fit's own latent model, if it has one."""
        return self.estimate.latent or self.free_latent

    @property
    def free_latent(self) -> LatentFit:
        """The latent model with its rate of reversed answers estimated."""
        return self._latent(replace(self.estimate.given, error_rate=None))

    @property
    def noisy_latent(self) -> LatentFit:
        """The latent model with its noise estimated too."""
        return self._latent(replace(self.estimate.given, error_rate=None, noise=None))

    def terms_of(self, columns: Array) -> list[str]:
        """Name the terms that hold any of the marked columns."""
        return [term for term, span in self.terms.items() if columns[span].any()]
