"""Turn three matrices of features into rows of data and pairs of their labels."""

from typing import Any

import numpy as np
import pandas as pd

from ..._checks.messages import few
from ..._checks.notes import Note, ambiguous, noting
from ..._typing import Array
from ...exceptions import InputError
from ..columns import require_labels
from ..design.arrays import as_table, default_names
from .pairs import with_notes

#: Compared rows are taken to recur if they are alike this many times as often as
#: unlabelled ones. `_CHANCE_TWINS` is added to the latter's count, which may be low
#: by luck; with both, independent draws all but never reach the limit.
_EXCESS = 1.5
_CHANCE_TWINS = 10


def pairs_from_features(
    unlabelled: Any, higher: Any, lower: Any
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Read comparisons that are given as features, as in Xu et al. (2019).

    Parameters
    ----------
    unlabelled : DataFrame or array of shape (n, k)
        A random sample of the population's features. It may have no rows.
    higher, lower : DataFrame or array of shape (m, k)
        Row by row, the features of the one with the higher target, and of the other.
        Frames' columns are matched by name, and arrays' by position.

    Returns
    -------
    data : DataFrame
        One row for each person, the unlabelled first. Arrays' columns are called
        ``x1``, ``x2`` and so on, and a constant one ``const``.
    pairs : DataFrame
        Columns ``higher`` and ``lower``, with labels of `data`.

    Notes
    -----
    A fit takes *all* of `data` as its sample of the population. The two members of a
    random pair are such a sample too, so RA's mean over rows, which the paper takes
    over the unlabelled ones, here includes the compared ones.

    Someone who is in several pairs must be one row, or intervals are too narrow. Rows
    are taken for the same person in two cases:

    - All three are frames, and equal index labels always have equal features, as with
      ``X``, ``X.loc[i]`` and ``X.loc[j]``. `data` then keeps those labels.
    - The unlabelled rows all differ, and every compared row is one of them.

    Otherwise each row is another person, and `data` has n + 2m rows. Compared rows that
    then seem to recur are ambiguous, but features with few values cannot show that.

    Examples
    --------
    >>> data, pairs = ucreg.pairs_from_features([[1], [2], [4]], [[5], [3]], [[0], [6]])
    >>> data["x1"].tolist()
    [1, 2, 4, 5, 3, 0, 6]
    >>> pairs
       higher  lower
    0       3      5
    1       4      6
    """
    given = {"unlabelled": unlabelled, "higher": higher, "lower": lower}
    read = {name: as_table(value, name) for name, value in given.items()}
    tables = {name: table.infer_objects() for name, (table, _) in read.items()}
    n, m, n_lower = (len(table) for table in tables.values())
    if m != n_lower or not m:
        raise InputError(
            "higher and lower need one row each for every pair, but have "
            f"{m:,} and {n_lower:,} rows."
        )
    named = [name for name, (_, has_names) in read.items() if has_names]
    data = _stacked({k: table for k, table in tables.items() if len(table)}, named)
    kind, notes = _number_rows(data), list[Note]()
    if len(named) == len(given) and _labels_identify(data.index, kind, n):
        ids = data.index.to_flat_index()
        data = data[~data.index.duplicated()]
    elif n and kind.max() == kind[n - 1] == n - 1:
        own = tables["unlabelled"].index
        index = own if own.is_unique else pd.RangeIndex(n)
        data, ids = data.iloc[:n].set_axis(index), index.to_flat_index()[kind]
    else:
        with noting() as notes:
            _check_recurring(kind, n)
        data = data.reset_index(drop=True)
        ids = data.index
    pairs = pd.DataFrame({"higher": ids[n : n + m], "lower": ids[n + m :]})
    return data, with_notes(pairs, notes)


def _stacked(tables: dict[str, pd.DataFrame], named: list[str]) -> pd.DataFrame:
    """Put the tables under one another, with the columns of the first named one."""
    model = next((name for name in tables if name in named), next(iter(tables)))
    columns, parts = tables[model].columns, []
    for name, table in tables.items():
        matches = table.shape[1] == len(columns) > 0 and table.columns.is_unique
        if not matches or (name in named and set(table.columns) != set(columns)):
            raise InputError(
                f"{model} and {name} must have the same columns, each once, but have "
                f"{few(columns, 12) or 'none'} and {few(table.columns, 12) or 'none'}."
            )
        parts.append(
            table[columns] if name in named else table.set_axis(columns, axis=1)
        )
    data = pd.concat(parts)
    return data if model in named else data.set_axis(default_names(data), axis=1)


def _number_rows(data: pd.DataFrame) -> Array:
    """Number the distinct rows in order of appearance."""
    kind = np.zeros(len(data), dtype=np.int64)
    for name, column in data.items():
        require_labels(column, f"Column {name!r}")
        kind = pd.factorize(kind * (len(data) + 1) + pd.factorize(column)[0] + 1)[0]
    return kind


def _labels_identify(index: pd.Index, kind: Array, n: int) -> bool:
    """Tell whether the index names people, or only counts each table's rows."""
    person = pd.factorize(index.to_flat_index())[0]
    higher, lower = person[n:].reshape(2, -1)
    first = np.unique(person, return_index=True)[1]
    return bool(
        person.min() >= 0
        and index[:n].is_unique
        and (higher != lower).any()
        and (kind == kind[first][person]).all()
    )


def _check_recurring(kind: Array, n: int) -> None:
    def twins(rows: Array) -> float:
        sizes = np.bincount(rows)
        return float(sizes @ (sizes - 1) / 2)

    own, own_chances = twins(kind[:n]), n * (n - 1) / 2
    others, chances = twins(kind) - own, len(kind) * (len(kind) - 1) / 2 - own_chances
    if others * own_chances > _EXCESS * (own + _CHANCE_TWINS) * chances:
        ambiguous(
            "recurring-rows",
            "the features",
            "Rows of higher and lower recur far more often than those of unlabelled, "
            "but the features do not say who is who. If people are in several pairs, "
            "intervals would be too narrow: pass three DataFrames that are labelled by "
            "the people's ids.",
        )
