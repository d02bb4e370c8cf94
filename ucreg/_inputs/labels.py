"""Match the ids in pairs to the rows of the data."""

from typing import Any

import numpy as np
import pandas as pd

from .._typing import Array
from ..exceptions import InputError
from .messages import few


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
        labels = _plain(pd.Index(ids, tupleize_cols=False))
        if labels.dtype.kind == "f" and (np.abs(labels.to_numpy()) >= 2**53).any():
            raise InputError(
                "pairs has ids too long to be exact as floats. Read the ids as text, "
                "with read_csv(..., dtype=str), in both files."
            )
        return np.r_[self._positions, -1][self.index.get_indexer(labels)]

    def hint(self, unknown: Array, data: pd.DataFrame) -> str:
        """Guess why some ids were not found."""
        index, some = self.index, unknown[:200]
        for name in data.columns.unique()[:200]:
            column = data[name]
            if isinstance(column, pd.Series) and column.dropna().is_unique:
                default = isinstance(data.index, pd.RangeIndex)
                if default and pd.Index(some).isin(column).all():
                    return (
                        f"They are in the column {name!r}: use "
                        f"data.set_index({name!r})."
                    )
        for fold, advice in _NEAR_MISSES:
            known = {fold(label): label for label in index[:200_000]}
            for label in some:
                if fold(label) in known:
                    return (
                        f"data has {few([known[fold(label)]])} for {few([label])}: "
                        f"{advice}"
                    )
        from_zero = index.dtype.kind in "iu" and index.min() == 0
        if from_zero and list(some) == [len(index)]:
            return "They look like 1-based positions, but data's index starts at 0."
        return (
            "Ids are labels of data's index, never positions; that index begins "
            f"{few(index, 3)}."
        )


def _plain(index: pd.Index) -> pd.Index:
    """Leave extension dtypes, whose matching rules differ between versions."""
    if isinstance(index.dtype, np.dtype):
        return index
    if pd.api.types.is_numeric_dtype(index) and not index.hasnans:
        return pd.Index(index.to_numpy(dtype=index.dtype.numpy_dtype))
    return pd.Index(index.to_numpy(dtype=object), dtype=object, tupleize_cols=False)


def _unpadded(label: Any) -> str:
    return str(label).strip().lstrip("'").removesuffix(".0").lstrip("0")


_NEAR_MISSES = (
    (
        lambda label: label.strip() if isinstance(label, str) else label,
        "remove the stray spaces with .str.strip().",
    ),
    (
        lambda label: label.strip().casefold() if isinstance(label, str) else label,
        "the letter case differs; use .str.lower() on both.",
    ),
    (
        _unpadded,
        "one is text or has leading zeros. Read the ids the same way in both files, "
        "such as with read_csv(..., dtype=str).",
    ),
)
