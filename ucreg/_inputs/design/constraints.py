"""Read linear constraints on the coefficients."""

from typing import Any

import numpy as np
import patsy

from ..._checks.messages import few
from ..._typing import Array
from ...exceptions import InputError


def read_constraints(
    constraints: Any, names: list[str]
) -> tuple[Array, Array, list[str]]:
    """Give R, q and a label for each row, for the hypothesis ``R @ params == q``."""
    try:
        parsed = patsy.DesignInfo(names).linear_constraint(constraints)
    except (patsy.PatsyError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot read the constraint {constraints!r:.80}: "
            f"{getattr(error, 'message', error)}. Write it as in 'x1 = x2', or as a "
            f"matrix with a column for each of {few(names, 12)}."
        ) from None
    matrix, values = parsed.coefs, parsed.constants.ravel()
    if not (np.isfinite(matrix).all() and np.isfinite(values).all()):
        raise InputError(f"The constraint {constraints!r:.80} must be finite.")
    return (
        matrix,
        values,
        [_label(row, v, names) for row, v in zip(matrix, values, strict=True)],
    )


def _label(row: Array, value: float, names: list[str]) -> str:
    terms = [
        f"{'-' if row[j] < 0 else '+'} "
        f"{'' if abs(row[j]) == 1 else f'{abs(row[j]):g} * '}{names[j]}"
        for j in np.flatnonzero(row)
    ]
    return f"{' '.join(terms).removeprefix('+ ')} = {value + 0.0:g}"
