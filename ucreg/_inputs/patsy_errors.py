"""Restate patsy's failures in terms of the user's columns."""

import pandas as pd
import patsy

from .._typing import Array
from ..exceptions import InputError
from . import formula as formulas
from .columns import unseen_levels
from .messages import few

Values = dict[str, pd.Series]


def failure(
    error: Exception, values: Values, info: patsy.DesignInfo | None = None
) -> InputError:
    """Restate an error from inside patsy in terms of the user's columns."""
    origin = getattr(error, "origin", None)
    term = f"the term {origin.relevant_code()!r}" if origin else "the formula"
    for factor, known in (info.factor_infos if info else {}).items():
        used = [n for n in formulas.Names.of([factor.code]).values if n in values]
        try:
            result = factor.eval(known.state, values)
        except patsy.PatsyError:
            for transform in known.state["transforms"].values():
                knots = getattr(transform, "_all_knots", None)
                if knots is not None and used:
                    return _outside_spline(factor.code, used[0], values[used[0]], knots)
            continue
        if known.type == "categorical":
            boxed = type(result).__name__ == "_CategoricalBox"
            seen = pd.Series(result.data if boxed else result).unique()
            new = [level for level in seen if level not in known.categories]
            if new and not pd.isna(new).all():
                return unseen_levels(factor.code, new, known.categories)
    reason = getattr(error, "message", None) or repr(error)
    return InputError(f"Cannot evaluate {term}: {reason}.")


def _outside_spline(
    code: str, name: str, values: pd.Series, knots: Array
) -> InputError:
    low, high = knots.min(), knots.max()
    return InputError(
        f"Column {name!r} has values outside the range of the spline {code!r}, "
        f"{low:g} to {high:g}: {few(values[(values < low) | (values > high)])}. Leave "
        "those rows out, or refit with wider lower_bound= and upper_bound=."
    )
