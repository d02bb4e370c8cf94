"""Turn a table with one ordering in each row into pairs."""

import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..._checks import options
from ..._checks.messages import counted, few
from ..._checks.notes import ambiguous, dropped, keeps_notes
from ...exceptions import InputError
from ..columns import as_frame, column_of, is_blank, require, require_labels
from ..mistakes.misreads import check_not_shifted
from .implied import MAX_PAIRS, Entries, implied_pairs, read_copies
from .keys import read_keys
from .pairs import with_notes

#: Text that loses nothing as an int64: no leading zero, and at most 18 digits.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_PLACE = re.compile(r"first|1st|choice|place|pos|pref|best|top", re.IGNORECASE)
_MARKS = re.compile(r"[<>=~{}\[\];,|]")
#: Fewer lists can hold only the ids 1 to k by chance.
_LISTS_TO_SUSPECT = 5


@keeps_notes(with_notes)
def pairs_from_orderings(
    frame: pd.DataFrame,
    columns: Hashable | Sequence[Hashable],
    *,
    first_is: str,
    sep: str | None = None,
    by: Hashable | Sequence[Hashable] | None = None,
    count: Hashable | None = None,
    max_pairs: int = MAX_PAIRS,
) -> pd.DataFrame:
    """List every pair that some orderings imply, given one ordering in each row.

    The cells hold *labels* of the feature data. If they hold ranks, with a column for
    each item, melt the table and use `pairs_from_rankings`, which also takes ties.
    Empty places are passed over. A row with fewer than two items is skipped, with a
    warning that counts such rows.

    Parameters
    ----------
    frame : DataFrame
        One row for each list.
    columns : list of str, or str
        A column for each place, in order. Or one column that holds each whole
        ordering, as a Python list or as text.
    first_is : {"higher", "lower"}
        Whether the first place has the higher target. It has no default, because a
        wrong one flips every sign.
    sep : str, optional
        What stands between the labels in that text, such as ``">"``. Spaces around
        labels are dropped. If all are whole numbers with no leading zero, they are
        read as numbers.
    by : str or list of str, optional
        The columns that name a list, such as the rater. The default is the frame's
        row labels. Rows with the same name are still separate lists.
    count : str, optional
        A column with the number of people who gave each list. The list is written out
        that many times, each with its own ``list_id`` and a ``count`` of 1.
    max_pairs : int, default 50,000,000
        Lists that imply more pairs than this are refused before any is built.

    Returns
    -------
    DataFrame
        As from `pairs_from_rankings`. Frames can be concatenated if their lists'
        names differ. ``attrs["n_skipped"]`` counts the rows skipped.

    Examples
    --------
    >>> asked = pd.DataFrame({"rater": ["ann", "bo"], "order": ["7 > 3 > 5", "5 > 8"]})
    >>> ucreg.pairs_from_orderings(
    ...     asked, "order", first_is="higher", sep=">", by="rater"
    ... )
       higher  lower    tie rater list_id
    0       7      3  False   ann     ann
    1       7      5  False   ann     ann
    2       3      5  False   ann     ann
    3       5      8  False    bo      bo
    """
    options.choice("first_is", first_is, ("higher", "lower"))
    max_pairs = options.whole("max_pairs", max_pairs, 1)
    frame = as_frame(frame, "frame")
    check_not_shifted(frame, "frame")
    if isinstance(columns, set | frozenset):
        raise InputError("columns must be a list, in order; a set has no order.")
    several = pd.api.types.is_list_like(columns) and not (
        isinstance(columns, tuple) and columns in list(frame.columns)
    )
    listed: Any = columns if several else [columns]
    places = list(listed)
    cells = [column_of(frame, c, "frame").reset_index(drop=True) for c in places]
    keys = read_keys(frame, by)
    if not places or len({*places, *keys}) < len(places) + len(keys):
        raise InputError("columns and by must name different columns of frame.")
    if len(places) == 1:
        items = _from_one_column(cells[0], sep)
    elif sep is None:
        items = _from_places(cells)
        _check_layout(items, places)
    else:
        raise InputError(f"sep= splits one column, but columns names {len(places)}.")
    items = items[np.bincount(items.index, minlength=len(frame))[items.index] > 1]
    rows, place = items.index.to_numpy(), np.arange(len(items))
    entries = Entries(items, -place if first_is == "higher" else place, rows, rows)
    entries.require_distinct(frame)
    for name, column in keys.items():
        named = column.iloc[np.unique(rows)]
        require(named.notna(), named, f"Column {name!r}", "a name for every list")
    copies = read_copies(frame, count, entries, [*places, *keys])
    levels = (frame.index.get_level_values(k) for k in range(frame.index.nlevels))
    names = list(keys.values()) or [pd.Series(level) for level in levels]
    pairs = implied_pairs(frame, entries, keys, names, copies, max_pairs)
    pairs.attrs["n_skipped"] = skipped = len(frame) - len(np.unique(rows))
    if skipped and len(pairs):
        dropped([f"{counted(skipped, 'ordering')} (fewer than two items)"])
    return pairs


def _present(cells: pd.Series) -> pd.Series:
    """Drop empty places, and undo the floats that they made of whole numbers."""
    cells = cells.dropna()
    if cells.dtype == np.float64:
        whole = (cells % 1 == 0) & (cells.abs() < 2**53)
        return cells.astype(np.int64) if whole.all() else cells
    if cells.dtype.kind in "biufmM":
        return cells
    require_labels(cells, f"Column {cells.name!r}")
    return cells[~is_blank(cells)]


def _as_integers(items: pd.Series) -> pd.Series:
    codes, labels = pd.factorize(items)
    if not all(_INTEGER.fullmatch(str(label)) for label in labels):
        return items
    return pd.Series(np.array([*map(int, labels)], dtype=np.int64)[codes], items.index)


def _from_places(cells: list[pd.Series]) -> pd.Series:
    """Give the items place after place, indexed by their rows."""
    parts = [part for part in map(_present, cells) if len(part)] or [cells[0][:0]]
    items = pd.concat(parts)
    if len({part.dtype.kind in "iu" for part in parts}) == 1:
        return items
    # One stray cell makes text of just that column's numbers.
    return items.map(lambda v: int(v) if _INTEGER.fullmatch(str(v)) else v)


def _from_one_column(cells: pd.Series, sep: Any) -> pd.Series:
    """Give the items in order, indexed by their rows."""
    cells = cells.dropna().astype(object)
    if sep is None:
        listed = np.array(
            [isinstance(v, list | tuple | np.ndarray) for v in cells], bool
        )
        require(listed, cells, f"Without sep=, column {cells.name!r}", "lists of ids")
        return _present(cells.explode()).infer_objects()
    if not isinstance(sep, str) or not sep:
        raise InputError(f"sep must be some text, such as '>'; got {sep!r}.")
    split = cells.map(lambda cell: [part.strip() for part in str(cell).split(sep)])
    items = _present(split.astype(object).explode())
    marked = [label for label in items.unique() if _MARKS.search(label)]
    if marked and items.index.has_duplicates:
        ambiguous(
            "ordering-cells",
            f"Column {cells.name!r}",
            f"Split at {sep!r}, column {cells.name!r} has the labels {few(marked, 3)}. "
            "If those marks are no part of the ids, remove them. For ties, give ranks "
            "to pairs_from_rankings.",
        )
    return _as_integers(items)


def _check_layout(items: pd.Series, places: list[Any]) -> None:
    """Notice ranks in the cells, and columns that were sorted as text."""
    names = [str(place) for place in places]
    if (
        items.dtype.kind in "iu"
        and items.index.nunique() >= _LISTS_TO_SUSPECT
        and items.between(0, len(places)).all()
        and not any(map(_PLACE.search, names))
    ):
        ambiguous(
            "ordering-cells",
            "the orderings",
            f"The cells of {few(places, 3)} look like ranks, and not ids. If each "
            "column is an item, melt the table and use pairs_from_rankings. If each is "
            "a place, call them place1, place2 and so on.",
        )
    numbers = [[int(n) for n in re.findall(r"[0-9]+", name)] for name in names]
    if all(numbers) and sorted(numbers) not in (numbers, numbers[::-1]):
        ambiguous(
            "rank-order",
            "the orderings",
            f"The places are in the order {few(places, 12)}, which is not that of "
            "their numbers. Reorder columns, or rename them if that order is right.",
        )
