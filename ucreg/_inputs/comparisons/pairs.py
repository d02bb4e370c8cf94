"""Read comparisons into arrays of row positions."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from ..._checks.messages import counted, few
from ..._checks.notes import keep as keep_notes
from ..._data.lists import Lists
from ..._data.pairs import Pairs
from ..._typing import Array
from ...exceptions import InputError
from ..columns import as_floats, is_blank, layout_of, require_labels
from ..marks import any_ours, choosing, share_lacking
from .counts import read_counts
from .labels import RowLabels
from .layout import as_table, find_columns, notes_of
from .row_ids import check_row_ids
from .unordered import check_unordered

_TRUTH = {
    "true": True,
    "1": True,
    "1.0": True,
    "false": False,
    "0": False,
    "0.0": False,
}


class Named(NamedTuple):
    """Each answer's two rows of data. People that it lacks have negative numbers."""

    higher: Array
    lower: Array
    tie: Array
    times: Array
    flips: Array
    list_ids: pd.Series | None
    dropped: dict[str, int]
    ties_marked: bool

    def links(self, first: Array, second: Array) -> bool:
        """Tell whether any answer is between rows of two masks."""
        used = (self.higher >= 0) & (self.lower >= 0) & (self.times > 0)
        higher, lower = self.higher[used], self.lower[used]
        return bool(
            (first[higher] & second[lower] | first[lower] & second[higher]).any()
        )

    @property
    def epsilon(self) -> float | None:
        """The most that anyone has spent, or None if no answer was randomised."""
        if not self.flips.any():
            return None
        spent = np.where(self.tie, np.inf, -special.logit(self.flips))
        used = (self.times > 0) & (self.higher != self.lower)
        people = np.r_[self.higher[used], self.lower[used]]
        totals = np.bincount(
            people - people.min(), np.tile(spent[used] * self.times[used], 2)
        )
        return float(totals.max())

    def with_strangers(self) -> Pairs:
        """Return the answers between a row, as the first, and someone data lacks."""
        at = (self.higher < 0) != (self.lower < 0)
        ends, tie, count = (
            (self.higher[at], self.lower[at]),
            self.tie[at],
            self.times[at],
        )
        won, untied = ends[0] >= 0, count * ~tie
        first, second = np.maximum(*ends), -np.minimum(*ends)
        return Pairs(
            first, second, untied * won, untied * ~won, count * tie, self.flips[at]
        )


class Answers(NamedTuple):
    pairs: Pairs
    lists: Lists | None
    #: The number of answers left out, by reason.
    dropped: dict[str, int]
    ties_marked: bool
    #: The answers that no earlier answer chose, if there are others.
    unchosen: tuple[Pairs, Lists | None] | None
    #: The part of the answers that chose those others that is missing.
    lacking: float
    #: Whether the lists were dealt by `design_lists`.
    designed: bool

    def dropped_phrases(self) -> list[str]:
        return [f"{counted(n, 'pair')} ({why})" for why, n in self.dropped.items()]


def _read_ties(column: pd.Series, missing: str) -> Array:
    codes, labels = pd.factorize(column)
    truth = [_TRUTH.get(str(label).strip().lower()) for label in labels]
    if None in truth:
        wrong = [label for label, t in zip(labels, truth, strict=True) if t is None]
        raise InputError(
            "The column 'tie' of pairs must hold True/False or 1/0; found "
            f"{few(wrong)}. Convert it, as in pairs['tie'] == 'yes'."
        )
    if (codes < 0).any() and missing == "raise":
        raise InputError(
            f"The column 'tie' of pairs is blank in {counted((codes < 0).sum(), 'row')}"
            ". Fill it, or drop those rows."
        )
    return np.array([*truth, False])[codes]


def _read_flips(column: pd.Series, named: Array) -> Array:
    rates = np.where(named, as_floats(column, "The column 'flip_rate' of pairs"), 0)
    if (wrong := ~((rates >= 0) & (rates < 0.5))).any():
        raise InputError(
            "The column 'flip_rate' of pairs is each answer's chance of having been "
            f"flipped, from 0 to under 0.5; found {few(rates[wrong])}. An answer that "
            "was not randomised has 0. A coin that replaces the answer by a random one "
            "with chance c flips it with chance c / 2."
        )
    return rates


def read_amounts(
    columns: dict[str, pd.Series], named: Array, missing: str
) -> tuple[Array, Array, Array]:
    """Read the ties, counts and flip rates. Only `named` answers need have them."""
    tie, count, flips = np.zeros(len(named), bool), np.ones(len(named)), 0.0 * named
    if "count" in columns:
        count = read_counts(columns["count"], "The column 'count' of pairs", named)
    if "flip_rate" in columns:
        flips = _read_flips(columns["flip_rate"], named)
    if "tie" in columns:  # A randomised round has no such column, and leaves it blank.
        read = named & ((flips == 0) | columns["tie"].notna().to_numpy())
        tie[read] = _read_ties(columns["tie"][read], missing)
    return tie, count, flips


def name_rows(
    pairs: Any, data: pd.DataFrame, variables: list[str], missing: str, unknown_ids: str
) -> Named:
    """Find the rows of data that the answers name."""
    labels = RowLabels(data.index)
    frame = as_table(pairs)
    columns = find_columns(frame)
    keep_notes(notes_of(pairs))
    blank = (columns["higher"].isna() | columns["lower"].isna()).to_numpy()
    tie, count, flips = read_amounts(columns, ~blank, missing)
    dropped = {"missing id": int(count[blank].sum())}
    if blank.any():
        if missing == "raise":
            raise InputError(
                f"pairs has a missing id in {counted(blank.sum(), 'row')}: "
                f"{few(columns['higher'].index[blank])}. Use missing='drop' to drop "
                "them."
            )
        columns = {name: column[~blank] for name, column in columns.items()}
        tie, count, flips = tie[~blank], count[~blank], flips[~blank]
    higher, lower = labels.find(columns["higher"]), labels.find(columns["lower"])

    unknown = (higher < 0) | (lower < 0)
    sides = (columns["higher"][higher < 0], columns["lower"][lower < 0])
    stranger, ids = pd.factorize(np.concatenate([s.to_numpy(object) for s in sides]))
    if unknown.any() and (unknown_ids == "raise" or unknown.all()):
        raise InputError(
            f"pairs names {counted(len(ids), 'id')} that data lacks: {few(ids)}. "
            f"{labels.hint(ids)} pairs is read from {few(s.name for s in sides)}. "
            f"{layout_of(frame)} "
            + (
                "No pair is usable."
                if unknown.all()
                else "If you have filtered data, pass all of it, and choose the rows "
                "with subset=. To drop those pairs, use unknown_ids='drop'."
            )
        )
    sides = columns["higher"], columns["lower"]
    check_row_ids(sides, np.array([higher, lower]), data, variables)
    if (lists := columns.get("list_id")) is not None:
        require_labels(lists, "The column 'list_id' of pairs")
        lists = lists.mask(is_blank(lists))
    ends = np.r_[higher, lower]
    ends[ends < 0] = -1 - stranger
    higher, lower = np.split(ends, 2)
    return Named(higher, lower, tie, count, flips, lists, dropped, "tie" in columns)


def answers_among(named: Named, keep: Array) -> Answers:
    """Tally the answers among the rows that are kept."""
    higher, lower, tie, count, flips, list_ids, dropped, ties_marked = named
    unknown, use, dropped = (higher < 0) | (lower < 0), count > 0, dict(dropped)
    for reason, fault in (
        ("unknown id", unknown),
        ("row paired with itself", higher == lower),
        ("dropped row", ~(keep[higher * ~unknown] & keep[lower * ~unknown])),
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
    ends = position[higher[use]], position[lower[use]]
    answers = *ends, tie[use], count[use], flips[use]
    n_rows, lists, unchosen, lacking = int(keep.sum()), None, None, 0.0
    designed = False
    if list_ids is not None:
        codes, ids = pd.factorize(list_ids)
        lists = Lists.of(*answers, codes[use], n_rows)
        if lists.chains:
            check_unordered(lists.chains)
        if not pd.api.types.is_numeric_dtype(ids):
            n_choosing = np.r_[choosing(ids.tolist()), 0][codes[use]]
            unchosen = _unchosen(answers, codes[use], n_choosing == 0, n_rows)
            lacking, designed = share_lacking(n_choosing, count[use]), any_ours(ids[:1])
    return Answers(
        Pairs.tally(*answers, n_rows),
        lists,
        dropped,
        ties_marked,
        unchosen,
        lacking,
        designed,
    )


def read_pairs(
    pairs: Any, data: pd.DataFrame, variables: list[str], keep: Array, unknown_ids: str
) -> Answers:
    return answers_among(name_rows(pairs, data, variables, "drop", unknown_ids), keep)


def _unchosen(
    answers: tuple[Array, ...], codes: Array, kept: Array, n_rows: int
) -> tuple[Pairs, Lists | None] | None:
    if kept.all():
        return None
    higher, lower, tie, count, flips = (part[kept] for part in answers)
    if tie.all():
        raise InputError(
            "pairs has only lists that next_lists chose. They are biased without the "
            "answers that chose them: concatenate the pairs of every round."
        )
    return (
        Pairs.tally(higher, lower, tie, count, flips, n_rows),
        Lists.of(higher, lower, tie, count, flips, codes[kept], n_rows),
    )
