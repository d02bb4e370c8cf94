"""Phrases shared by error messages."""

import difflib
from collections.abc import Collection, Iterable
from itertools import islice
from typing import Any

import numpy as np


def few(values: Iterable[Any], limit: int = 5) -> str:
    """List the first few values as a user would type them."""
    head = list(islice(values, limit + 1))
    shown = [repr(v.item() if isinstance(v, np.generic) else v) for v in head[:limit]]
    return ", ".join(shown + ["..."] * (len(head) > limit))


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def csv_hint(columns: Iterable[Any]) -> str:
    """Say so if the column names show that a CSV file was misread."""
    names = [str(column) for column in columns]
    for separator in ";\t|":
        if any(separator in name for name in names):
            return (
                f" A column name contains {separator!r}, so the file was not split "
                f"into columns: use read_csv(..., sep={separator!r}), with "
                "decimal=',' if it has decimal commas."
            )
    unnamed = sum(name.startswith("Unnamed: ") for name in names)
    if len(names) == 1 or 2 * unnamed >= len(names) > 0:
        return (
            " If the file has a title above its header or another separator, use "
            "read_csv(..., skiprows=...) or sep=."
        )
    return ""


def no_such_column(
    name: Any, columns: Iterable[Any], frame: str, taken: Collection[Any] = ()
) -> str:
    """Say that a column is absent, and offer the nearest one that is not `taken`."""
    columns = list(columns)
    folded = {
        str(column).strip().lower(): column for column in columns if column not in taken
    }
    close = difflib.get_close_matches(str(name).lower(), folded, n=1)
    offer = f" Did you mean {folded[close[0]]!r}?" if close else ""
    return (
        f"{frame} has no column {name!r}; it has {few(columns, 8)}."
        f"{offer}{csv_hint(columns)}"
    )
