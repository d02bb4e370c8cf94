"""Check a formula's factors before patsy turns any of them into dummies."""

from typing import Any

import numpy as np
import pandas as pd
import patsy

from ..._checks.messages import counted, few
from ...exceptions import InputError
from ..columns import require_labels
from ..mistakes.disguises import disguise
from . import formula as formulas
from .patsy_errors import Values, failure, transform_arguments, unboxed


def check_factor(
    code: str, values: Values, scope: patsy.EvalEnvironment, rows: pd.Index
) -> None:
    """Refuse a factor whose levels are missing values, numbers, dates or ids."""
    name, declared = formulas.sole_variable(code)
    if name in values:
        what, levels = f"Column {name!r}", values[name]
    else:
        result, declared = unboxed(_evaluate(code, values, scope, rows))
        if np.ndim(result) != 1 or len(result) != len(rows):
            return
        what, levels = f"The term {code!r}", pd.Series(result)
    if not declared and levels.dtype.kind in "biuf":
        return
    if name not in values and levels.hasnans:
        blank = levels.isna().to_numpy()
        raise InputError(
            f"{what} has no level in {counted(blank.sum(), 'row')}: "
            f"{few(rows[blank])}. Make it cover every value, or set those values to "
            "NaN to leave the rows out."
        )
    require_labels(levels, what)
    if not declared and (reason := disguise(what, code, levels)):
        raise InputError(reason)
    n_levels = levels.nunique()
    if n_levels >= len(rows) or n_levels > max(len(rows) / 2, 50):
        raise InputError(
            f"The factor {code!r} has {n_levels:,} levels for {len(rows):,} rows, so "
            "it looks like an id. Leave it out of the formula; row ids belong in the "
            "index of data. For the fixed effects of many small groups, use absorb=."
        )


def _evaluate(
    code: str, values: Values, scope: patsy.EvalEnvironment, rows: pd.Index
) -> Any:
    """Give a factor's values, or None if it must first learn from the data."""
    factor, state = patsy.EvalFactor(code), dict[str, Any]()
    try:
        if not factor.memorize_passes_needed(state, scope):
            with np.errstate(all="ignore"):
                return factor.eval(state, values)
    except Exception as error:
        raise failure(error, values, code=code) from error
    for _, inner in transform_arguments(state):
        _require_finite(inner, code, values, state["eval_env"], rows)
    return None


def _require_finite(
    inner: str, code: str, values: Values, scope: patsy.EvalEnvironment, rows: pd.Index
) -> None:
    """Find the rows at fault, before a transform spreads their inf to all the rest."""
    try:
        with np.errstate(all="ignore"):
            wrong = rows[
                ~np.isfinite(np.asarray(scope.eval(inner, inner_namespace=values)))
            ]
    except Exception:  # patsy meets the same failure, which is then restated.
        return
    if len(wrong):
        raise InputError(
            f"In the term {code!r}, {inner!r} is infinite or undefined in "
            f"{counted(len(wrong), 'row')}: {few(wrong)}. Change the term, or set "
            "those values to NaN to leave the rows out."
        )
