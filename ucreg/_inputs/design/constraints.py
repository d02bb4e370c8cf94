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
    try:
        plain, labels = _by_name(constraints, names)
        parsed = patsy.DesignInfo(names).linear_constraint(plain)
    except InputError:
        raise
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


def _by_name(constraints: Any, names: list[str]) -> tuple[Any, list[str] | None]:
    """Put a labelled contrast in the coefficients' order, and give its rows' names.

    patsy would read a Series or a frame by position. A dict of numbers is left to it,
    and gives a value for each named coefficient.
    """
    paired = isinstance(constraints, tuple) and len(constraints) == 2
    given, values = constraints if paired else (constraints, None)
    given = [given] if isinstance(given, pd.Series) else given
    rows = list(given.values()) if isinstance(given, dict) else given
    if isinstance(given, pd.DataFrame):
        rows, index = [row for _, row in given.iterrows()], given.index
    elif isinstance(rows, list) and all(isinstance(r, dict | pd.Series) for r in rows):
        index = pd.Index(
            map(str, given) if isinstance(given, dict) else range(len(rows))
        )
    else:
        return constraints, None
    named = all(isinstance(label, str) for label in index)
    if isinstance(values, pd.Series) and not values.index.equals(index):
        if set(values.index) == set(index):
            values = values[index]
        elif named and values.index.dtype.kind != "i":
            raise InputError(
                f"The values must be labelled as the constraints are, {few(index)}; "
                f"found {few(values.index)}."
            )
    matrix = np.array([_in_order(pd.Series(row), names) for row in rows], float)
    return (matrix, values) if paired else matrix, list(index) if named else None


def _in_order(weights: pd.Series, names: list[str]) -> Array:
    given = weights.index.map(str)
    if given.isin(names).all() and given.is_unique:
        return weights.set_axis(given).reindex(names, fill_value=0.0).to_numpy()
    found = f"The contrast names {few(given, 12)}, and the fit has {few(names, 12)}."
    if given.isin(names).any() or len(given) != len(names):
        raise InputError(f"{found} It may name each coefficient once.")
    if set(weights.index) == set(range(len(names))):
        return weights.sort_index().to_numpy()
    ambiguous("contrast-labels", "the contrast", f"{found} Relabel it.")
    return weights.to_numpy()


def _label(row: Array, value: float, names: list[str]) -> str:
    terms = [
        f"{'-' if row[j] < 0 else '+'} "
        f"{'' if abs(row[j]) == 1 else f'{abs(row[j]):g} * '}{names[j]}"
        for j in np.flatnonzero(row)
    ]
    return f"{' '.join(terms).removeprefix('+ ')} = {value + 0.0:g}"
