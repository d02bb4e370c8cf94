"""Read comparisons into arrays of row positions."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._checks.messages import counted, csv_hint, few
from ..._data.lists import Lists
from ..._data.pairs import Pairs
from ..._typing import Array
from ...exceptions import InputError, InputWarning, _warn
from ..columns import as_amounts, as_frame, require_labels
from ..marks import are_chosen
from ..mistakes.misreads import refuse_shifted
from .labels import RowLabels

_SIDES = (("higher", "lower"), ("winner", "loser"), ("plus", "minus"))
_OPTIONAL = ("tie", "count", "list_id")
_NEAR_NAMES = {
    "listid": "list_id",
    "list id": "list_id",
    "ties": "tie",
    "tied": "tie",
    "is_tie": "tie",
    "counts": "count",
}
_TRUTH = {
    "true": True,
    "1": True,
    "1.0": True,
    "false": False,
    "0": False,
    "0.0": False,
}


class Answers(NamedTuple):
    pairs: Pairs
    lists: Lists | None
    #: The number of answers left out, by reason.
    dropped: dict[str, int]
    ties_marked: bool
    #: The answers that no earlier answer chose, if there are others.
    unchosen: tuple[Pairs, Lists | None] | None


def _columns(pairs: Any) -> dict[str, pd.Series]:
    """Find the columns by meaning, without ever guessing a direction."""
    if not isinstance(pairs, pd.DataFrame | dict):
        return _two_columns(pairs)
    frame = as_frame(pairs, "pairs")
    refuse_shifted(frame, "pairs")
    names = [str(name).strip().lower() for name in frame.columns]
    sides = next((s for s in _SIDES if set(s) <= set(names)), None)
    if sides is None:
        a, b = [*frame.columns, "a", "b"][:2]
        above, below = zip(*_SIDES, strict=True)
        if str(a).strip().lower() in below or str(b).strip().lower() in above:
            a, b = b, a
        advice = csv_hint(frame.columns) or (
            f" If {a!r} has the larger target, use pairs.rename(columns={{{a!r}: "
            f"'higher', {b!r}: 'lower'}}); if another column gives the outcome, "
            "pairs_from_outcomes; for ranked lists, pairs_from_rankings."
        )
        raise InputError(
            "pairs needs the columns 'higher' and 'lower' (or winner/loser, "
            f"plus/minus), but has {few(frame.columns, 8)}.{advice}"
        )
    found = {}
    for role, name in zip((*_SIDES[0], *_OPTIONAL), (*sides, *_OPTIONAL), strict=True):
        if names.count(name) > 1:
            raise InputError(f"pairs has more than one column {name!r}; keep one.")
        if name in names:
            found[role] = frame.iloc[:, names.index(name)]
    for near, role in _NEAR_NAMES.items():
        if near in names and role not in found:
            _warn(
                f"The column {near!r} of pairs is ignored. To use it, name it "
                f"{role!r}.",
                InputWarning,
            )
    return found


def _two_columns(pairs: Any) -> dict[str, pd.Series]:
    if isinstance(pairs, np.ndarray) and pairs.dtype.names:
        return _columns(pd.DataFrame(pairs))
    try:
        rows = pairs if isinstance(pairs, np.ndarray) else list(pairs)
        if any(isinstance(row, set | frozenset) for row in rows[:1]):
            raise TypeError("a set has no first member")
        frame = pd.DataFrame(rows) if len(rows) else pd.DataFrame(columns=[0, 1])
    except (TypeError, ValueError, IndexError):
        frame = pd.DataFrame()
    if list(frame.columns) == [0, 1]:
        return {"higher": frame[0], "lower": frame[1]}
    if frame.shape[1] > 1 and isinstance(frame.columns[0], str):
        return _columns(frame)
    raise InputError(
        "pairs must be a DataFrame with columns 'higher' and 'lower', or an (m, 2) "
        f"array or list of tuples with the higher first; got {pairs!r:.60}."
    )


def _read_ties(column: pd.Series, missing: str) -> Array:
    codes, labels = pd.factorize(column)
    truth = [_TRUTH.get(str(label).strip().lower()) for label in labels]
    if None in truth:
        wrong = [label for label, t in zip(labels, truth, strict=True) if t is None]
        raise InputError(
            "The column 'tie' of pairs must hold True/False or 1/0; found "
            f"{few(wrong)}. Convert it, as in pairs['tie'] == 'yes'."
        )
    if (codes < 0).any():
        blank = (
            f"The column 'tie' of pairs is blank in {counted((codes < 0).sum(), 'row')}"
        )
        if missing == "raise":
            raise InputError(f"{blank}. Fill it, or drop those rows.")
        _warn(f"{blank}, read as not tied. Drop them if unanswered.", InputWarning)
    return np.array([*truth, False])[codes]


def read_pairs(
    pairs: Any,
    data: pd.DataFrame,
    variables: list[str],
    keep: Array,
    missing: str,
    unknown_ids: str,
) -> Answers:
    """Read the answers among the rows that are kept."""
    labels = RowLabels(data.index)
    columns = _columns(pairs)
    blank = (columns["higher"].isna() | columns["lower"].isna()).to_numpy()
    count = np.ones(len(blank))
    if "count" in columns:
        count = as_amounts(
            columns["count"], "The column 'count' of pairs", missing_ok=True
        )
        count = np.where(blank & np.isnan(count), 1, count)
        if (count != count.round()).any():
            raise InputError(
                "The column 'count' of pairs must hold whole numbers of answers; "
                f"found {few(count[count != count.round()])}. For survey weights use "
                "weights=."
            )
    dropped = {"missing id": int(count[blank].sum())}
    if blank.any():
        if missing == "raise":
            raise InputError(
                f"pairs has a missing id in {counted(blank.sum(), 'row')}: "
                f"{few(columns['higher'].index[blank])}. Use missing='drop' to drop "
                "them."
            )
        columns, count = {k: v[~blank] for k, v in columns.items()}, count[~blank]
    higher, lower = labels.find(columns["higher"]), labels.find(columns["lower"])
    tie = np.zeros(len(count), dtype=bool)
    if "tie" in columns:
        tie = _read_ties(columns["tie"], missing)

    unknown = (higher < 0) | (lower < 0)
    if unknown.any() and (unknown_ids == "raise" or unknown.all()):
        sides = (columns["higher"][higher < 0], columns["lower"][lower < 0])
        ids = pd.unique(np.concatenate([side.to_numpy(dtype=object) for side in sides]))
        raise InputError(
            f"pairs names {counted(len(ids), 'id')} that data lacks: {few(ids)}. "
            f"{labels.hint(ids, data)} "
            + (
                "No pair is usable."
                if unknown.all()
                else "To drop those pairs, use unknown_ids='drop'."
            )
        )
    if unknown.sum() > 0.2 * len(unknown) and isinstance(data.index, pd.RangeIndex):
        _warn(
            f"{unknown.mean():.0%} of pairs name an id that data lacks, and data's "
            "index is plain row numbers. If it was reset, or the ids are in a column, "
            "the other pairs are matched to the wrong rows: use data.set_index(...).",
            InputWarning,
        )
    labels.warn_of_other_ids(columns["higher"], columns["lower"], data, variables)
    use = count > 0
    for reason, fault in (
        ("unknown id", unknown),
        ("row paired with itself", higher == lower),
        ("dropped row", ~(keep[higher] & keep[lower])),
    ):
        dropped[reason] = int(count[use & fault].sum())
        use &= ~fault
    dropped = {reason: number for reason, number in dropped.items() if number}
    if not (use & ~tie).any():
        reasons = [f"{number:,} with {reason}" for reason, number in dropped.items()]
        reasons += [f"{(count == 0).sum():,} with a count of 0"] * (0 in count)
        reasons += [f"{count[use].sum():,.0f} tied"] * bool(use.any())
        raise InputError(
            f"There are no usable pairs ({', '.join(reasons) or 'pairs is empty'}). "
            "The fit needs answers that order two rows of data."
        )
    position = np.cumsum(keep) - 1
    answers = position[higher[use]], position[lower[use]], tie[use], count[use]
    n_rows, lists, unchosen = int(keep.sum()), None, None
    if "list_id" in columns:
        require_labels(columns["list_id"], "The column 'list_id' of pairs")
        codes, ids = pd.factorize(columns["list_id"])
        lists = Lists.of(*answers, codes[use], n_rows)
        unchosen = _unchosen(answers, codes[use], ids, n_rows)
    return Answers(
        Pairs.tally(*answers, n_rows), lists, dropped, "tie" in columns, unchosen
    )


def _unchosen(
    answers: tuple[Array, Array, Array, Array], codes: Array, ids: pd.Index, n_rows: int
) -> tuple[Pairs, Lists | None] | None:
    if pd.api.types.is_numeric_dtype(ids):
        return None
    kept = ~np.r_[are_chosen(ids.tolist()), False][codes]
    if kept.all():
        return None
    higher, lower, tie, count = (part[kept] for part in answers)
    if tie.all():
        raise InputError(
            "pairs has only lists that next_lists chose. They are biased without the "
            "answers that chose them: concatenate the pairs of every round."
        )
    return (
        Pairs.tally(higher, lower, tie, count, n_rows),
        Lists.of(higher, lower, tie, count, codes[kept], n_rows),
    )
