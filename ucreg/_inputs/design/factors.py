"""Check a formula's factors before patsy turns any of them into dummies."""

import ast
import math
from typing import Any

import numpy as np
import pandas as pd
import patsy

from ..._checks.messages import counted, few
from ...exceptions import InputError
from ..columns import require_labels
from ..mistakes.disguises import check_labelled_numbers, disguise
from . import arithmetic
from . import formula as formulas
from .limits import require_few_columns
from .own_factor import Factor
from .parsing import BAR_ADVICE, expression
from .patsy_errors import Values, failure, transform_arguments, unboxed


def check_terms(
    terms: list[patsy.Term],
    values: Values,
    scope: patsy.EvalEnvironment,
    rows: pd.Index,
) -> None:
    """Check each factor, and that together they make a bearable number of columns."""
    crossed = {f.code for term in terms if len(term.factors) > 1 for f in term.factors}
    sizes = {
        code: _check_factor(code, values, scope, rows, code in crossed)
        for code in formulas.factor_codes(terms)
    }
    least = 0
    for term in terms:
        own = [sizes[factor.code] for factor in term.factors]
        require_few_columns(math.prod(own), f"The term {term.name()!r:.200}")
        least += math.prod(max(size - 1, 1) for size in own)
    require_few_columns(least - 1, "The formula")


def _check_factor(
    code: str,
    values: Values,
    scope: patsy.EvalEnvironment,
    rows: pd.Index,
    learn: bool,
) -> int:
    """Refuse levels that are gaps, numbers, dates or ids; count levels or columns."""
    name, declared = formulas.sole_variable(code, scope.namespace)
    if name in values:
        what, levels = f"Column {name!r}", values[name]
    else:
        _refuse_bar(code, values, scope)
        result, declared = unboxed(_evaluate(code, values, scope, rows, learn))
        if np.ndim(result) != 1 or len(result) != len(rows):
            return math.prod(np.shape(result)[1:])
        what, levels = f"The term {code!r}", pd.Series(result)
    if not declared and levels.dtype.kind in "biuf":
        return 2 if levels.dtype.kind == "b" else 1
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
    if not declared:
        check_labelled_numbers(what, code, levels)
    return int(n_levels)


def _refuse_bar(code: str, values: Values, scope: patsy.EvalEnvironment) -> None:
    """Refuse ``x | firm``, which on integers is a bitwise operation and no error."""
    node, sides = expression(code), list[ast.expr]()
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):
        sides.insert(0, node.right)
        node = node.left
    if not sides:
        return
    try:
        found = [arithmetic.run(ast.unparse(n), scope, values) for n in (node, *sides)]
        if all(np.asarray(side).dtype == bool for side in found):
            return
    except Exception:  # What cannot be evaluated is no condition either.
        pass
    raise InputError(
        f"formula: cannot read {code!r}. "
        f"{BAR_ADVICE.format(repr(ast.unparse(sides[0])))} For Python's own |, write "
        f"I({code})."
    )


def _evaluate(
    code: str,
    values: Values,
    scope: patsy.EvalEnvironment,
    rows: pd.Index,
    learn: bool,
) -> Any:
    """Give a factor's values, or None if it would have to `learn` from the data."""
    factor, state = Factor(code), dict[str, Any]()
    try:
        n_passes = factor.memorize_passes_needed(state, scope)
        for _, inner in transform_arguments(state):
            _require_finite(inner, code, values, state["eval_env"], rows)
        if n_passes and not learn:
            return None
        with np.errstate(all="ignore"):
            for k in range(n_passes):
                factor.memorize_chunk(state, k, values)
                factor.memorize_finish(state, k)
            return factor.eval(state, values)
    except Exception as error:
        raise failure(error, values, code=code) from error


def _require_finite(
    inner: str, code: str, values: Values, scope: patsy.EvalEnvironment, rows: pd.Index
) -> None:
    """Find the rows at fault, before a transform spreads their inf to all the rest."""
    try:
        with np.errstate(all="ignore"):
            wrong = rows[~np.isfinite(np.asarray(arithmetic.run(inner, scope, values)))]
    except Exception:  # patsy meets the same failure, which is then restated.
        return
    if len(wrong):
        raise InputError(
            f"In the term {code!r}, {inner!r} is infinite or undefined in "
            f"{counted(len(wrong), 'row')}: {few(wrong)}. Change the term, or set "
            "those values to NaN to leave the rows out."
        )
