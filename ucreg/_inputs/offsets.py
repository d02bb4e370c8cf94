"""Read a GLM's offset and exposure, for the rows of a fit or for new ones."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._checks.messages import few
from .._data.problem import Problem
from .._typing import Array
from ..exceptions import InputError
from .columns import as_floats
from .survey import per_row


def read_offsets(given: Mapping[str, Any], data: pd.DataFrame) -> dict[str, pd.Series]:
    """Give what "offset" and "exposure" each add to the rows; NaN where missing."""
    parts = {}
    for kind, value in given.items():
        if not isinstance(value, str) and np.ndim(value) == 0:
            value = [value] * len(data)
        values = as_floats(per_row(value, data, kind, None), kind)
        wrong = np.isinf(values) | (values <= 0) & (kind == "exposure")
        if wrong.any():
            raise InputError(
                f"{kind} must be finite{' and positive' * (kind == 'exposure')}; found "
                f"{few(values[wrong])} in rows {few(data.index[wrong])}. Correct or "
                "drop those rows."
            )
        parts[f"{kind}="] = pd.Series(np.log(values) if kind == "exposure" else values)
    return parts


def total(parts: Mapping[str, pd.Series]) -> Array:
    return np.sum([part.to_numpy() for part in parts.values()], axis=0)


def with_offset(problem: Problem, offset: Array) -> Problem:
    """The target rises with the offset, so the latent index gets it as a feature."""
    if not np.ptp(offset):
        return replace(problem, offset=offset)
    return replace(
        problem,
        offset=offset,
        index_columns=((offset - offset.mean()) / offset.std())[:, None],
        column_names=(*problem.column_names, "offset"),
    )
