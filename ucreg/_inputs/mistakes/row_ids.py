"""Notice ids that match an index of mere row numbers, but were meant otherwise.

Matched to the wrong rows, answers are unrelated to the features. So each other way to
read the ids is set against the index by how well the features explain its answers.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from ..._checks.notes import ambiguous
from ..._numerics.matrices import whiten
from ..._typing import Array
from ..learner_features import standard_columns

#: A reading is clearly the better one if its statistic is twice the other's, and more
#: by the critical value at this level.
_LEVEL = 1e-4
#: So many columns of features are enough to tell.
_MOST_COLUMNS = 20
#: With this share of the answers about unknown ids, the index is in doubt.
_MANY_UNKNOWN = 0.2


def _explained(features: Array, ends: Array) -> float:
    """Give the chi-squared statistic of the rows' net wins on whitened features."""
    higher, lower = ends[:, ends.min(axis=0) >= 0]
    net = np.bincount(higher, minlength=len(features))
    net = net - np.bincount(lower, minlength=len(features))
    return float(np.sum((net @ features) ** 2) / (net @ net or 1))


def _other_readings(
    ids: pd.Index, rows: Array, unknown: float, data: pd.DataFrame, used: list[str]
) -> Iterator[tuple[Array, bool, str]]:
    """Give each reading's rows, whether the ids alone suggest it, and its message."""
    for name, column in data.items():
        numbers = column.dtype.kind in "iuf" and name not in used
        if not (numbers and column[:100].is_unique and column.is_unique):
            continue
        if np.array_equal(found := pd.Index(column).get_indexer(ids), rows):
            return
        if found.min() >= 0:
            message = (
                f"The ids in pairs match data.index, but they are also all in its "
                f"column {name!r}, on other rows. If that column holds the ids, use "
                f"data.set_index({name!r}); if not, drop it."
            )
            yield found, True, message
    start = data.index[0]
    if start > 1 or not data.index.equals(pd.RangeIndex(start, start + len(data))):
        return
    if start == 0 and ids.min() >= 1 and ids.max() <= len(data):
        message = (
            f"The ids in pairs run from {ids.min():,.0f} to {ids.max():,.0f}, like "
            "1-based positions, but data.index starts at 0. If they are, subtract 1 "
            "from them."
        )
        yield ids.to_numpy(int) - 1, ids.max() == len(data), message
    if unknown > _MANY_UNKNOWN:
        message = (
            f"{unknown:.0%} of pairs name an id that data lacks, and data.index is "
            "plain row numbers. If it was reset, the other pairs would be matched to "
            "the wrong rows: use data.set_index(...)."
        )
        yield np.full(len(ids), -1), True, message


def check_row_ids(
    ids: pd.Index, people: Array, rows: Array, data: pd.DataFrame, used: list[str]
) -> None:
    """`people` numbers each answer's two `ids`, and `rows` has their rows or -1."""
    numbered = data.index.dtype.kind in "iu" and not any(data.index.names)
    ids = ids.infer_objects()
    if not (numbered and people.size and ids.dtype.kind in "iuf"):
        return
    unknown = float(np.mean(rows[people].min(axis=0) < 0))
    for found, suggested, message in _other_readings(ids, rows, unknown, data, used):
        features = standard_columns(data[used] if used else data, _MOST_COLUMNS)
        features = whiten(features)[0] if features.size else features
        clear = special.chdtri(max(features.shape[1], 1), _LEVEL)
        own, other = (_explained(features, each[people]) for each in (rows, found))
        if other > 2 * own + clear or (suggested and own < 2 * other + clear):
            ambiguous("row-ids", "pairs", message)
