"""What every design offers, and the handling of rows that they share."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
import pandas as pd

from ..._checks.messages import counted, few
from ..._typing import Array
from ...exceptions import InputError
from ..columns import column_of, is_missing


class Design(Protocol):
    """A fitted recipe that turns rows of features into rows of a design matrix."""

    @property
    def names(self) -> list[str]: ...

    @property
    def terms(self) -> dict[str, slice]: ...

    def transform(self, exog: Any) -> tuple[Array, pd.Index]:
        """Give one matrix row for each new row, NaN where a value is missing."""


def missing_values(data: pd.DataFrame, names: list[Any], what: str) -> dict[Any, Array]:
    """Mark the missing rows of each named column that has any."""
    masks = {name: is_missing(column_of(data, name, what)) for name in names}
    return {name: mask for name, mask in masks.items() if mask.any()}


def rows_without(masks: Mapping[Any, Array], n_rows: int) -> Array:
    return ~np.any([np.zeros(n_rows, dtype=bool), *masks.values()], axis=0)


def kept(column: pd.Series, keep: Array) -> pd.Series:
    return column if keep.all() else column[keep]


def require_finite(matrix: Array, design: Design, labels: pd.Index) -> None:
    with np.errstate(all="ignore"):
        if np.isfinite(np.ones(len(matrix)) @ matrix).all():
            return
    for term, columns in design.terms.items():
        wrong = ~np.isfinite(matrix[:, columns]).all(axis=1)
        if wrong.any():
            raise InputError(
                f"The term {term!r} is infinite or undefined in "
                f"{counted(wrong.sum(), 'row')}: {few(labels[wrong])}. Change the "
                "term, or set those values to NaN to leave the rows out."
            )


def spread(matrix: Array, keep: Array) -> Array:
    full = np.full((len(keep), matrix.shape[1]), np.nan)
    full[keep] = matrix
    return full


def refuse_target_as_feature(target: Any, features: Any) -> None:
    if isinstance(target, str) and target in features:
        raise InputError(
            f"{target!r} names the target, so it cannot also be a feature on the "
            "right side. Leave it out, or rename the target."
        )
