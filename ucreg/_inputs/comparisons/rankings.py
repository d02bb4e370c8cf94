"""Turn ranked lists into pairs, and notice the ranks that mean "not ranked"."""

import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..._checks import options
from ..._checks.messages import counted, few
from ..._checks.notes import ambiguous, dropped, keeps_notes
from ..._typing import Array
from ...exceptions import InputError
from ..columns import as_floats, as_frame, column_of, require, require_labels
from ..mistakes.codes import codes_among, is_run
from ..mistakes.misreads import check_not_shifted
from .codes import has_code, numbers_in_text
from .implied import MAX_PAIRS, Entries, implied_pairs, read_copies
from .keys import number_lists, read_keys
from .pairs import with_notes

_NO_RANK = re.compile(
    r"(?:(?:not|un)[ _-]?(?:ranked|rated|seen|shown|known|sure|answered|applicable)"
    r"|n/?a|dk|do(?:n.?t| not) know|no answer|refused|skipped|missing)\b",
    re.IGNORECASE,
)
#: Ranks that are tied more often than this are ratings, whose scale may begin at 0.
_TIED_LIKE_RATINGS = 0.25
#: But few scales have 0 for their top, so among this many lists a 0 there is in doubt.
_FEWEST_LISTS = 10
#: A column that removes all but one in so many ties does not do so by chance.
_MANY_TIES = 20


def _read_ranks(
    column: pd.Series, unranked: Any, group: Array, first_is_top: bool
) -> Array:
    """Give the ranks as numbers, with NaN for none. `group` numbers the rows' lists."""
    what = f"Column {column.name!r}"
    require_labels(column, what)
    if unranked is not None:
        column = column.mask(has_code(column, unranked))
    suspects: list[Any] = []
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        ranks = as_floats(column.cat.codes.where(column.notna()), what)
        labels = column.dropna().unique()
        suspects = [v for v in labels if _NO_RANK.match(str(v).strip())]
        numbers = as_floats(numbers_in_text(column), what)
    else:
        ranks = numbers = as_floats(numbers_in_text(column), what)
        expected = "numbers, ordered categories, or the codes of unranked="
        require(np.isfinite(ranks) | column.isna(), column, what, expected)
    # Once some codes are declared, a 0 among the rest may still be another.
    if not (pd.api.types.is_list_like(unranked) and len(unranked) == 0):
        known = np.isfinite(numbers) & (group >= 0)
        suspects += _suspects(numbers[known], group[known], first_is_top)
        if not suspects and np.isnan(numbers).all() and not np.isnan(ranks).all():
            _check_words(column, group, what)
        if suspects:
            declared = [] if unranked is None else np.ravel([unranked]).tolist()
            ambiguous(
                "far-out-values",
                what,
                f"{what} holds {few(suspects)}, which may mean not ranked. To skip "
                f"those rows, pass unranked={declared + suspects}; if all are ranks, "
                "unranked=[].",
            )
    return ranks


def _check_words(column: pd.Series, group: Array, what: str) -> None:
    """Show the order of ranks in words, if it is in doubt."""
    words = [str(word) for word in column.cat.remove_unused_categories().cat.categories]
    table = pd.DataFrame({"list": group, "word": column.array}).dropna()
    ties = table.duplicated().groupby(table["word"], observed=True).sum().to_numpy()
    if words == sorted(words) and all(word[:2].isalpha() for word in words if word):
        if len(words) < 2 or max(map(len, words)) == 1:
            return
        doubt = "That is the order of the alphabet; if it is wrong, reorder them."
    elif len(words) > 2 and max(ties[0], ties[-1]) > _FEWEST_LISTS * (
        ties[1:-1].mean() + 0.5
    ):
        odd = words[0 if ties[0] > ties[-1] else -1]
        doubt = f"Only {odd!r} is often tied; if it is no rank, list it in unranked=."
    else:
        return
    ambiguous(
        "rank-order",
        what,
        f"{what} has this order, from the smallest rank: {few(words, 12)}. {doubt} If "
        "all is right, pass unranked=[].",
    )


def _suspects(ranks: Array, group: Array, first_is_top: bool) -> list[int]:
    """Find the codes at either end of the ranks that do not behave like ranks."""
    values, counts = np.unique(ranks, return_counts=True)
    coded = [v % 1 == 0 and (v <= 0 or v == 9 or v > 9 and is_run(v)) for v in values]
    if all(coded):
        # Negated ranks: only a long way off marks a code among these.
        coded = [abs(v) > len(values) * 4 for v in values]
    coded = (
        np.array(coded, bool) | codes_among(values, counts) & (values % 1 == 0)
    ).tolist()
    plain = np.flatnonzero(np.logical_not(coded))
    if not len(plain) or not any(coded):
        return []
    low, high = _body(values, plain[0], plain[-1])
    found = [*values[:low], *values[high + 1 :]]
    inside = (ranks >= values[low]) & (ranks <= values[high])
    for end in {low, high}:
        if coded[end] and _misfits(
            values[end], ranks[inside], group[inside], first_is_top
        ):
            found.append(values[end])
    return sorted(map(int, found))


def _body(values: Array, low: int, high: int) -> tuple[int, int]:
    """Widen a run of sorted values by those that follow on, up to a telling gap."""
    gaps = np.diff(values)
    # Consecutive ranks make any gap telling. Scores need one wider than their range.
    widest = 1 if (gaps[low:high] <= 1).all() else values[high] - values[low]
    while low > 0 and gaps[low - 1] <= widest:
        low -= 1
    while high < len(gaps) and gaps[high] <= widest:
        high += 1
    return low, high


def _misfits(code: float, ranks: Array, group: Array, first_is_top: bool) -> bool:
    """Tell whether a value next to the other ranks is used unlike them."""
    table = pd.DataFrame({"list": group, "rank": ranks})
    tied, is_code = table.duplicated(keep=False).to_numpy(), ranks == code
    others = tied[~is_code].mean()
    if others <= _TIED_LIKE_RATINGS and tied[is_code].mean() > 2 * _TIED_LIKE_RATINGS:
        return True
    if code != 0 or ranks.min() < 0:
        return False
    # Places that count from 0 have one in every list.
    lowest = table.groupby("list")["rank"].min()
    if others > _TIED_LIKE_RATINGS:
        return (
            first_is_top and len(lowest) >= _FEWEST_LISTS and bool(lowest.eq(1).any())
        )
    begin_at_one = table[~is_code].groupby("list")["rank"].min().eq(1).mean() > 0.5
    return bool((first_is_top or begin_at_one) and (lowest > 0).any())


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
    ranks = _read_ranks(column, unranked, group, larger_rank_is == "lower")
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
