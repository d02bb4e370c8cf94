"""Evaluate a formula's terms."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import patsy

from ..._typing import Array
from ...exceptions import InputError
from . import formula as formulas
from .dtypes import Values

# Rows with missing values are gone before patsy runs, so it must drop none.
KEEP_ROWS = patsy.NAAction(on_NA="raise", NA_types=[])
#: Rounding moves a term by less than this part, or this many steps of a narrow float.
_ROUNDING, _STEPS = 1e-9, 8


@contextmanager
def as_input_errors() -> Iterator[None]:
    """Pass on patsy's own error, with the term that it is about."""
    try:
        with np.errstate(all="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:
        origin = getattr(error, "origin", None)
        reason = getattr(error, "message", error)
        term = f"the term {origin.relevant_code()!r}" if origin else "the formula"
        raise InputError(f"Cannot evaluate {term}: {reason}.") from error


def evaluate(info: patsy.DesignInfo, values: Values, n_rows: int) -> Array:
    """Build the matrix. Plain numeric columns skip patsy, which copies them slowly."""
    columns: dict[int, Array] = {}
    for term, span in info.term_slices.items():
        name, in_factor = None, False
        if len(term.factors) == 1:
            name, in_factor = formulas.sole_variable(term.factors[0].code)
        if not term.factors:
            columns[span.start] = np.broadcast_to(1.0, n_rows)
        elif name in values and not in_factor and values[name].dtype.kind in "iuf":
            columns[span.start] = values[name].to_numpy()
        elif span.stop > span.start:
            block = _evaluate_term(info.subset([term.name()]), values, n_rows)
            columns.update(zip(range(span.start, span.stop), block.T, strict=True))
    matrix = np.empty((n_rows, len(info.column_names)))
    for start in range(0, n_rows, 2048):
        rows = slice(start, start + 2048)
        for j, column in columns.items():
            matrix[rows, j] = column[rows]
    return matrix


def _evaluate_term(info: patsy.DesignInfo, values: Values, n_rows: int) -> Array:
    with as_input_errors():
        (matrix,) = patsy.build_design_matrices([info], values, KEEP_ROWS)
    if len(matrix) != n_rows:
        raise InputError("formula: every term must give one value for each row.")
    return np.asarray(matrix)


def unstable_terms(
    info: patsy.DesignInfo, values: Values, matrix: Array
) -> Iterator[str]:
    """Find terms that change when a few rows are evaluated without the others."""
    for term, span in info.term_slices.items():
        if all(formulas.sole_variable(f.code)[0] for f in term.factors):
            continue
        block = matrix[:, span]
        if block.size == 0:
            continue
        used = formulas.Names.of(f.code for f in term.factors).values
        floats = [
            v.dtype for k, v in values.items() if k in used and v.dtype.kind == "f"
        ]
        part = max([_ROUNDING, *(_STEPS * float(np.finfo(t).eps) for t in floats)])
        probes = [[int(block[:, 0].argmin())], [int(block[:, 0].argmax())]]
        probes.append(list(range(len(block) - 1, 0, -max(len(block) // 20, 2))))
        for rows in probes:
            some = {k: v.iloc[rows].reset_index(drop=True) for k, v in values.items()}
            try:
                again = _evaluate_term(info.subset([term.name()]), some, len(rows))
            except InputError:
                if len(rows) == 1:
                    continue
                again = np.nan * block[rows]  # Such as levels cut from its range.
            if not np.allclose(again, block[rows], part, part * np.ptp(block)):
                yield term.name()
                break
