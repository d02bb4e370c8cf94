"""Match the ids in pairs to the rows of the data."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ..._checks.messages import few
from ..._typing import Array
from ...exceptions import InputError, InputWarning, _warn
from ..columns import require_labels

_ID_NAME = re.compile(
    r"id$|^id|(?:^|[\W_])(?:no|nr|number|key|code)$|^(?:index|person|respondent)$",
    re.IGNORECASE,
)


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
        _refuse_rounded(labels, "pairs")
        _refuse_rounded(self.index, "The index of data")
        return np.r_[self._positions, -1][self.index.get_indexer(labels)]

    def warn_of_other_ids(
        self, higher: pd.Series, lower: pd.Series, data: pd.DataFrame, used: list[str]
    ) -> None:
        """Warn of ids that match an index of mere row numbers, but mean another."""
        if any(data.index.names) or self.index.dtype.kind not in "iu" or higher.empty:
            return
        for j, name in enumerate(data.columns):
            if name in used or (j > 0 and not _ID_NAME.search(str(name))):
                continue
            column = _plain(pd.Index(data.iloc[:, j], tupleize_cols=False))
            if column.dtype.kind not in "iuf" or not column[:100].dropna().is_unique:
                continue
            if np.array_equal(column, data.index):
                return
            if column.dropna().is_unique and all(
                side.isin(column).all() for side in (higher, lower)
            ):
                _warn(
                    "The ids in pairs were matched to data's index, but they are also "
                    f"all in its column {name!r}, on other rows. If that column holds "
                    f"the ids, use data.set_index({name!r}); if not, drop it.",
                    InputWarning,
                )
                return
        size = len(self.index)
        if self.index.equals(pd.RangeIndex(size)) and all(
            side.dtype.kind in "iuf" for side in (higher, lower)
        ):
            ends = min(higher.min(), lower.min()), max(higher.max(), lower.max())
            if ends == (1, size):
                _warn(
                    f"The ids in pairs run from 1 to {size:,}, like 1-based positions, "
                    "but data's index starts at 0. If they are, subtract 1 from them.",
                    InputWarning,
                )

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


def _refuse_rounded(labels: pd.Index, what: str) -> None:
    if labels.dtype.kind == "f":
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
