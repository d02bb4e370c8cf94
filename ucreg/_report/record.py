"""Everything that a fit is once its data are gone."""

from dataclasses import dataclass

from .._data.account import Account
from .._estimands.response import Response
from .._inference.uncertainty import Uncertainty
from .._inputs.design.base import Design
from .._typing import Array


@dataclass(frozen=True)
class Index:
    """An index formula's design, with the centre and factor that standardise it."""

    formula: str
    design: Design
    scaling: Array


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
    index: Index | None
