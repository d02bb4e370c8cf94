"""Read how often an answer or a list was given, and notice columns that say so."""

import re
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..._checks.messages import counted, few
from ..._typing import Array
from ...exceptions import InputError
from ..columns import as_amounts

_FREQUENCY = re.compile(
    r"(?:n|num|number)(?:[ _.]?(?:of[ _.])?(?:obs|votes|voters|answers|raters|times))?"
    r"|(?:\w+[ _.])?(?:freq|frequency|[fp]?weights?|wt|wgt)"
    r"|freqs|frequencies|counts?|cnt|times|votes|voters|multiplicity|w",
    re.IGNORECASE,
)
_TIE = re.compile(r"(?<![a-z])(?:tie[sd]?|draws?|equal|same)$", re.IGNORECASE)
#: Raters who disagree on so many pairs, among the first rows, would also agree on some.
_BOTH_ORDERS, _ROWS_SEEN = 10, 20_000


def read_counts(column: pd.Series, what: str, needed: Array) -> Array:
    """Read whole numbers. A blank is 1 in a row that is not `needed` anyway."""
    count = as_amounts(column, what, missing_ok=True)
    blank = np.isnan(count) & needed
    if blank.any():
        raise InputError(
            f"{what} is blank (nan) in {counted(blank.sum(), 'row')}: "
            f"{few(column.index[blank])}. Concatenating frames of which only some have "
            "that column does this. If those rows count once, use .fillna(1) on it."
        )
    count = np.where(np.isnan(count), 1, count)
    if (count != count.round()).any():
        raise InputError(
            f"{what} must hold whole numbers of answers; found "
            f"{few(count[count != count.round()])}. For survey weights use weights=."
        )
    return count


def tie_columns(frame: pd.DataFrame, used: Collection[Any]) -> list[Any]:
    """Find the unused columns whose name says that they record ties, and that do."""
    return [
        name
        for name, column in frame.items()
        if name not in used
        and _TIE.search(str(name).strip())
        and column.dropna().astype(bool).any()
    ]


def is_tally(columns: dict[str, pd.Series]) -> bool:
    """Tell whether pairs come in both orders but seldom twice, as in a tally."""
    if "count" in columns:
        return False
    sides = [
        columns[side].iloc[:_ROWS_SEEN].astype(str) for side in ("higher", "lower")
    ]
    answers = set(zip(*sides, strict=True))
    both = sum((lower, higher) in answers for higher, lower in answers) / 2
    repeats = len(sides[0]) - len(answers)  # Single answers agree more often than not.
    return both >= _BOTH_ORDERS + 2 * repeats


def frequency_columns(
    frame: pd.DataFrame, used: Collection[Any], any_name: bool = False
) -> Iterator[tuple[Any, pd.Series]]:
    """Find the unused columns whose name and values suggest a weight for each row."""
    for j, name in enumerate(frame.columns):
        if name in used or not (any_name or _FREQUENCY.fullmatch(str(name).strip())):
            continue
        try:
            amounts = as_amounts(frame.iloc[:, j], "", missing_ok=True)
        except InputError:
            continue
        if (amounts[~np.isnan(amounts)] != 1).any():
            yield name, frame.iloc[:, j]
