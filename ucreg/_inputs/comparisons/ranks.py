"""Read a column of ranks, and notice the codes in it that mean "not ranked"."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ..._checks.messages import few
from ..._checks.notes import ambiguous
from ..._typing import Array
from ..columns import as_floats, require, require_labels
from ..mistakes.codes import codes_among, is_run
from .codes import has_code, numbers_in_text

_NO_RANK = re.compile(
    r"(?:(?:not|un)[ _-]?(?:ranked|rated|seen|shown|known|sure|answered|applicable)"
    r"|n/?a|dk|do(?:n.?t| not) know|no answer|refused|skipped|missing)\b",
    re.IGNORECASE,
)
#: Ranks that are tied more often than this are ratings, whose scale may begin at 0.
_TIED_LIKE_RATINGS = 0.25
#: But few scales have 0 for their top, so among this many lists a 0 there is in doubt.
_FEWEST_LISTS = 10


def read_ranks(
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
