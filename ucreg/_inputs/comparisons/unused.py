"""Refuse to ignore a column that seems to say something about the answers."""

import re
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..._checks.notes import ambiguous
from ...exceptions import InputError
from ..columns import as_amounts
from .keys import JOINT

_FREQUENCY = re.compile(
    r"(?:n|num|number)(?:[ _.]?(?:of[ _.])?(?:obs|votes|voters|answers|raters|times))?"
    r"|(?:\w+[ _.])?(?:freq|frequency|[fp]?weights?|wt|wgt)"
    r"|freqs|frequencies|counts?|cnt|times|votes|voters|multiplicity|w",
    re.IGNORECASE,
)
_TIE = re.compile(r"(?<![a-z])(?:tie[sd]?|draws?|equal|same)$", re.IGNORECASE)
#: Raters who disagree on so many pairs, among the first rows, would also agree on some.
_BOTH_ORDERS, _ROWS_SEEN = 10, 20_000
#: A column that matches list_id in this many rows does not do so by chance.
_ROWS_COMPARED = 1000
_NEAR_NAMES = {
    "list_id": "list ?id",
    "count": "counts",
    "flip_rate": ".*flip.*",
    "higher_first": "(higher|winner).*first",
}


def refuse_unused(name: Any, role: str, remedy: str) -> None:
    ambiguous(
        "unused-column",
        f"Column {name!r}",
        f"The column {name!r} looks like {role}. If it is, {remedy}; if not, drop it.",
    )


def tie_columns(frame: pd.DataFrame, used: Collection[Any]) -> Iterator[Any]:
    """Find the unused columns whose name says that they record ties, and that do."""
    for name, column in frame.items():
        named = name not in used and _TIE.search(str(name).strip())
        if named and column.dropna().astype(bool).any():
            yield name


def count_columns(
    frame: pd.DataFrame, used: Collection[Any], any_name: bool = False
) -> Iterator[tuple[Any, pd.Series]]:
    """Find the unused columns whose name and values suggest a weight for each row."""
    for name, column in frame.items():
        if name in used or not (any_name or _FREQUENCY.fullmatch(str(name).strip())):
            continue
        try:
            amounts = as_amounts(column, "", missing_ok=True)
        except InputError:
            continue
        if (amounts[~np.isnan(amounts)] != 1).any():
            yield name, column


def _is_tally(higher: pd.Series, lower: pd.Series) -> bool:
    """Tell whether pairs come in both orders but seldom twice, as in a tally."""
    sides = [side.iloc[:_ROWS_SEEN].astype(str) for side in (higher, lower)]
    answers = set(zip(*sides, strict=True))
    both = sum((b, a) in answers for a, b in answers) / 2
    repeats = len(sides[0]) - len(answers)  # Single answers agree more often than not.
    return both >= _BOTH_ORDERS + 2 * repeats


def _is_carried(column: pd.Series, ids: pd.Series) -> bool:
    """Tell whether a column of numbers is a key that the list ids were made of."""
    both = pd.DataFrame({"key": column.array, "id": ids.array}).dropna()
    return len(both) > 0 and all(
        str(key).removesuffix(".0")
        in [part.removesuffix(".0") for part in str(name).split(JOINT)]
        for key, name in both.head(_ROWS_COMPARED).itertuples(index=False)
    )


def check_unused(frame: pd.DataFrame, found: dict[str, pd.Series]) -> None:
    """Look at the columns of a table of pairs, beside those `found` for each role."""
    used = [column.name for column in found.values()]
    near = [(name, "tie") for name in tie_columns(frame, used)] + [
        (name, role)
        for role, pattern in _NEAR_NAMES.items()
        for name in frame.columns
        if re.fullmatch(pattern, str(name).strip().lower())
    ]
    for name, role in near:
        if role not in found:
            used.append(name)
            refuse_unused(name, f"a column {role!r}", "give it that name")
    has_spare = frame.shape[1] > len(used) and "count" not in found
    tallied = has_spare and _is_tally(found["higher"], found["lower"])
    for name, column in count_columns(frame, used, tallied):
        copied = "count" in found and column.tolist() == found["count"].tolist()
        if not (copied or "list_id" in found and _is_carried(column, found["list_id"])):
            refuse_unused(name, "a count of equal answers", "name it 'count'")
