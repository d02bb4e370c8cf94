"""Turn ranked lists into pairs."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..._checks import options
from ..._checks.messages import counted, few
from ..._checks.notes import ambiguous, dropped, keeps_notes
from ...exceptions import InputError
from ..columns import as_frame, column_of, require_labels
from ..mistakes.misreads import check_not_shifted
from .implied import MAX_PAIRS, Entries, implied_pairs, read_copies
from .keys import number_lists, read_keys
from .pairs import with_notes
from .ranks import read_ranks

#: A column that removes all but one in so many ties does not do so by chance.
_MANY_TIES = 20


@keeps_notes(with_notes)
def pairs_from_rankings(
    frame: pd.DataFrame,
    *,
    item: Hashable,
    rank: Hashable,
    by: Hashable | Sequence[Hashable],
    larger_rank_is: str,
    count: Hashable | None = None,
    unranked: Any = None,
    max_pairs: int = MAX_PAIRS,
) -> pd.DataFrame:
    """List every pair that some ranked lists imply.

    Lists may be partial, and ranks may have gaps. Equal ranks are ties. Rows with
    a missing rank, item or list are skipped, with a warning that counts them.

    Parameters
    ----------
    frame : DataFrame
        One row for each item in each list.
    item : str
        The column with the ranked person's label in the feature data.
    rank : str
        The column with the rank: a number or an ordered categorical.
    by : str or list of str
        The columns that identify a list, such as the rater.
    larger_rank_is : {"higher", "lower"}
        Whether a larger rank means a higher target. If rank 1 is the richest,
        this is "lower". It has no default, because a wrong one flips every sign.
    count : str, optional
        A column with the number of people who gave each list. The list is written out
        that many times, each with its own ``list_id`` and a ``count`` of 1.
    unranked : scalar or list, optional
        The codes in `rank` that mean "not ranked", such as 0 or -99. Their rows are
        skipped, not ranked last. A value that looks like such a code is ambiguous,
        unless this is ``[]``.
    max_pairs : int, default 50,000,000
        Lists that imply more pairs than this are refused before any is built.

    Returns
    -------
    DataFrame
        Columns ``higher``, ``lower`` and ``tie``, then the `by` columns, and
        ``list_id``, which is made of their values. It tells a fit which answers came
        from one rater on one occasion.
        ``attrs["n_skipped"]`` counts the rows skipped.

    Examples
    --------
    >>> lists = pd.DataFrame({"rater": 1, "id": ["a", "b", "c"], "rank": [1, 2, 2]})
    >>> ucreg.pairs_from_rankings(
    ...     lists, item="id", rank="rank", by="rater", larger_rank_is="lower"
    ... )
      higher lower    tie  rater  list_id
    0      a     b  False      1        1
    1      a     c  False      1        1
    2      b     c   True      1        1
    """
    options.choice("larger_rank_is", larger_rank_is, ("higher", "lower"))
    max_pairs = options.whole("max_pairs", max_pairs, 1)
    frame = as_frame(frame, "frame")
    check_not_shifted(frame, "frame")
    items, column = (column_of(frame, name, "frame") for name in (item, rank))
    require_labels(items, f"Column {item!r}")
    keys = read_keys(frame, by)
    if not keys or len({item, rank, *keys}) < len(keys) + 2:
        raise InputError("item, rank and by must name different columns of frame.")
    group = number_lists(keys, len(frame))
    ranks = read_ranks(column, unranked, group, larger_rank_is == "lower")
    height = ranks if larger_rank_is == "higher" else -ranks
    rows = np.flatnonzero((group >= 0) & items.notna().to_numpy() & ~np.isnan(height))
    entries = Entries(items.iloc[rows], height[rows], group[rows], rows)
    entries.require_distinct(frame)
    used = [item, rank, *keys]
    _check_not_merged(frame, entries, used)
    copies = read_copies(frame, count, entries, used)
    pairs = implied_pairs(frame, entries, keys, list(keys.values()), copies, max_pairs)
    pairs.attrs["n_skipped"] = skipped = len(frame) - len(rows)
    if skipped:
        dropped([f"{counted(skipped, 'ranked item')} (missing rank, item or list)"])
    alone = rows[np.bincount(group[rows])[group[rows]] == 1]
    if len(alone) and len(pairs):
        lists = few(next(iter(keys.values())).iloc[alone])
        dropped(
            [f"{counted(len(alone), 'list')} (only one item)"], f" That is {lists}."
        )
    return pairs


def _check_not_merged(frame: pd.DataFrame, entries: Entries, used: list[Any]) -> None:
    """Notice a column that splits lists full of ties into lists with hardly any."""
    table = pd.DataFrame({"list": entries.group, "height": entries.height})
    n_ties = table.duplicated().sum()
    if n_ties < max(len(table) / 4, _MANY_TIES):
        return
    for name, column in frame.iloc[entries.rows].items():
        if name in used or not pd.api.types.is_hashable(column.iloc[0]):
            continue
        table["part"] = pd.factorize(column.astype(str))[0]
        n_parts = (~table.duplicated(["list", "part"])).sum()
        if (
            n_parts < 0.6 * len(table)
            and _MANY_TIES * table.duplicated().sum() < n_ties
        ):
            ambiguous(
                "merged-lists",
                "the rankings",
                f"Ranks repeat within lists, but not within column {name!r}. If each "
                "of its values is a separate list, add it to by=.",
            )
            return
