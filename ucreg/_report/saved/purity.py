"""Find, without running it, code in a saved formula that might do more than compute.

Code passes only if every name and attribute in it is listed here, whatever object the
attribute belongs to. So no list may gain anything that reads or writes files, looks up
a name or method given as text (``apply``, ``transform``, ``np.r_``), or gives a way to
Python's own objects.
"""

import ast
import math
from collections.abc import Collection
from functools import cache
from typing import Any

import numpy as np
from scipy import special

from ..._inputs.design.formula import expression, variable_at
from ..._inputs.design.portable import MODULES, Importable, Made, Method
from ..._inputs.design.scope import PATSY_NAMES

_BUILTINS = """abs all any bool dict divmod float int len list max min object pow range
    round set sorted str sum tuple"""
_FUNCTIONS = """
    allclose arange argmax argmin around array asarray average bool_ choose
    column_stack concatenate datetime64 diff digitize dot float16 float32 float64 bool
    full_like hstack int8 int16 int32 int64 interp linspace nan_to_num nanmax nanmean
    nanmedian nanmin nanstd nansum newaxis ones_like percentile polyval ptp searchsorted
    select sinc sort stack take timedelta64 transpose vander vstack zeros_like
    linalg special stats logsumexp softmax boxcox rankdata yeojohnson zscore
    Categorical CategoricalDtype Interval Period Series Timedelta Timestamp cut
    get_dummies qcut to_datetime to_numeric to_timedelta"""
#: Attributes of columns, constants and distributions.
_ATTRIBUTES = """
    T abs add all any array astype between capitalize casefold cat categories cdf
    ceil clip codes contains count cumsum date day day_name day_of_week day_of_year
    dayofweek dayofyear days div dt endswith eq fillna floor floordiv ge get gt hour
    iloc index isf isin isna isnull keys le left len loc logcdf logpdf logpmf logsf
    lower lstrip lt map mask match max mean median mid min minute mod month month_name
    mul ne normalize notna notnull pdf pmf pow ppf quantile quarter rank replace
    reshape right round rstrip second seconds sf shape size slice split startswith std
    str strip sub sum title to_numpy to_period tolist total_seconds truediv unique upper
    values var weekday where year zfill"""
_SYNTAX = (
    *(ast.BinOp, ast.BoolOp, ast.UnaryOp, ast.Compare, ast.IfExp, ast.Constant),
    *(ast.operator, ast.boolop, ast.unaryop, ast.cmpop, ast.Load, ast.keyword),
    *(ast.Tuple, ast.List, ast.Set, ast.Dict, ast.Subscript, ast.Slice, ast.Starred),
    ast.Call,
)


@cache
def _listed() -> frozenset[str]:
    from scipy import stats  # It is slow to import, and seldom needed.

    kinds = np.ufunc | stats.rv_continuous | stats.rv_discrete
    members = vars(np) | vars(special) | vars(stats)
    names = [name for name, value in members.items() if isinstance(value, kinds)]
    names += [name for name in vars(math) if not name.startswith("_")]
    return frozenset(
        [*names, *PATSY_NAMES, *_FUNCTIONS.split(), *_ATTRIBUTES.split()]
    ) - {"Q"}


def doubts(
    codes: list[str], columns: Collection[str], scope: dict[str, Any]
) -> list[str]:
    """Quote the terms and imports that are not known to be pure."""
    names = {*columns, *scope, *PATSY_NAMES, *_BUILTINS.split()} - {"Q"}
    found = [code for code in codes if not _is_pure(code, names, columns, scope)]
    return found + [f"{k} = {v!r}" for k, v in scope.items() if not _is_listed(v)]


def _is_pure(
    code: str, names: set[str], columns: Collection[str], scope: dict[str, Any]
) -> bool:
    waiting: list[ast.AST] = [expression(code)]
    while waiting:
        match node := waiting.pop():
            # Q looks up a name given as text, so it must be seen to name a column.
            case ast.Call(
                func=ast.Name(id="Q"),
                args=[
                    ast.Constant()
                    | ast.Name()
                    | ast.Subscript(ast.Name(), ast.Constant())
                ],
                keywords=[],
            ) if variable_at(node, scope) in columns:
                continue
            case ast.Attribute(attr=name) if name in _listed():
                pass
            case ast.Name(id=name) if name in names:
                pass
            case _ if not isinstance(node, _SYNTAX):
                return False
        waiting += ast.iter_child_nodes(node)
    return True


def _is_listed(value: Any) -> bool:
    """Look at all that `portable.make` would import or call."""
    match value:
        case Importable(module, name):
            return module in MODULES and (name is None or name in _listed())
        case Made(maker=maker):
            return isinstance(maker, Importable) and _is_listed(maker)
        case Method(owner, name):
            return name in _listed() and _is_listed(owner)
        case dict():
            return _is_listed(list(value.values()))
        case list() | tuple():
            return all(map(_is_listed, value))
    return True
