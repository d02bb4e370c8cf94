"""Turn a table of left, right and outcome into pairs."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..._checks.messages import counted, few
from ..._typing import Array
from ...exceptions import DroppedDataWarning, InputError, _warn
from ..columns import as_amounts, as_floats, as_frame, column_of, kind_of
from ..mistakes.misreads import refuse_shifted


def pairs_from_outcomes(
    frame: pd.DataFrame,
    left: Hashable,
    right: Hashable,
    *,
    winner: Hashable | None = None,
    score: Hashable | None = None,
    wins: Sequence[Hashable] | None = None,
    tie: Any = "tie",
    dont_know: Any = ("don't know", "dont know", "do not know"),
) -> pd.DataFrame:
    """Read comparisons that were recorded as two sides and an outcome.

    Give exactly one of `winner`, `score` and `wins`. A missing outcome or a
    "don't know" is not a tie: it is left out, with a warning that counts it.

    Parameters
    ----------
    frame : DataFrame
        One row for each question asked.
    left, right : str
        The columns with the two people's labels in the feature data.
    winner : str, optional
        A column with the label of the one who has more.
    score : str, optional
        A column with 1 if `left` has more, 0 if `right` has, and 0.5 for a tie.
    wins : (str, str), optional
        Two columns that count the answers for `left` and for `right`.
    tie : scalar or list, default "tie"
        The codes in `winner` or `score` that mean "the same". Text is matched
        whatever its case.
    dont_know : scalar or list, default "don't know" and its spellings
        The codes in `winner` or `score` that mean no answer.

    Returns
    -------
    DataFrame
        Columns ``higher``, ``lower``, ``tie`` and ``count``.
        ``attrs["n_skipped"]`` counts the rows left out.

    Examples
    --------
    >>> asked = pd.DataFrame({"a": [1, 3], "b": [2, 4], "richer": [2, "tie"]})
    >>> ucreg.pairs_from_outcomes(asked, "a", "b", winner="richer")
       higher  lower    tie  count
    0       2      1  False      1
    1       3      4   True      1
    """
    frame = as_frame(frame, "frame")
    refuse_shifted(frame, "frame")
    if sum(option is not None for option in (winner, score, wins)) != 1:
        raise InputError("Give exactly one of winner=, score= and wins=.")
    sides = column_of(frame, left, "frame"), column_of(frame, right, "frame")
    if left == right:
        raise InputError(
            f"left and right must be different columns; both are {left!r}."
        )
    asked = (sides[0].notna() & sides[1].notna()).to_numpy()
    if wins is not None:
        answers = _from_counts(frame, wins)
    else:
        outcome = column_of(frame, score if winner is None else winner, "frame")
        tied, unsure = _has_code(outcome, tie), _has_code(outcome, dont_know)
        if (tied & unsure).any():
            raise InputError(
                f"{few(outcome[tied & unsure].unique())} is in both tie= and "
                "dont_know=. Give each its own codes; dont_know=[] declares none."
            )
        coded = tied | unsure | outcome.isna().to_numpy()
        won = (
            _from_scores(outcome, coded)
            if winner is None
            else _from_ids(outcome, sides)
        )
        if (won.any(axis=0) & coded).any():
            raise InputError(
                f"In column {outcome.name!r}, "
                f"{few(outcome[won.any(axis=0) & coded].unique())} is both an answer "
                "and a code. Set tie= and dont_know= to other codes."
            )
        unknown = asked & ~coded & ~won.any(axis=0)
        if unknown.any():
            expected = "1, 0 or 0.5" if winner is None else "either side's id"
            raise InputError(
                f"Column {outcome.name!r} has outcomes that are neither {expected} nor "
                f"a known code: {few(outcome[unknown].unique())}. Correct them, or "
                "declare them with tie= or dont_know=."
            )
        answers = won.astype(np.int64)
        answers[2] |= tied
    answers = answers * asked
    row, kind = np.nonzero(answers.T)
    ids = pd.concat(sides, ignore_index=True).array
    pairs = pd.DataFrame(
        {
            "higher": ids[row + len(frame) * (kind == 1)],
            "lower": ids[row + len(frame) * (kind != 1)],
            "tie": kind == 2,
            "count": answers[kind, row],
        }
    )
    pairs.attrs["n_skipped"] = skipped = int((~answers.any(axis=0)).sum())
    if skipped:
        rows = counted(skipped, "row")
        _warn(
            f"Left out {rows} with don't know, no answer or no id.", DroppedDataWarning
        )
    return pairs


def _fold(value: Any) -> Any:
    return (
        value.strip().casefold().replace("’", "'") if isinstance(value, str) else value
    )


def _has_code(outcome: pd.Series, codes: Any) -> Array:
    wanted = {
        _fold(c) for c in (codes if pd.api.types.is_list_like(codes) else [codes])
    }
    wanted |= {str(code) for code in wanted if code is not None}
    position, labels = pd.factorize(outcome)
    return np.array([*(_fold(label) in wanted for label in labels), False])[position]


def _numbers_in_text(outcome: pd.Series) -> pd.Series:
    """Read the numbers of a column that one text code has turned into text."""
    position, labels = pd.factorize(outcome)
    numbers = np.array([*map(_number, labels.tolist()), np.nan], dtype=object)
    return pd.Series(numbers[position], dtype=object)


def _number(label: Any) -> Any:
    """Keep whole numbers as they are, because floats round long ids."""
    if isinstance(label, Real):
        return label
    for parse in (int, float):
        with suppress(ValueError):
            return parse(str(label))
    return np.nan


def _from_ids(outcome: pd.Series, sides: Sequence[pd.Series]) -> Array:
    won = np.zeros((3, len(outcome)), dtype=bool)
    for k, side in enumerate(sides):
        numeric = kind_of(pd.Series(side.dropna().unique().tolist())) in (
            "int",
            "float",
        )
        named = _numbers_in_text(outcome) if numeric else outcome
        won[k] = named.to_numpy(dtype=object, na_value=np.nan) == side.to_numpy(
            dtype=object, na_value=np.nan
        )
    won[1] &= ~won[0]
    return won


def _from_scores(outcome: pd.Series, coded: Array) -> Array:
    scores = as_floats(_numbers_in_text(outcome), f"Column {outcome.name!r}")
    return np.array([scores == 1, scores == 0, (scores == 0.5) & ~coded])


def _from_counts(frame: pd.DataFrame, wins: Sequence[Hashable]) -> Array:
    if not isinstance(wins, list | tuple) or len(wins) != 2:
        raise InputError(f"wins must name two columns, left's first; got {wins!r}.")
    counts = np.zeros((3, len(frame)))
    for k, name in enumerate(wins):
        counts[k] = as_amounts(
            column_of(frame, name, "frame"), f"Column {name!r}", missing_ok=True
        )
    counts[:, np.isnan(counts).any(axis=0)] = 0
    if (counts != counts.round()).any():
        raise InputError(
            "wins must count whole answers; found "
            f"{few(counts[counts != counts.round()])}."
        )
    return counts.astype(np.int64)
