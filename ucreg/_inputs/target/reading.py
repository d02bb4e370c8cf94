"""Read whatever was given as the target."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.core.groupby import SeriesGroupBy

from ...exceptions import InputError
from .distributions import is_distribution
from .marginal import Marginal, of_sample


def as_marginal(target: Any) -> Marginal:
    if isinstance(target, Marginal):
        return target
    if is_distribution(target):
        return Marginal.from_distribution(target)
    if isinstance(target, str):
        raise InputError(
            f"target must hold the values themselves, not the name {target!r}. To "
            "split a linked frame, use ucreg.uncouple."
        )
    return of_sample(target)


def n_values(target: Any) -> int:
    """Count the values in a sample, or in the groups' samples. A table has none."""
    if isinstance(target, SeriesGroupBy):
        return int(target.count().sum())
    if isinstance(target, Mapping):
        return sum(map(n_values, target.values()))
    if is_distribution(target):
        origin = as_marginal(target)._provenance
        return origin.n or 0 if origin.is_sample else 0
    return int(pd.notna(np.asarray(target, dtype=object)).sum())


def name_of(target: Any) -> str | None:
    if isinstance(target, pd.DataFrame) and target.shape[1] == 1:
        target = target.iloc[:, 0]
    target = target.obj if isinstance(target, SeriesGroupBy) else target
    name = target.name if isinstance(target, pd.Series) else None
    return name if isinstance(name, str) else None
