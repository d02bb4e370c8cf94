"""Turn ranked lists into pairs."""

import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..._checks import options
from ..._checks.messages import counted, few
from ..._typing import Array
from ...exceptions import DroppedDataWarning, InputError, _warn
from ..columns import as_floats, as_frame, column_of
from ..mistakes.disguises import warn_of_lookalikes
from ..mistakes.misreads import refuse_shifted

_RESERVED = ("higher", "lower", "tie", "count", "list_id")


def _list_ids(keys: list[pd.Series], rows: Array, group: Array) -> Any:
    """Name each list by its own keys, so that frames of pairs can be concatenated."""
    first = rows[np.unique(group, return_index=True)[1]]
    if len(keys) == 1:
        return keys[0].array[first]
    # Text survives a CSV file, as tuples would not. Escapes keep it unambiguous.
    parts = (
        [re.sub(r"([|\\])", r"\\\1", str(v)) for v in key.array[first]] for key in keys
    )
    return np.array(["|".join(part) for part in zip(*parts, strict=True)], dtype=object)


def pairs_from_rankings(
    frame: pd.DataFrame,
    *,
    item: Hashable,
    rank: Hashable,
    by: Hashable | Sequence[Hashable],
    larger_rank_is: str,
    max_pairs: int = 50_000_000,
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
    max_pairs : int, default 50,000,000
        Lists that imply more pairs than this are refused before any is built.

    Returns
    -------
    DataFrame
        Columns ``higher``, ``lower`` and ``tie``, then the `by` columns, and
        ``list_id``, which is made of their values. It tells a fit which answers came
        from one person's one look at the rows.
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
    refuse_shifted(frame, "frame")
    keys = list(by) if isinstance(by, list | tuple) else [by]
    items, ranks, *lists = (column_of(frame, c, "frame") for c in (item, rank, *keys))
    if not keys or len({item, rank, *keys}) < len(keys) + 2:
        raise InputError("item, rank and by must name different columns of frame.")
    for key, column in zip(keys, lists, strict=True):
        warn_of_lookalikes(key, column)
    if isinstance(ranks.dtype, pd.CategoricalDtype) and ranks.cat.ordered:
        ranks = ranks.cat.codes.where(ranks.notna())
    height = as_floats(ranks, f"Column {rank!r}") * (
        1 if larger_rank_is == "higher" else -1
    )
    blank = np.any([column.isna().to_numpy() for column in (items, *lists)], axis=0)
    rows = np.flatnonzero(~blank & ~np.isnan(height))
    used = pd.DataFrame({k: c.array[rows] for k, c in enumerate([*lists, items])})
    twice = used[used.duplicated()]
    if len(twice):
        cases = [
            f"item {row[-1]!r} in list {few(row[:-1])}"
            for row in twice.head(3).astype(object).to_numpy()
        ]
        raise InputError(
            f"An item is ranked twice in one list ({counted(len(twice), 'case')}): "
            f"{'; '.join(cases)}. Correct those rows, or drop them with "
            f"frame.drop_duplicates({[*keys, item]!r}, keep=False)."
        )
    group = (
        used.groupby(list(range(len(keys))), sort=False, observed=True)
        .ngroup()
        .to_numpy()
    )
    order = np.lexsort((-height[rows], group))
    rows, group = rows[order], group[order]
    place = np.arange(len(rows))
    below = np.searchsorted(group, group, side="right") - place - 1
    if below.sum() > max_pairs:
        raise InputError(
            f"These lists imply {below.sum():,} pairs, over max_pairs={max_pairs:,}. "
            f"Check that by={by!r} identifies one list, or raise max_pairs."
        )
    higher = rows[np.repeat(place, below)]
    lower = rows[
        np.arange(below.sum()) + np.repeat(place + 1 - below.cumsum() + below, below)
    ]
    pairs = pd.DataFrame(
        {
            "higher": items.array[higher],
            "lower": items.array[lower],
            "tie": height[higher] == height[lower],
        }
    )
    for key, column in zip(keys, lists, strict=True):
        if str(key).strip().lower() not in _RESERVED:
            pairs[key] = column.array[higher]
    pairs["list_id"] = _list_ids(lists, rows, group)[np.repeat(group, below)]
    pairs.attrs["n_skipped"] = skipped = len(frame) - len(rows)
    if skipped:
        _warn(
            f"Skipped {counted(skipped, 'row')} with a missing rank, item or list.",
            DroppedDataWarning,
        )
    return pairs
