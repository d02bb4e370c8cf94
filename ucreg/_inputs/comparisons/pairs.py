"""Read a table of pairs into arrays, and find the rows of data that its ids name."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ..._checks.messages import counted, few
from ..._checks.notes import Note, keep
from ..._data.pairs import Answered, Pairs
from ..._typing import Array
from ...exceptions import InputError
from ..columns import (
    as_counts,
    as_floats,
    is_blank,
    labels_index,
    named_table,
    require,
    require_labels,
)
from ..mistakes.misreads import check_not_shifted
from ..mistakes.row_ids import check_row_ids
from .anchors import amounts_of
from .codes import has_code, numbers_in_text
from .marks import choosing
from .unused import check_unused

_SIDES = (("higher", "lower"), ("winner", "loser"), ("plus", "minus"))
_OPTIONAL = ("tie", "count", "list_id", "flip_rate", "higher_first")


@dataclass(frozen=True)
class Answers(Answered):
    """A table of pairs. Its people and lists are numbered, with -1 for a blank."""

    #: The people's ids, the lists' ids, and the roles of the table's columns.
    ids: pd.Index
    list_ids: pd.Index
    roles: tuple[str, ...]
    #: Each person's row of data, or -1 if there is none.
    rows: Array
    #: The value of each who is an anchor, or NaN.
    amounts: Array

    @classmethod
    def none(cls) -> "Answers":
        """Stand for the pairs of a study that has only own answers."""
        whole, real, ids = np.zeros(0, np.intp), np.zeros(0), pd.Index([], dtype=int)
        each = whole.reshape(2, 0), real > 0, real, real, real, whole
        return cls(*each, ids, ids, (), whole, real)

    @cached_property
    def ends(self) -> Array:
        """The same as `people`, as rows of data."""
        return np.r_[self.rows, -1][self.people]

    @cached_property
    def anchored(self) -> Array:
        """Mark the `people` that are anchors."""
        return ~np.isnan(np.r_[self.amounts, np.nan])[self.people]

    @cached_property
    def n_choosing(self) -> Array:
        """The number of earlier answers that chose each one's list."""
        if pd.api.types.is_numeric_dtype(self.list_ids):
            return np.zeros(len(self.lists), np.int64)
        return np.r_[choosing(self.list_ids), 0][self.lists]

    def numbered(self, numbers: Array) -> Answered:
        """Give the answers with each person's entry of `numbers` in their place."""
        people = numbers[self.people]
        return Answered(people, self.tie, self.count, self.flips, self.lead, self.lists)

    def between(self, first: Array, second: Array) -> Array:
        """Mark the answers that compare rows of two masks."""
        in_first, in_second = (
            np.r_[mask, False][self.ends] for mask in (first, second)
        )
        return np.asarray((in_first & in_second[::-1]).any(axis=0) & (self.count > 0))

    @property
    def epsilon(self) -> float | None:
        """The most that anyone has spent, or None if no answer was randomised."""
        if not self.flips.any():
            return None
        higher, lower = self.people
        own = self.at(
            (self.count > 0) & (higher != lower) & (np.minimum(higher, lower) >= 0)
        )
        spent = own.count * np.where(own.tie, np.inf, -special.logit(own.flips))
        spent = np.where(own.anchored, 0, spent)
        return float(np.bincount(own.people.ravel(), spent.ravel()).max())

    def with_strangers(self) -> Pairs:
        """Return the answers between a row, as the first, and someone data lacks."""
        known = self.ends >= 0
        named = (self.people >= 0) & ~self.anchored
        own = self.at((known[0] != known[1]) & named.all(axis=0))
        won, untied = own.ends[0] >= 0, own.count * ~own.tie
        row = own.ends.max(axis=0)
        stranger = np.where(won, own.people[1], own.people[0])
        counts = untied * won, untied * ~won, own.count * own.tie
        return Pairs(row, stranger, *counts, own.flips, 0 * own.lead)


def with_notes(pairs: pd.DataFrame, notes: list[Note]) -> pd.DataFrame:
    """Keep with a table of pairs what was dropped or confirmed, for a fit's summary."""
    if notes:
        pairs.attrs["notes"] = notes
    return pairs


def _as_table(pairs: Any) -> pd.DataFrame:
    """Convert a table, or an (m, 2) array or list of tuples with the higher first."""
    if (frame := named_table(pairs, "pairs")) is not None:
        return frame
    try:
        rows = pairs if isinstance(pairs, np.ndarray) else list(pairs)
        if any(isinstance(row, set | frozenset) for row in rows[:1]):
            raise TypeError("a set has no first member")
        frame = pd.DataFrame(rows) if len(rows) else pd.DataFrame(columns=[0, 1])
        named = isinstance(frame.columns[0], str)
        return frame if named else frame.set_axis(_SIDES[0], axis=1)
    except (TypeError, ValueError, IndexError):
        raise InputError(
            "pairs must be a DataFrame with columns 'higher' and 'lower', or an (m, 2) "
            f"array or list of tuples with the higher first; got {pairs!r:.60}."
        ) from None


def _columns_by_role(frame: pd.DataFrame) -> dict[str, pd.Series]:
    """Find the columns by their names, without ever guessing a direction."""
    check_not_shifted(frame, "pairs")
    names = [str(name).strip().lower() for name in frame.columns]
    if (sides := next((s for s in _SIDES if set(s) <= set(names)), None)) is None:
        raise InputError(
            "pairs needs the columns 'higher' and 'lower' (or winner and loser, or "
            f"plus and minus). It has {few(frame.columns, 12):.500}. For other layouts,"
            " use pairs_from_outcomes, pairs_from_rankings or pairs_from_orderings."
        )
    found = {}
    for role, name in zip((*_SIDES[0], *_OPTIONAL), (*sides, *_OPTIONAL), strict=True):
        if names.count(name) > 1:
            raise InputError(f"pairs has more than one column {name!r}; keep one.")
        if name in names:
            found[role] = frame.iloc[:, names.index(name)]
    check_unused(frame, found)
    return found


def _read_flags(column: pd.Series, needed: Array) -> Array:
    """Give 1 for true, -1 for false, and 0 for a blank where none is `needed`."""
    flags = 1.0 * has_code(column, ("true", 1)) - has_code(column, ("false", 0))
    right = (flags != 0) | column.isna().to_numpy() & ~needed
    what = f"The column {column.name!r} of pairs"
    require(right, column, what, "True or False, or 1 or 0")
    return flags


def _read_flips(column: pd.Series, needed: Array) -> Array:
    what = "The column 'flip_rate' of pairs"
    rates = np.where(needed, as_floats(column, what), 0)
    expected = "chances of a flip that are under 0.5, with 0 if not randomised"
    require((rates >= 0) & (rates < 0.5), column, what, expected)
    return rates


def _require_exact(ids: pd.Series, what: str) -> None:
    """Refuse floats too large to tell neighbouring ids apart."""
    ids = ids.dropna().infer_objects()
    if ids.dtype.kind == "f":
        digits = np.finfo(getattr(ids.dtype, "numpy_dtype", ids.dtype)).nmant + 1
        sizes = np.abs(as_floats(ids, what))
        rounded = (sizes >= 2.0**digits) & (sizes < np.inf)
        require(~rounded, ids, what, "ids that are exact, so read long ones as text")


def _number_people(sides: list[pd.Series]) -> tuple[Array, pd.Index]:
    for side in sides:
        require_labels(side, f"The column {side.name!r} of pairs")
        _require_exact(side, f"The column {side.name!r} of pairs")
    if sides[0].dtype != sides[1].dtype or not isinstance(sides[0].dtype, np.dtype):
        sides = [side.astype(object) for side in sides]
    people, ids = pd.factorize(pd.concat(sides))
    return people.reshape(2, -1), ids


def read_answers(pairs: Any, missing: str = "drop") -> Answers:
    """Convert a table of pairs. Nobody has a row of data yet."""
    frame = _as_table(pairs)
    keep(frame.attrs.get("notes", []))
    columns, size = _columns_by_role(frame), len(frame)
    people, ids = _number_people([columns["higher"], columns["lower"]])
    named = people.min(axis=0) >= 0
    for side in _SIDES[0] if missing == "raise" else ():
        require(columns[side].notna(), columns[side], "pairs", "no missing id")
    tie, count, flips = np.zeros(size, bool), np.ones(size), np.zeros(size)
    lists, list_ids = np.full(size, -1), pd.RangeIndex(0)
    if "count" in columns:
        count = as_counts(columns["count"], "The column 'count' of pairs", ~named)
        count = np.nan_to_num(count, nan=1)  # An answer that is dropped counts as one.
    if "flip_rate" in columns:
        flips = _read_flips(columns["flip_rate"], named)
    if "tie" in columns:  # A randomised round has no such column, and leaves it blank.
        needed = (flips[named] == 0) & (missing == "raise")
        tie[named] = _read_flags(columns["tie"][named], needed) > 0
    lead = np.zeros(size)
    if "higher_first" in columns:
        lead[named] = _read_flags(columns["higher_first"][named], ~named[named])
    if (column := columns.get("list_id")) is not None:
        require_labels(column, "The column 'list_id' of pairs")
        lists, list_ids = pd.factorize(column.mask(is_blank(column)))
    rows, amounts = np.full(len(ids), -1), np.full(len(ids), np.nan)
    each = people, tie, count, flips, lead, lists
    return Answers(*each, ids, list_ids, (*columns,), rows, amounts)


def row_labels(index: pd.Index) -> pd.Series:
    """Give each row's position, by its label. Blank lines leave rows with none."""
    index = index.to_flat_index() if index.nlevels > 1 else index.get_level_values(0)
    positions = pd.Series(np.arange(len(index)), index)[index.notna()]
    # How pandas matches its own dtypes differs between its versions.
    if not isinstance(index.dtype, np.dtype):
        positions.index = labels_index(positions.index.to_numpy(dtype=object))
    labels = positions.index
    if labels.has_duplicates:
        raise InputError(
            "data.index must be unique, because pairs refer to it, but it "
            f"repeats {few(labels[labels.duplicated()].unique())}."
        )
    _require_exact(pd.Series(labels), "data.index")
    return positions


def find_rows(ids: pd.Index, index: pd.Index, what: str, needed: Any = True) -> Array:
    """Give each id's position in an index, or -1 for one that is not `needed`."""
    positions = row_labels(index)
    rows = np.r_[positions, -1][positions.index.get_indexer(ids)]
    if len(unknown := ids[(rows < 0) & (needed | (rows < 0).all())]):
        raise InputError(
            f"{what} names {counted(len(unknown), 'id')} that data lacks: "
            f"{few(unknown)}. Ids are the labels in data.index ({index.dtype}), which "
            f"has {few(index, 3)}; read both with one dtype. If you have filtered "
            "data, pass all of it, and choose rows with subset=."
            + " To leave such pairs out, pass unknown_ids='drop'."
            * (what == "pairs")
        )
    return np.asarray(rows)


def read_pairs(
    pairs: Any,
    data: pd.DataFrame,
    variables: list[str],
    missing: str = "drop",
    unknown_ids: str = "raise",
    anchors: Any = None,
) -> Answers:
    """Convert a table of pairs, and find its people among the rows of data."""
    answers = read_answers(pairs, missing)
    if anchors is not None:
        answers = replace(answers, amounts=amounts_of(anchors, answers.ids, data.index))
    real = np.isnan(answers.amounts)
    people = answers.people[:, answers.people.min(axis=0) >= 0]
    compared = np.bincount(people.ravel(), minlength=len(answers.ids)) > 0
    ids, rows = answers.ids[real], answers.rows.copy()
    if not real.all() and data.index.dtype.kind in "iuf":
        # In a file, the anchors' names turn every other id into text too.
        numbers = numbers_in_text(pd.Series(ids))
        ids = pd.Index(
            numbers.where(numbers.notna(), ids).tolist(), tupleize_cols=False
        )
    needed = compared[real] & (unknown_ids == "raise")
    rows[real] = find_rows(ids, data.index, "pairs", needed)
    people = (np.cumsum(real) - 1)[people[:, real[people].all(axis=0)]]
    check_row_ids(ids, people, rows[real], data, variables)
    return replace(answers, rows=rows)
