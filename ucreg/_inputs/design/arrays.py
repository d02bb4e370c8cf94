"""Use columns as a design matrix, as they are given."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..._checks.messages import counted, few
from ..._typing import Array
from ...exceptions import InputError
from ..columns import as_floats, column_of, named_table
from .base import kept, missing_values, require_finite, rows_without, spread


@dataclass(frozen=True)
class ArrayDesign:
    """Columns used as they are."""

    names: list[str]
    #: Whether the names came with the data, so that new frames are matched by name.
    labelled: bool

    @property
    def terms(self) -> dict[str, slice]:
        return {name: slice(j, j + 1) for j, name in enumerate(self.names)}

    @classmethod
    def of(
        cls, exog: Any, argument: str = "exog", letter: str = "x"
    ) -> tuple["ArrayDesign", pd.DataFrame]:
        """Name the columns as statsmodels does, and give them as a frame."""
        frame, labelled = as_table(exog, argument)
        names = (
            list(map(str, frame.columns)) if labelled else default_names(frame, letter)
        )
        return cls(names, labelled), frame.set_axis(names, axis=1)

    def build(self, frame: pd.DataFrame, keep: Array) -> Array:
        matrix = np.empty((int(keep.sum()), len(self.names)))
        for j, name in enumerate(self.names):
            column = kept(column_of(frame, name, "exog"), keep)
            matrix[:, j] = as_floats(column, f"Column {name!r} of exog")
        require_finite(matrix, self, frame.index[keep])
        return matrix

    def transform(self, exog: Any) -> tuple[Array, pd.Index]:
        frame, labelled = as_table(exog, "exog")
        if isinstance(exog, pd.Series) and set(self.names) <= set(exog.index):
            frame = frame.T
        frame = frame.rename(columns=str)
        by_name = labelled and (self.labelled or set(self.names) <= set(frame.columns))
        if not by_name:
            if np.ndim(exog) == 1 and len(self.names) > 1:
                frame = frame.T.reset_index(drop=True)
            if frame.shape[1] != len(self.names):
                raise InputError(
                    f"exog has {counted(frame.shape[1], 'column')}, but the model has "
                    f"{len(self.names)}: {few(self.names)}."
                )
            frame = frame.set_axis(self.names, axis=1)
        keep = rows_without(missing_values(frame, self.names, "exog"), len(frame))
        return spread(self.build(frame, keep), keep), frame.index


def default_names(frame: pd.DataFrame, letter: str = "x") -> list[str]:
    """Name the first constant column "const", and number the rest from 1."""
    constant = (frame.nunique() == 1).to_numpy()
    first = constant & (np.cumsum(constant) == 1)
    return np.where(
        first, "const", [f"{letter}{k}" for k in np.cumsum(~first)]
    ).tolist()


def as_table(exog: Any, argument: str) -> tuple[pd.DataFrame, bool]:
    """Convert rows by columns, and tell whether the columns came with names."""
    if (frame := named_table(exog, argument)) is not None:
        return frame, True
    try:
        if exog is None or sparse.issparse(exog):
            raise TypeError("pandas would not read it as rows by columns")
        is_records = isinstance(exog, np.ndarray) and exog.dtype.names is not None
        is_named = isinstance(exog, pd.Series) and exog.name is not None
        return pd.DataFrame(exog), is_records or is_named
    except (TypeError, ValueError):
        raise InputError(
            f"{argument} must be a DataFrame or a dense array of rows by columns; got "
            f"{exog!r:.60}."
        ) from None
