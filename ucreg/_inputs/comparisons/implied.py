"""List the pairs that ordered lists imply, whatever layout the lists came in."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..._checks.messages import counted, few
from ..._checks.notes import ambiguous
from ..._typing import Array
from ...exceptions import InputError, InputWarning, _warn
from ..columns import column_of
from .counts import frequency_columns, read_counts
from .keys import Keys, carry, carry_flips, list_ids

#: About 2 GB of pairs, and as many as a full ranking of 10,000 rows implies.
MAX_PAIRS = 50_000_000


@dataclass(frozen=True)
class Entries:
    """Each item of each list."""

    items: pd.Series
    #: Larger for a higher target, and equal for a tie.
    height: Array
    #: The number of its list, and its row in the caller's frame.
    group: Array
    rows: Array

    def repeats(self) -> Array:
        """Find the entries whose item is already in their list."""
        both = pd.DataFrame({"list": self.group, "item": pd.factorize(self.items)[0]})
        return np.flatnonzero(both.duplicated())

    def uneven(self, column: pd.Series) -> Array:
        """Find the rows at which a column of the frame changes within a list."""
        codes = pd.Series(pd.factorize(column)[0][self.rows])
        return self.rows[codes != codes.groupby(self.group).transform("first")]


def read_copies(
    frame: pd.DataFrame, count: Hashable | None, entries: Entries, used: Collection[Any]
) -> Array | None:
    """Give, for each row of the frame, how many people gave its list."""
    if count is None:
        for name, column in frequency_columns(frame, used):
            if not len(entries.uneven(column)):
                ambiguous(
                    "unused-column",
                    f"Column {name!r}",
                    f"The column {name!r} of frame looks like a count. If it says how "
                    f"many people gave each list, pass count={name!r}; if not, "
                    "drop it.",
                )
        return None
    column = column_of(frame, count, "frame")
    if count in used:
        raise InputError(f"count must name a column of its own; {count!r} is in use.")
    needed = np.bincount(entries.rows, minlength=len(frame)) > 0
    copies = read_counts(column, f"Column {count!r}", needed)
    if len(rows := entries.uneven(column)):
        raise InputError(
            f"Column {count!r} must be the same throughout a list, as it counts the "
            f"people who gave that list, but changes in rows {few(frame.index[rows])}. "
            "Check that by= identifies one list."
        )
    return copies


def _runs(starts: Array, lengths: Array) -> Array:
    """Join the ranges that have these starts and lengths."""
    return np.arange(lengths.sum()) + np.repeat(
        starts + lengths - lengths.cumsum(), lengths
    )


def implied_pairs(
    frame: pd.DataFrame,
    entries: Entries,
    keys: Keys,
    names: list[pd.Series],
    copies: Array | None,
    max_pairs: int,
    check: str,
) -> pd.DataFrame:
    """Pair each entry with those below it. `check` is what to do about odd sizes.

    The lists' ids are made of `names`. Each copy of a list is written out under an id
    of its own, because it is another person's look at those rows.
    """
    order = np.lexsort((-entries.height, entries.group))
    _, starts, sizes = np.unique(
        entries.group[order], return_index=True, return_counts=True
    )
    first = entries.rows[order[starts]]
    times = (sizes > 1) * (1.0 if copies is None else copies[first])
    total = times @ (sizes * (sizes - 1) / 2)
    if total > max_pairs:
        counting = "" if copies is None else ", and that count= holds numbers of people"
        raise InputError(
            f"These lists imply {total:,.0f} pairs, over max_pairs={max_pairs:,}. "
            f"{check}{counting}, or raise max_pairs."
        )
    if not total:
        why = (
            "every list of two or more items has a count of 0"
            if (sizes > 1).any()
            else f"none of the {counted(len(sizes), 'list')} has two items. {check}"
        )
        _warn(f"There are no pairs: {why}.", InputWarning)
    shared = pd.DataFrame({k: c.array[first] for k, c in enumerate(names)}).duplicated()
    starts, sizes, first = (
        np.repeat(part, times.astype(np.int64)) for part in (starts, sizes, first)
    )
    order, owner = order[_runs(starts, sizes)], np.repeat(np.arange(len(sizes)), sizes)
    following = np.arange(len(order)) + 1
    below = sizes.cumsum()[owner] - following
    higher, lower = np.repeat(order, below), order[_runs(following, below)]
    ids = list_ids(names, first, numbered=copies is not None or bool(shared.any()))
    return pd.DataFrame(
        {
            "higher": entries.items.array[higher],
            "lower": entries.items.array[lower],
            "tie": entries.height[higher] == entries.height[lower],
            **({} if copies is None else {"count": np.ones(len(higher), np.int64)}),
            **carry(keys, entries.rows[higher]),
            **carry_flips(frame, entries.rows[higher]),
            "list_id": ids[np.repeat(owner, below)],
        }
    )
