"""Find, without running it, code in a saved formula that might do more than compute.

Code passes only if all of it is listed here. So no list may gain anything that reads
or writes files, looks up a name or method given as text (``apply``, ``transform``,
``np.r_``), or gives a way to Python's own objects.
"""

import ast
import math
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from scipy import special

from ..._inputs.design.formula import PATSY_NAMES
from ..._inputs.design.parsing import expression
from ..._inputs.design.portable import Importable, Made, Method


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _members(module: Any, kind: Any) -> frozenset[str]:
    return frozenset(k for k, v in vars(module).items() if isinstance(v, kind))


_PATSY = frozenset(PATSY_NAMES) - {"Q"}
_MODULES = {
    "numpy": _members(np, np.ufunc)
    | _words(
        """all allclose any arange argmax argmin around array asarray average bool bool_
        choose clip column_stack concatenate cumsum datetime64 diff digitize dot e
        float16 float32 float64 full_like hstack inf int8 int16 int32 int64 interp
        isclose isin linspace max mean median min nan nan_to_num nanmax nanmean
        nanmedian nanmin nanstd nansum newaxis ones_like percentile pi polyval prod ptp
        quantile round searchsorted select sinc sort stack std sum take timedelta64
        transpose unique vander var vstack where zeros_like"""
    ),
    "numpy.linalg": _words("norm"),
    "math": frozenset(name for name in vars(math) if not name.startswith("_")),
    "scipy": frozenset(),
    "scipy.special": _members(special, np.ufunc) | _words("logsumexp softmax"),
    "scipy.stats": _words("boxcox rankdata yeojohnson zscore"),
    "pandas": _words(
        """Categorical CategoricalDtype Interval Period Series Timedelta Timestamp cut
        get_dummies isna isnull notna notnull qcut to_datetime to_numeric
        to_timedelta"""
    ),
    "patsy": _PATSY,
    "patsy.builtins": _PATSY,
}
_BUILTINS = _words(
    """abs all any bool dict divmod float int len list max min object pow range round
    set sorted str sum tuple"""
)
#: Attributes of columns, constants and distributions.
_ATTRIBUTES = _words(
    """T abs add all any array astype between capitalize casefold cat categories cdf
    ceil clip codes contains count cumsum date day day_name day_of_week day_of_year
    dayofweek dayofyear days div dt endswith eq fillna floor floordiv ge get gt hour
    iloc index isf isin isna isnull keys le left len loc logcdf logpdf logpmf logsf
    lower lstrip lt map mask match max mean median mid min minute mod month month_name
    mul ne normalize notna notnull pdf pmf pow ppf quantile quarter rank replace
    reshape right round rstrip second seconds sf shape size slice split startswith std
    str strip sub sum title to_numpy to_period tolist total_seconds truediv unique upper
    values var weekday where year zfill"""
)
_SYNTAX = (
    *(ast.BinOp, ast.BoolOp, ast.UnaryOp, ast.Compare, ast.IfExp, ast.Constant),
    *(ast.operator, ast.boolop, ast.unaryop, ast.cmpop, ast.Load, ast.keyword),
    *(ast.Tuple, ast.List, ast.Set, ast.Dict, ast.Subscript, ast.Slice, ast.Starred),
)
_BINDING = ast.Lambda | ast.comprehension | ast.NamedExpr


def doubts(
    codes: list[str], columns: Collection[str], scope: dict[str, Any]
) -> list[str]:
    """Quote the terms and imports that are not known to be pure."""
    found = [code for code in codes if not _is_pure(code, columns, scope)]
    for name, value in scope.items():
        if not (_module(value) or all(map(_is_listed, _descriptions(value)))):
            found.append(f"{name} = {_spelt(value)}")
    return found


def _module(value: Any) -> str | None:
    is_module = isinstance(value, Importable) and value.attribute is None
    return value.module if is_module and value.module in _MODULES else None


def _spelt(value: Any) -> str:
    if isinstance(value, Importable):
        return ".".join(filter(None, [value.module, value.attribute]))
    return repr(value)


def _descriptions(value: Any) -> Iterator[Any]:
    """Give all that `portable.make` would import or call."""
    if isinstance(value, Importable | Made | Method):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _descriptions(item)


def _is_listed(value: Any) -> bool:
    if isinstance(value, Made):
        return isinstance(value.maker, Importable) and _is_listed(value.maker)
    if isinstance(value, Method):
        return value.name in _ATTRIBUTES and _is_listed(value.owner)
    return isinstance(value, Importable) and _is_member(value.module, value.attribute)


def _is_member(module: str, name: str | None) -> bool:
    if module == "scipy.stats":
        from scipy import stats  # It is slow to import, and seldom needed.

        if isinstance(
            vars(stats).get(name or ""), stats.rv_continuous | stats.rv_discrete
        ):
            return True
    return name in _MODULES.get(module, ())


def _is_pure(code: str, columns: Collection[str], scope: dict[str, Any]) -> bool:
    root = expression(code)
    if any(isinstance(node, _BINDING) for node in ast.walk(root)):
        return False
    scope = {name: value for name, value in scope.items() if name not in columns}
    pure, waiting = True, list[ast.AST]([root])
    while waiting:
        node = waiting.pop()
        children = list(ast.iter_child_nodes(node))
        match node:
            case ast.Call(func=ast.Name(id="Q"), args=[argument], keywords=[]):
                # Q looks up any name at all, so it must be seen to name a column.
                name = _constant(argument, scope)
                pure, children = pure and name in columns, [argument]
                pure &= "Q" not in scope
            case ast.Call():
                pure &= isinstance(node.func, ast.Name | ast.Attribute)
            case ast.Attribute() if module := _module_at(node.value, scope):
                pure, children = pure and _is_member(module, node.attr), []
            case ast.Attribute():
                pure &= node.attr in _ATTRIBUTES
            case ast.Name(id=name) if name in scope:
                pure &= not _module(scope[name])  # `doubts` looks at all the rest.
            case ast.Name(id=name):
                pure &= name in columns or name in _PATSY or name in _BUILTINS
            case _:
                pure &= isinstance(node, _SYNTAX)
        waiting += children
    return pure


def _module_at(node: ast.AST, scope: dict[str, Any]) -> str | None:
    """Name the listed module that a node such as ``np`` or ``scipy.stats`` is."""
    match node:
        case ast.Name(id=name):
            return _module(scope.get(name))
        case ast.Attribute(value=ast.Name(id=name), attr=inner):
            return _module(Importable(f"{_module(scope.get(name))}.{inner}"))
    return None


def _constant(node: ast.AST, scope: dict[str, Any]) -> str | None:
    """Give the text of ``"x"``, ``name`` or ``names[0]``."""
    value = None
    match node:
        case ast.Constant():
            value = node.value
        case ast.Name():
            value = scope.get(node.id)
        case ast.Subscript(value=ast.Name(id=name), slice=ast.Constant(value=key)):
            value = scope[name][key] if name in scope else None
    return value if isinstance(value, str) else None
