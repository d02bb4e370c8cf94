"""Find the columns of a table of pairs, or say what kind of table it is."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ..._checks.messages import csv_hint, few
from ...exceptions import InputError, InputWarning, _warn
from ..columns import as_frame, unsplit_hint
from ..frames import in_pandas
from ..mistakes.misreads import refuse_shifted
from .counts import frequency_columns, tie_columns
from .keys import is_carried
from .labels import RowLabels

_SIDES = (("higher", "lower"), ("winner", "loser"), ("plus", "minus"))
_OPTIONAL = ("tie", "count", "list_id", "flip_rate")
_NEAR_NAMES = {
    "listid": "list_id",
    "list id": "list_id",
    "counts": "count",
}
_ABOVE = re.compile(r"higher|winner|plus|chosen|preferred|selected|better", re.I)
_BELOW = re.compile(
    r"lower|loser|minus|rejected|worse|(?:not|un).?(?:chosen|preferred|selected)", re.I
)
_OUTCOME = re.compile(r"winner|won|outcome|result|score|choice|answer|label", re.I)
#: Columns whose numbers may be among the data's labels, but name something else.
_BOOKKEEPING = re.compile(
    r"(?:rater|judge|judge?ment|worker|annotator|respondent|user|question|pair|task"
    r"|comparison|trial|session|round|wave|list|unnamed)(?![a-z])|(?:id|index|tie|rank)$",
    re.I,
)
#: Enough rows to tell what a column holds, when looking for the cause of an error.
_ROWS_SEARCHED = 200
#: A column of ids may still name some rows that the data lacks.
_MOSTLY = 0.75


def as_table(pairs: Any) -> pd.DataFrame:
    """Accept a table, or an (m, 2) array or list of tuples with the higher first."""
    pairs = in_pandas(pairs)
    if isinstance(pairs, pd.DataFrame | dict) or hasattr(pairs, "collect"):
        return as_frame(pairs, "pairs")
    try:
        rows = pairs if isinstance(pairs, np.ndarray) else list(pairs)
        if any(isinstance(row, set | frozenset) for row in rows[:1]):
            raise TypeError("a set has no first member")
        frame = pd.DataFrame(rows) if len(rows) else pd.DataFrame(columns=[0, 1])
    except (TypeError, ValueError, IndexError):
        frame = pd.DataFrame()
    if list(frame.columns) == [0, 1]:
        return frame.set_axis(_SIDES[0], axis=1)
    if frame.shape[1] > 1 and isinstance(frame.columns[0], str):
        return frame
    raise InputError(
        "pairs must be a DataFrame with columns 'higher' and 'lower', or an (m, 2) "
        f"array or list of tuples with the higher first; got {pairs!r:.60}."
    )


def find_columns(frame: pd.DataFrame, labels: RowLabels) -> dict[str, pd.Series]:
    """Find the columns by meaning, without ever guessing a direction."""
    refuse_shifted(frame, "pairs")
    names = [str(name).strip().lower() for name in frame.columns]
    sides = next((s for s in _SIDES if set(s) <= set(names)), None)
    if sides is None:
        advice = (
            unsplit_hint(frame) or csv_hint(frame.columns) or _advice(frame, labels)
        )
        raise InputError(
            "pairs needs the columns 'higher' and 'lower' (or winner/loser, "
            f"plus/minus), but has {few(frame.columns, 8)}. {advice.strip()}"
        )
    found = {}
    for role, name in zip((*_SIDES[0], *_OPTIONAL), (*sides, *_OPTIONAL), strict=True):
        if names.count(name) > 1:
            raise InputError(f"pairs has more than one column {name!r}; keep one.")
        if name in names:
            found[role] = frame.iloc[:, names.index(name)]
    _warn_of_ignored(frame, names, found)
    return found


def _warn_of_ignored(
    frame: pd.DataFrame, names: list[str], found: dict[str, pd.Series]
) -> None:
    seen = [column.name for column in found.values()]
    of_flips = {name: "flip_rate" for name in names if "flip" in name}
    of_ties = {str(name).strip().lower(): "tie" for name in tie_columns(frame, seen)}
    for near, role in (_NEAR_NAMES | of_flips | of_ties).items():
        if near in names and role not in found:
            seen.append(frame.columns[names.index(near)])
            _warn(
                f"The column {near!r} of pairs is ignored. To use it, name it "
                f"{role!r}.",
                InputWarning,
            )
    for name, column in frequency_columns(frame, seen):
        if "count" in found and column.tolist() == found["count"].tolist():
            continue
        if "list_id" in found and is_carried(column, found["list_id"]):
            continue
        _warn(
            f"The column {name!r} of pairs is ignored. If it says how often each "
            "answer was given, make it the column 'count'; if not, drop it. Survey "
            "weights belong to the rows of data, in weights=.",
            InputWarning,
        )


def _id_columns(frame: pd.DataFrame, labels: RowLabels) -> dict[Any, list[Any]]:
    """Give the first values of the columns that seem to hold the data's labels."""
    found = {}
    for name, column in frame.head(_ROWS_SEARCHED).items():
        if _BOOKKEEPING.match(str(name).strip()) and not re.search(
            r"[\W_]\w$", str(name)
        ):
            continue
        try:
            known = labels.find(column.dropna()) >= 0
        except InputError:
            continue
        if known.sum() > _MOSTLY * len(known) and column.nunique() > 1:
            found[name] = column.to_numpy(dtype=object, na_value=np.nan).tolist()
    # Beside two columns of ids, one with far fewer values is an outcome or a rater.
    sizes = {name: len(set(values)) for name, values in found.items()}
    second = sorted([0, 0, *sizes.values()])[-2]
    return {name: found[name] for name in found if 2 * sizes[name] > second}


def _rename(a: Any, b: Any) -> str:
    def height(name: Any) -> int:
        return -1 if _BELOW.search(str(name)) else bool(_ABOVE.search(str(name)))

    if height(a) < height(b):
        a, b = b, a
    return (
        f"If {a!r} has the larger target, use pairs.rename(columns={{{a!r}: 'higher', "
        f"{b!r}: 'lower'}})"
    )


def _advice(frame: pd.DataFrame, labels: RowLabels) -> str:
    others = (
        "if another column gives the outcome, pairs_from_outcomes; for ranked lists, "
        "pairs_from_rankings or pairs_from_orderings."
    )
    if frame.shape[1] == 2:
        return f"{_rename(*frame.columns)}; {others}"
    ids = _id_columns(frame, labels)
    for name in [*ids][::-1] if len(ids) == 3 else ():
        left, right = (other for other in ids if other != name)
        rows = zip(ids[name], ids[left], ids[right], strict=True)
        if np.mean([won in both for won, *both in rows]) > _MOSTLY:
            return (
                f"Use pairs_from_outcomes(pairs, {left!r}, {right!r}, winner={name!r})."
            )
    if len(ids) != 2:
        held = f"The labels of data seem to be in {few(ids, 8)}. " * bool(ids)
        return f"{held}If two columns are the higher and lower, rename them; {others}"
    left, right = ids
    for name in frame.columns:
        if name not in ids and _OUTCOME.search(str(name)):
            return (
                f"If {name!r} gives the outcome, use pairs_from_outcomes(pairs, "
                f"{left!r}, {right!r}, winner={name!r}), or its score=."
            )
    return f"{_rename(left, right)}; {others}"


def hint_at_ids(
    frame: pd.DataFrame, found: dict[str, pd.Series], labels: RowLabels
) -> str:
    """Say so if the data's labels are in other columns than the two that were read."""
    ids = _id_columns(frame, labels)
    read = [found[side].name for side in _SIDES[0]]
    if len(ids) < 2 or any(name in ids for name in read):
        return ""
    return (
        f"They come from the columns {few(read)}, but data's labels are in {few(ids)}: "
        "put the higher and the lower one of those in their place."
    )
