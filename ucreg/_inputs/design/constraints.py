"""Read linear constraints on the coefficients."""

from typing import Any

import numpy as np
import pandas as pd
import patsy

from ..._checks.messages import few
from ..._checks.notes import ambiguous
from ..._typing import Array
from ...exceptions import InputError


def read_constraints(
    constraints: Any, names: list[str]
) -> tuple[Array, Array, list[str]]:
    """Give R, q and a label for each row, for the hypothesis ``R @ params == q``."""
    plain, labels = _by_name(constraints, names)
    try:
        parsed = patsy.DesignInfo(names).linear_constraint(plain)
    except (patsy.PatsyError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot read the constraint {constraints!r:.80}: "
            f"{getattr(error, 'message', error)}. Write it as in 'x1 = x2', or as a "
            f"matrix with a column for each of {few(names, 12)}."
        ) from None
    matrix, values = parsed.coefs, parsed.constants.ravel()
    if not (np.isfinite(matrix).all() and np.isfinite(values).all()):
        raise InputError(f"The constraint {constraints!r:.80} must be finite.")
    written = [_label(row, v, names) for row, v in zip(matrix, values, strict=True)]
    if labels is not None:
        written = [
            f"{label} = {value:g}" if value else label
            for label, value in zip(labels, values, strict=True)
        ]
    return matrix, values, written


def read_combinations(
    r_matrix: Any, column: Any, names: list[str]
) -> tuple[Array, list[str]]:
    """Give a matrix that combines the coefficients or picks some, and its labels."""
    if r_matrix is not None:
        if column is not None:
            raise InputError("Give either r_matrix or column, not both.")
        matrix, _, labels = read_constraints(r_matrix, names)
        return matrix, [label.removesuffix(" = 0") for label in labels]
    wanted = [column] if isinstance(column, str | int | np.integer) else column
    positions: dict[Any, int] = {j: j for j in range(len(names))}
    positions |= {name: j for j, name in enumerate(names)}
    try:
        picked = [positions[key] for key in (names if wanted is None else wanted)]
    except (KeyError, TypeError):
        raise InputError(
            f"column must hold names or positions of {few(names, 12)}; got "
            f"{column!r:.60}."
        ) from None
    return np.eye(len(names))[picked], [names[j] for j in picked]


def _labelled(matrix: Any) -> pd.DataFrame | None:
    """Give a contrast that carries labels as a frame, with a row for each constraint.

    A dict of numbers is none: patsy reads it as a value for each named coefficient.
    """
    if isinstance(matrix, pd.DataFrame):
        return matrix
    if isinstance(matrix, pd.Series):
        return pd.DataFrame([matrix.to_numpy()], columns=matrix.index)
    if not isinstance(matrix, dict | list) or not matrix:
        return None
    rows = list(matrix.values()) if isinstance(matrix, dict) else matrix
    if not all(isinstance(row, dict | pd.Series) for row in rows):
        return None
    for row in rows:
        _require_unique(pd.Index(list(row.keys())))
    every = dict.fromkeys((name for row in rows for name in row.keys()), 0.0)  # noqa: SIM118
    index = list(map(str, matrix)) if isinstance(matrix, dict) else None
    return pd.DataFrame([every | dict(row) for row in rows], index)


def _require_unique(given: pd.Index) -> None:
    if given.has_duplicates:
        raise InputError(
            f"The contrast names {few(given[given.duplicated()].unique())} more than "
            "once. Give each coefficient one weight."
        )


def _by_name(constraints: Any, names: list[str]) -> tuple[Any, list[str] | None]:
    """Put a labelled contrast in the coefficients' order, and give its rows' names."""
    paired = isinstance(constraints, tuple) and len(constraints) == 2
    matrix, values = constraints if paired else (constraints, None)
    frame = _labelled(matrix)
    if frame is None:
        return constraints, None
    named = all(isinstance(label, str) for label in frame.index)
    if isinstance(values, pd.Series) and set(values.index) == set(frame.index):
        values = values if values.index.equals(frame.index) else values[frame.index]
    elif isinstance(values, pd.Series) and named and values.index.dtype.kind != "i":
        raise InputError(
            f"The values are labelled {few(values.index)}, but the constraints "
            f"{few(frame.index)}. Give them the same labels."
        )
    weights = _in_order(frame, names)
    return (weights, values) if paired else weights, list(
        frame.index
    ) if named else None


def _in_order(frame: pd.DataFrame, names: list[str]) -> Array:
    given = frame.columns.map(str)
    unknown = given[~given.isin(names)]
    if unknown.empty:
        _require_unique(given)
        frame = frame.set_axis(given, axis=1).reindex(columns=names, fill_value=0.0)
        return frame.to_numpy()
    across = frame.index.isin(names).all()
    if len(unknown) == len(given) == len(names):
        if frame.columns.dtype.kind in "iu":
            return frame.to_numpy()
        if not across:
            ambiguous(
                "contrast-labels",
                "the contrast",
                f"None of the contrast's labels, {few(given)}, names a coefficient. "
                f"Label it with {few(names)}, or pass an array in that order.",
            )
            return frame.to_numpy()
    raise InputError(
        f"The contrast names {few(unknown)}, but the coefficients are "
        f"{few(names, 12)}." + " Give each constraint a row, with .T." * bool(across)
    )


def _label(row: Array, value: float, names: list[str]) -> str:
    terms = [
        f"{'-' if row[j] < 0 else '+'} "
        f"{'' if abs(row[j]) == 1 else f'{abs(row[j]):g} * '}{names[j]}"
        for j in np.flatnonzero(row)
    ]
    return f"{' '.join(terms).removeprefix('+ ')} = {value + 0.0:g}"
