"""Evaluate a term's code as Python does, except that no number overflows.

Columns keep their own dtypes, so each operation on integers is also done on floats,
and the floats are used where the integers have gone wrong.
"""

import ast
import operator
from collections.abc import Callable, Mapping
from functools import lru_cache
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd
import patsy
from patsy.eval import VarLookupDict

from .limits import check_spline

#: Integers and floats that differ by less than this part differ only by rounding.
_ROUNDING = 1e-9
_OPERATORS = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
    "Div": operator.truediv,
    "FloorDiv": operator.floordiv,
    "Mod": operator.mod,
    "Pow": operator.pow,
    "MatMult": operator.matmul,
}
#: These cannot overflow, and floats do not take them.
_BITWISE = {"BitAnd": operator.and_, "BitOr": operator.or_, "BitXor": operator.xor}


def run(code: str, scope: patsy.EvalEnvironment, *inner: Mapping[str, Any]) -> Any:
    """Evaluate code, looking for names in `inner` before `scope`."""
    names = VarLookupDict([*inner, _HELPERS, scope.namespace])
    return eval(_compiled(code), {}, names)


def _kind(value: Any) -> str:
    """Give the kind of a numpy dtype, with "n" for floats narrower than float64."""
    dtype = value.dtype if isinstance(value, pd.Series | np.ndarray | np.number) else 0
    if not isinstance(dtype, np.dtype):
        return "?"
    return "n" if dtype.kind == "f" and dtype.itemsize < 8 else dtype.kind


def _cast(value: Any, kinds: str, dtype: type) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_cast(item, kinds, dtype) for item in value)
    return value.astype(dtype) if _kind(value) in kinds else value


def _has_integers(value: Any) -> bool:
    if type(value) in (list, tuple):
        return any(map(_has_integers, value))
    return _kind(value) in "iu"


def _numbers(result: Any) -> np.ndarray | None:
    if isinstance(result, pd.DataFrame):
        result = result.to_numpy()
    return np.asarray(result, dtype=float) if _kind(result) in "biunf" else None


def _agree(a: np.ndarray, b: np.ndarray) -> bool:
    return a.shape == b.shape and np.allclose(a, b, _ROUNDING, 0, equal_nan=True)


def _attempt(compute: Callable[[], Any]) -> Any:
    try:
        return compute()
    except Exception:  # Not every operation takes every dtype.
        return None


def _exactly(function: Callable[..., Any], *args: Any) -> Any:
    """Call a function on the arguments' own dtypes, or wider ones if it needs them."""
    if not _has_integers(args):
        result = function(*args)
    else:
        result = _on_integers(function, args)
    if _kind(result) == "n":
        # Past this size a narrow float cannot hold even whole numbers.
        largest = 2 / np.finfo(result.dtype).eps
        if (np.abs(np.asarray(result)) > largest).any():
            wide = _attempt(lambda: function(*_cast(args, "iun", float)))
            if wide is not None and not np.array_equal(wide, result):
                return wide
    return result


def _on_integers(function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    floats = _cast(args, "iu", float)
    try:
        result = function(*args)
    except Exception:  # Such as a negative power.
        return function(*floats)
    if (own := _numbers(result)) is None:
        return result
    wide = _attempt(lambda: function(*floats))
    if (other := _numbers(wide)) is None or _agree(own, other):
        return result
    if np.isinf(other).any():
        return wide
    # Floats may be the ones at fault. Python's own integers never overflow.
    exact = _attempt(lambda: np.array(function(*_cast(args, "iu", object)), float))
    return result if exact is not None and _agree(own, exact) else wide


def _call(function: Any, /, *args: Any, **options: Any) -> Any:
    if kind := getattr(function, "__patsy_stateful_transform__", None):
        check_spline(kind, args, options)

    def call(args: Any, values: Any) -> Any:
        return function(*args, **dict(zip(options, values, strict=True)))

    return _exactly(call, args, list(options.values()))


def _method(owner: Any, name: str, /, *args: Any, **options: Any) -> Any:
    if hasattr(type(owner), "memorize_chunk"):  # It has state, so it is called once.
        if name == "memorize_chunk":
            check_spline(type(owner), args, options)
        return getattr(owner, name)(*_cast(args[:1], "iu", float), *args[1:], **options)
    if _kind(owner) == "?":
        return _call(getattr(owner, name), *args, **options)
    return _call(
        lambda x, /, *a, **k: getattr(x, name)(*a, **k), owner, *args, **options
    )


def _chain(result: Any, *steps: tuple[str, Any]) -> Any:
    for name, operand in steps:
        if name in _BITWISE:
            result = _BITWISE[name](result, operand)
        else:
            result = _exactly(_OPERATORS[name], result, operand)
    return result


#: These are no identifiers, so a formula's own code can neither use nor hide them.
_HELPERS = {"<call>": _call, "<method>": _method, "<chain>": _chain}


def _helper(name: str, args: list[Any], keywords: Any = ()) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), args, list(keywords))


class _Guard(ast.NodeTransformer):
    """Send each call and each piece of arithmetic through a helper."""

    def visit_BinOp(self, node: Any) -> Any:
        steps: list[ast.Tuple] = []  # A long sum becomes one call, not a deep nest.
        known = _OPERATORS | _BITWISE
        while isinstance(node, ast.BinOp) and type(node.op).__name__ in known:
            name = ast.Constant(type(node.op).__name__)
            steps.append(ast.Tuple([name, self.visit(node.right)], ast.Load()))
            node = node.left
        if not steps:
            return self.generic_visit(node)
        return _helper("<chain>", [self.visit(node), *reversed(steps)])

    def visit_Call(self, node: ast.Call) -> ast.Call:
        self.generic_visit(node)
        match node.func:
            case ast.Name(id="Q" | "C" | "I"):  # Q looks into its caller's frame.
                return node
            case ast.Attribute(value=owner, attr=name):
                args = [owner, ast.Constant(name), *node.args]
                return _helper("<method>", args, node.keywords)
        return _helper("<call>", [node.func, *node.args], node.keywords)


@lru_cache(maxsize=256)
def _compiled(code: str) -> CodeType:
    tree = _Guard().visit(ast.parse(code, mode="eval"))
    return compile(ast.fix_missing_locations(tree), "<formula>", "eval")
