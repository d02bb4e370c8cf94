"""Match the ids in pairs to the rows of the data."""

from typing import Any

import numpy as np
import pandas as pd

from ..._checks.messages import few
from ..._typing import Array
from ...exceptions import InputError
from ..columns import require_labels


class RowLabels:
    """The data's index, as a lookup from label to position."""

    def __init__(self, index: pd.Index) -> None:
        if isinstance(index, pd.MultiIndex):
            index = (
                index.to_flat_index()
                if index.nlevels > 1
                else index.get_level_values(0)
            )
        # Blank lines in a file leave rows with no id, which no pair can name.
        self._positions = np.flatnonzero(index.notna())
        self.index = _plain(index.dropna() if index.hasnans else index)
        if self.index.has_duplicates:
            raise InputError(
                "The index of data must be unique, because pairs refer to it, but it "
                f"repeats {few(self.index[self.index.duplicated()].unique())}. Drop "
                "the duplicates, or use set_index with a unique id."
            )

    def find(self, ids: pd.Series) -> Array:
        """Give each id's position, or -1."""
        require_labels(ids, "Each side of pairs")
        labels = _plain(pd.Index(ids, tupleize_cols=False))
        refuse_rounded(labels, "pairs")
        refuse_rounded(self.index, "The index of data")
        return np.r_[self._positions, -1][self.index.get_indexer(labels)]

    def hint(self, unknown: Array) -> str:
        """Show the index, and any label that differs from an id only in spelling."""
        known = {_bare(label): label for label in self.index[:200_000]}
        for label in unknown[:200]:
            if _bare(label) in known:
                return (
                    f"data has {few([known[_bare(label)]])} for {few([label])}. Remove "
                    "stray spaces, match the letter case, and read both files' ids the "
                    "same way: if one is text or has leading zeros, with dtype=str."
                )
        return (
            "Ids are labels of data's index, never positions, 1-based or not. That "
            f"index ({self.index.dtype}) begins {few(self.index, 3)}, and ends "
            f"{few(self.index[-1:])}. For ids in a column, use data.set_index."
        )


def refuse_rounded(labels: pd.Index, what: str) -> None:
    if (labels := _plain(labels.dropna())).dtype.kind == "f":
        exact = 2.0 ** (np.finfo(labels.dtype).nmant + 1)
        long = labels[np.isfinite(labels) & (np.abs(labels) >= exact)]
        if len(long):
            raise InputError(
                f"{what} has ids too long to be exact as floats: {few(long, 3)}. Read "
                "the ids as text, with read_csv(..., dtype=str), in both files."
            )


def _plain(index: pd.Index) -> pd.Index:
    """Leave extension dtypes, whose matching rules differ between versions."""
    if isinstance(index.dtype, np.dtype):
        return index
    if pd.api.types.is_numeric_dtype(index) and not index.hasnans:
        return pd.Index(index.to_numpy(dtype=getattr(index.dtype, "numpy_dtype", None)))
    return pd.Index(index.to_numpy(dtype=object), dtype=object, tupleize_cols=False)


def _bare(label: Any) -> str:
    return str(label).strip().casefold().lstrip("'").removesuffix(".0").lstrip("0")
