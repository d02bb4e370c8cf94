"""Everything that a fit is once its data are gone."""

from dataclasses import dataclass
from typing import Any

from .._data.account import Account
from .._equations.response import Response
from .._inputs.design.base import Design
from .._inputs.design.variables import require_stable
from .._typing import Array
from .._variance.uncertainty import Uncertainty
from .estimates import Estimates


@dataclass(frozen=True)
class IndexTerms:
    """An index formula's design, with the centre and factor that standardise it."""

    formula: str
    design: Design
    scaling: Array

    def columns(self, exog: Any) -> Array:
        require_stable(self.design)
        centre, factor = self.scaling
        return (self.design.transform(exog)[0] - centre) * factor


@dataclass(frozen=True)
class Record:
    model_name: str
    method: str
    title: str
    covers: str
    settings: str
    scale: str | None
    converged: bool
    df_model: int
    account: Account
    design: Design
    params: Array
    uncertainty: Uncertainty
    response: Response
    index: IndexTerms | None

    @property
    def errors(self) -> Array:
        """The standard errors. Table tools probe them, so with none they are NaN."""
        if self.uncertainty.root is None:
            return float("nan") * self.params
        return self.uncertainty.standard_errors()

    @property
    def estimates(self) -> Estimates:
        return Estimates(
            self.design.names, self.params, self.errors, self.uncertainty.df
        )
