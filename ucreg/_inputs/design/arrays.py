"""Use columns as a design matrix, as they are given."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..._checks.messages import counted, few
from ..._typing import Array
from ...exceptions import InputError
from ..columns import as_floats, as_frame, column_of, is_table, layout_of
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
        labelled = _has_names(exog)
        frame = _table(exog, argument)
        if frame.columns.empty and frame.index.name:
            raise InputError(f"{argument} cannot be used. {layout_of(frame)}")
        names = [str(name) for name in frame.columns]
        if not labelled:
            constant = (frame.nunique() == 1).to_numpy()
            first = constant & (np.cumsum(constant) == 1)
            numbers = np.cumsum(~first)
            names = [f"{letter}{k}" for k in numbers]
            names = np.where(first, "const", names).tolist()
        return cls(names, labelled), frame.set_axis(names, axis=1)

    def build(self, frame: pd.DataFrame, keep: Array) -> Array:
        matrix = np.empty((int(keep.sum()), len(self.names)))
        for j, name in enumerate(self.names):
            column = kept(column_of(frame, name, "exog"), keep)
            matrix[:, j] = as_floats(column, f"Column {name!r} of exog")
        require_finite(matrix, self, frame.index[keep])
        return matrix

    def transform(self, exog: Any) -> tuple[Array, pd.Index]:
        frame = _table(exog)
        if isinstance(exog, pd.Series) and set(self.names) <= set(exog.index):
            frame = frame.T
        frame = frame.rename(columns=str)
        has_ours = set(self.names) <= set(frame.columns)
        if _has_names(exog):
            by_name = self.labelled or has_ours
        else:  # A numpy record array has names too.
            by_name = has_ours and bool(np.asarray(exog).dtype.names)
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


def _has_names(exog: Any) -> bool:
    return isinstance(exog, pd.Series) or is_table(exog)


def _table(exog: Any, argument: str = "exog") -> pd.DataFrame:
    if is_table(exog):
        return as_frame(exog, argument)
    try:
        if exog is None or sparse.issparse(exog):
            raise TypeError("pandas would not read it as rows by columns")
        return pd.DataFrame(exog)
    except (TypeError, ValueError):
        raise InputError(
            f"{argument} must be a DataFrame or a dense array of rows by columns; got "
            f"{exog!r:.60}. For a formula, use from_formula."
        ) from None
