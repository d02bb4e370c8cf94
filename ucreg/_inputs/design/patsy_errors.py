"""Restate patsy's failures in terms of the user's columns."""

import ast
import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import patsy

from ..._checks.messages import few
from ...exceptions import InputError
from ..columns import unseen_levels
from ..mistakes.disguises import disguise
from . import arithmetic
from . import formula as formulas

Values = dict[str, pd.Series]


def unboxed(result: Any) -> tuple[Any, bool]:
    """Give a factor's values, and whether ``C()`` made them categories."""
    boxed = type(result).__name__ == "_CategoricalBox"
    return result.data if boxed else result, boxed


def transform_arguments(state: dict[str, Any]) -> Iterator[tuple[Any, str]]:
    """Give each stateful transform in a factor, with the code that it is applied to."""
    for node in ast.walk(ast.parse(state["eval_code"], mode="eval")):
        match node:
            case ast.Call(func=ast.Attribute(value=ast.Name(id=name)), args=[x, *_]):
                if name in state["transforms"]:
                    yield state["transforms"][name], ast.unparse(x)


def failure(
    error: Exception,
    values: Values,
    info: patsy.DesignInfo | None = None,
    code: str | None = None,
) -> InputError:
    """Restate an error from inside patsy in terms of the user's columns."""
    if isinstance(error, InputError):
        return error
    for factor, known in (info.factor_infos if info else {}).items():
        try:
            result = unboxed(factor.eval(known.state, values))[0]
        except patsy.PatsyError:
            if outside := _outside_spline(factor.code, known.state, values):
                return outside
            continue
        if known.type == "categorical":
            new = [v for v in pd.Series(result).unique() if v not in known.categories]
            if new:
                return unseen_levels(factor.code, new, known.categories)
    if origin := getattr(error, "origin", None):
        code = origin.relevant_code()
    term = f"the term {code!r:.300}" if code else "the formula"
    if isinstance(error.__cause__, InputError):
        return InputError(f"In {term}, {error.__cause__}")
    reason = getattr(error, "message", None) or repr(error)
    return InputError(f"Cannot evaluate {term}: {reason}.{_advice(code, values)}")


def _advice(code: str | None, values: Values) -> str:
    for name, column in values.items():
        used = code is None or re.search(rf"(?<!\w){re.escape(name)}(?!\w)", code)
        if used and (
            why := disguise(f"Column {name!r}", formulas.quoted(name), column)
        ):
            return f" {why}"
    for name in re.findall(r"(?:math\.|(?<![\w.]))(\w+)\(", code or ""):
        if hasattr(math, name) and hasattr(np, name):
            return f" For a whole column, use numpy's np.{name}, not math's."
    return " Write a power as I(x**2), not with ^." if "^" in (code or "") else ""


def _outside_spline(
    code: str, state: dict[str, Any], values: Values
) -> InputError | None:
    """Name the values, if the failed factor is a spline that they lie outside."""
    names = formulas.Names.of([code], state["eval_env"].namespace).values
    for transform, argument in transform_arguments(state):
        knots = getattr(transform, "_all_knots", None)
        used = [n for n in names if n in values]
        if knots is None or not used:
            continue
        try:
            with np.errstate(all="ignore"):
                inner = arithmetic.run(
                    argument, state["eval_env"], values, state["transforms"]
                )
        except Exception:
            continue
        low, high, inner = knots.min(), knots.max(), np.ravel(inner)
        outside = ~((low <= inner) & (inner <= high))
        if outside.any():
            wrong = values[used[0]][outside].unique()
            wrong = wrong.astype(float) if wrong.dtype.kind in "iu" else wrong
            return InputError(
                f"Column {used[0]!r} has values outside the range of the spline "
                f"{code!r}, {low:g} to {high:g}: {few(wrong)}. "
                "Leave those rows out, or refit with wider lower_bound= and "
                "upper_bound=."
            )
    return None
