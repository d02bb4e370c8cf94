"""Find the columns of a table of pairs."""

from typing import Any

import numpy as np
import pandas as pd

from ..._checks.notes import Note, ambiguous
from ...exceptions import InputError
from ..columns import as_frame, layout_of
from ..frames import in_pandas
from ..mistakes.misreads import check_not_shifted
from .counts import frequency_columns, is_tally, tie_columns
from .keys import is_carried

_SIDES = (("higher", "lower"), ("winner", "loser"), ("plus", "minus"))
_PLACES = {name: k for sides in _SIDES for k, name in enumerate(sides)}
_OPTIONAL = ("tie", "count", "list_id", "flip_rate")
_NEAR_NAMES = {
    "listid": "list_id",
    "list id": "list_id",
    "counts": "count",
}


def with_notes(pairs: pd.DataFrame, notes: list[Note]) -> pd.DataFrame:
    """Keep with a table of pairs what was dropped or confirmed, for a fit's summary."""
    if notes:
        pairs.attrs["notes"] = notes
    return pairs


def notes_of(pairs: Any) -> list[Note]:
    return pairs.attrs.get("notes", []) if isinstance(pairs, pd.DataFrame) else []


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


def find_columns(frame: pd.DataFrame) -> dict[str, pd.Series]:
    """Find the columns by meaning, without ever guessing a direction."""
    check_not_shifted(frame, "pairs")
    names = [str(name).strip().lower() for name in frame.columns]
    sides = next((s for s in _SIDES if set(s) <= set(names)), None)
    if sides is None:
        two = frame.columns if len(names) == 2 else ["a", "b"]
        a, b = sorted(two, key=lambda name: _PLACES.get(str(name).lower(), 0.5))
        raise InputError(
            "pairs needs the columns 'higher' and 'lower' (or winner/loser, "
            f"plus/minus). {layout_of(frame)} If one column always has the larger "
            f"target, rename it, as in pairs.rename(columns={{{a!r}: 'higher', {b!r}: "
            "'lower'}); if another gives the outcome, use pairs_from_outcomes; for "
            "ranked lists, pairs_from_rankings or pairs_from_orderings."
        )
    found = {}
    for role, name in zip((*_SIDES[0], *_OPTIONAL), (*sides, *_OPTIONAL), strict=True):
        if names.count(name) > 1:
            raise InputError(f"pairs has more than one column {name!r}; keep one.")
        if name in names:
            found[role] = frame.iloc[:, names.index(name)]
    _check_unused(frame, names, found)
    return found


def _check_unused(
    frame: pd.DataFrame, names: list[str], found: dict[str, pd.Series]
) -> None:
    seen = [column.name for column in found.values()]
    of_flips = {name: "flip_rate" for name in names if "flip" in name}
    of_ties = {str(name).strip().lower(): "tie" for name in tie_columns(frame, seen)}
    for near, role in (_NEAR_NAMES | of_flips | of_ties).items():
        if near in names and role not in found:
            seen.append(frame.columns[names.index(near)])
            ambiguous(
                "unused-column",
                f"Column {near!r}",
                f"The column {near!r} of pairs looks like its {role}. To use it, "
                f"name it {role!r}; if it is something else, drop it.",
            )
    tallied = frame.shape[1] > len(seen) and is_tally(found)
    for name, column in frequency_columns(frame, seen, tallied):
        if "count" in found and column.tolist() == found["count"].tolist():
            continue
        if "list_id" in found and is_carried(column, found["list_id"]):
            continue
        ambiguous(
            "unused-column",
            f"Column {name!r}",
            f"The column {name!r} of pairs looks like a count. If it says how often "
            "each answer was given, name it 'count'; if not, drop it. Survey weights "
            "belong to the rows of data, in weights=.",
        )
