"""Parse a formula, and find what its names refer to."""

import ast
import builtins
import copy
import sys
from collections.abc import Iterable, KeysView, Mapping, ValuesView
from dataclasses import dataclass, field
from numbers import Real
from types import MappingProxyType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
import patsy
import patsy.builtins

from ..._checks.messages import few
from ...exceptions import InputError
from ..columns import absent_column
from .parsing import expression
from .parsing import left_text as left_text
from .parsing import parse as parse

PATSY_NAMES = {name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__}
_NO_SCOPE: Mapping[str, Any] = MappingProxyType({})


@dataclass
class Names:
    """The names in some factors' code, by how they are used."""

    values: list[str] = field(default_factory=list)
    called: set[str] = field(default_factory=set)
    #: Names inside ``C()``.
    in_factor: set[str] = field(default_factory=set)
    #: Names that are a whole factor, as x or C(x, ...).
    alone: set[str] = field(default_factory=set)
    #: Names in any factor but x and C(x), whose dtype may therefore matter.
    computed: set[str] = field(default_factory=set)
    #: Names used other than through ``.str``, which may tidy their spelling.
    as_given: set[str] = field(default_factory=set)
    #: What stands beside a ``^`` outside ``C()``, with its factor's code.
    beside_caret: list[tuple[ast.expr, str]] = field(default_factory=list)

    @classmethod
    def of(cls, codes: Iterable[str], scope: Mapping[str, Any] = _NO_SCOPE) -> "Names":
        """Read the names. `scope` has the variables of any ``Q(variable)``."""
        names = cls()
        for code in codes:
            names._read(code, scope)
        names.values = list(dict.fromkeys(names.values))
        return names

    def _read(self, code: str, scope: Mapping[str, Any]) -> None:
        root, start = _tree(code), len(self.values)
        waiting: list[tuple[ast.AST, bool, bool]] = [(root, False, False)]
        while waiting:
            node, in_factor, tidied = waiting.pop()
            if (name := _variable(node, scope)) is not None:
                self.values.append(name)
                if in_factor:
                    self.in_factor.add(name)
                if not tidied:
                    self.as_given.add(name)
            children = list(ast.iter_child_nodes(node))
            match node:
                case ast.Call(func=ast.Name(id=function)):
                    self.called.add(function)
                    in_factor |= function == "C"
                    children.remove(node.func)
                case ast.BinOp(op=ast.BitXor()) if not in_factor:
                    self.beside_caret += [(node.left, code), (node.right, code)]
            tidied = isinstance(node, ast.Attribute) and node.attr == "str"
            waiting += [(child, in_factor, tidied) for child in reversed(children)]
        name, declared = sole_variable(code, scope)
        if name is not None:
            self.alone.add(name)
        # C(x, ...) has the function, x, and something more.
        if name is None or (declared and len(list(ast.iter_child_nodes(root))) > 2):
            self.computed.update(self.values[start:])


def _tree(code: str) -> ast.expr:
    tree = expression(code)
    if isinstance(tree, ast.Tuple):
        raise InputError(
            f"formula: cannot read {code!r}. Join terms with +, not commas."
        )
    if any(isinstance(n, ast.Lambda | ast.comprehension) for n in ast.walk(tree)):
        raise InputError(
            f"formula: cannot read the term {code!r}: patsy takes no lambda or "
            "comprehension. Call a named function, or compute the column beforehand."
        )
    return tree


def _variable(node: ast.AST, scope: Mapping[str, Any]) -> str | None:
    """Give the name that a node stands for, bare or inside ``Q()``."""
    match node:
        case ast.Name(id=name):
            return name
        case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(quoted))]):
            return quoted
        case ast.Call(func=ast.Name(id="Q"), args=[argument]) if scope:
            try:
                found = eval(ast.unparse(argument), {}, scope)
            except Exception:  # It fails again with the term, and is explained there.
                return None
            return str(found) if isinstance(found, str) else None
    return None


def sole_variable(
    code: str, scope: Mapping[str, Any] = _NO_SCOPE
) -> tuple[str | None, bool]:
    """For ``x`` or ``C(x, ...)``, give ``x`` and whether it is inside ``C()``."""
    match node := _tree(code):
        case ast.Call(func=ast.Name(id="C"), args=[first, *_]):
            return _variable(first, scope), True
    return _variable(node, scope), False


def quoted(name: str) -> str:
    return name if name.isidentifier() else f"Q({name!r})"


def factor_codes(terms: Iterable[patsy.Term]) -> list[str]:
    return list(dict.fromkeys(f.code for term in terms for f in term.factors))


#: Knots or levels are far fewer than this; a longer list is data.
_LONGEST_CONSTANT = 1000


def capture(eval_env: Any, depth: int) -> Mapping[str, Any]:
    """Give the scope `eval_env` frames above the one `depth` above our caller."""
    if isinstance(eval_env, Mapping):
        return eval_env
    eval_env = 0 if eval_env is None else eval_env
    if not isinstance(eval_env, int | patsy.EvalEnvironment):
        raise InputError(
            "eval_env must be a number of frames, a dict or a patsy EvalEnvironment; "
            f"got {eval_env!r:.60}."
        )
    if isinstance(eval_env, int) and eval_env < 0:
        return {}
    if isinstance(eval_env, patsy.EvalEnvironment):
        return {
            k: v for scope in reversed(eval_env._namespaces) for k, v in scope.items()
        }
    try:
        frame = sys._getframe(eval_env + depth + 1)
    except ValueError:
        raise InputError(
            f"eval_env={eval_env} is more frames than there are above the caller."
        ) from None
    return {**frame.f_globals, **frame.f_locals}


def worth_keeping(scope: Mapping[str, Any]) -> dict[str, Any]:
    """Keep a frame's functions and constants, and let its data and models be freed."""

    def is_constant(value: Any) -> bool:
        if isinstance(value, list | tuple) and len(value) <= _LONGEST_CONSTANT:
            return all(map(np.isscalar, value))
        return bool(np.isscalar(value))

    return {k: v for k, v in scope.items() if is_tool(k, scope) or is_constant(v)}


def is_tool(name: str, scope: Mapping[str, Any]) -> bool:
    """Tell whether a name is a module or function, and so is no variable."""
    value = scope.get(name, np if name == "np" else None)
    return isinstance(value, ModuleType) or callable(value) or name == "float"


def borrow(names: Iterable[str], scope: Mapping[str, Any]) -> dict[str, Any]:
    """Take from the caller's scope some functions and modules, which must exist."""
    names = sorted(names)
    taken = _take(names, scope)
    for name in names:
        if not _is_known(name, taken):
            own = name if callable(vars(np).get(name)) else "log"
            raise InputError(
                f"formula: there is no function {name!r}. Import it first, or use "
                f"numpy's, as in np.{own}(...)."
            )
    return taken


def _is_known(name: str, namespace: Mapping[str, Any]) -> bool:
    return name in namespace or name in PATSY_NAMES or hasattr(builtins, name)


def _take(names: Iterable[str], scope: Mapping[str, Any]) -> dict[str, Any]:
    """Take from the caller's scope only what the formula needs."""
    taken = {}
    for name in names:
        value = scope.get(name, np if name == "np" else None)
        # A notebook's own variable `C` or `center` must not hide patsy's function.
        if value is None or (name in PATSY_NAMES and not callable(value)):
            continue
        if value is not PATSY_NAMES.get(name):
            taken[name] = _snapshot(value)
    return taken


def _snapshot(value: Any) -> Any:
    """Copy a constant, so that the caller's later changes do not reach predictions."""
    try:
        if isinstance(value, KeysView | ValuesView):
            return list(value)
        return value if callable(value) else copy.deepcopy(value)
    except Exception:  # Modules, and objects that hold one or a file.
        return value


def resolve(
    names: Names,
    data: pd.DataFrame,
    scope: Mapping[str, Any],
    formula: str,
    pickled: bool = False,
) -> tuple[list[str], dict[str, Any]]:
    """Split names into columns of `data` and objects from the caller's scope."""
    if pickled:
        _refuse_lost(names, data, scope)
    for name in sorted(names.called):
        if name in data.columns and name in names.values:
            raise InputError(
                f"data has a column {name!r}, which shadows the formula's function "
                f"{name}(). Rename it: data.rename(columns={{{name!r}: '{name}_'}})."
            )
    columns = [name for name in names.values if name in data.columns]
    others = [name for name in names.values if name not in columns]
    namespace = _take(others, scope) | borrow(names.called, scope)
    for name in others:
        value = namespace.get(name, 0)
        holds_rows = isinstance(value, list | tuple) or getattr(value, "ndim", 0) in (
            1,
            2,
        )
        if holds_rows and len(value) == len(data):
            raise InputError(
                f"formula: {name!r} is a variable of your session, not a column of "
                "data, so it could not follow dropped or new rows. Add it to data."
            )
    for name in others:
        known = _is_known(name, namespace)
        if name not in names.called and (not known or name in names.alone):
            raise InputError(_absent(name, data, formula))
    _refuse_carets(names, namespace)
    return columns, namespace


def _refuse_lost(names: Names, data: pd.DataFrame, scope: Mapping[str, Any]) -> None:
    for name in [*names.values, *sorted(names.called)]:
        found = name not in names.alone and _is_known(name, _take([name], scope))
        if not found and name not in data.columns:
            raise InputError(
                f"index_formula uses {name!r}, which this model does not have. It was "
                "pickled, and a pickle keeps only the columns that the model's own "
                f"formula uses ({few(data.columns, 8)}), and not its eval_env. Make "
                "the model again from the data."
            )


def _refuse_carets(names: Names, namespace: Mapping[str, Any]) -> None:
    """Refuse ``x^2``, which on integers is a bitwise operation and no error."""
    for node, code in names.beside_caret:
        value = node.value if isinstance(node, ast.Constant) else None
        value = namespace.get(node.id) if isinstance(node, ast.Name) else value
        if isinstance(value, Real) and value not in (0, 1):
            raise InputError(
                f"formula: in the term {code!r}, ^ is Python's exclusive or. Write a "
                "power as I(x**2), or an exclusive or with np.bitwise_xor."
            )


def _absent(name: str, data: pd.DataFrame, formula: str) -> str:
    for column in map(str, data.columns):
        bare = column in formula and not any(q + column in formula for q in "'\"")
        if not column.strip().isidentifier() and name in column and bare:
            return f"formula: quote the column {column!r} by writing Q({column!r})."
    message = "formula: " + absent_column(name, data, "data")
    if not all(str(column).isidentifier() for column in data.columns):
        message += ' Quote a name that has spaces or dots with Q("...").'
    return message
