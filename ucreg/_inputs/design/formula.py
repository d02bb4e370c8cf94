"""Parse a formula, and find what its names refer to."""

import ast
import builtins
import copy
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
import patsy
import patsy.builtins

from ...exceptions import InputError
from ..columns import absent_column

PATSY_NAMES = {name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__}


@dataclass
class Names:
    """The names in some factors' code, by how they are used."""

    values: list[str] = field(default_factory=list)
    called: set[str] = field(default_factory=set)
    #: Names inside ``C()``.
    in_factor: set[str] = field(default_factory=set)
    #: Names used outside ``C()``, and those that are a whole factor, as x or C(x).
    outside: set[str] = field(default_factory=set)
    alone: set[str] = field(default_factory=set)
    #: Names used other than through ``.str``, which may tidy their spelling.
    as_given: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, codes: Iterable[str]) -> "Names":
        names = cls()
        for code in codes:
            names._visit(_tree(code), False, False)
            if (name := sole_variable(code)[0]) is not None:
                names.alone.add(name)
        return names

    @property
    def labels(self) -> set[str]:
        """The names whose values name levels."""
        return self.in_factor - (self.outside - self.alone)

    def _visit(self, node: ast.AST, in_factor: bool, tidied: bool) -> None:
        name = _variable(node)
        if name is not None:
            if isinstance(node, ast.Call):
                self.called.add("Q")
            if name not in self.values:
                self.values.append(name)
            (self.in_factor if in_factor else self.outside).add(name)
            if not tidied:
                self.as_given.add(name)
            return
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            self.called.add(node.func.id)
            in_factor |= node.func.id == "C"
            children.remove(node.func)
        tidied = isinstance(node, ast.Attribute) and node.attr == "str"
        for child in children:
            self._visit(child, in_factor, tidied)


def _tree(code: str) -> ast.AST:
    try:
        tree = ast.parse(code, mode="eval").body
    except SyntaxError:
        raise InputError(
            f"formula: cannot read the term {code!r}. Join terms with +, and quote "
            f"a name that has spaces or symbols: Q({code!r})."
        ) from None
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


def _variable(node: ast.AST) -> str | None:
    """Give the name that a node stands for, bare or inside ``Q()``."""
    match node:
        case ast.Name(id=name):
            return name
        case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(quoted))]):
            return quoted
    return None


def sole_variable(code: str) -> tuple[str | None, bool]:
    """For ``x`` or ``C(x, ...)``, give ``x`` and whether it is inside ``C()``."""
    match node := _tree(code):
        case ast.Call(func=ast.Name(id="C"), args=[first, *_]):
            return _variable(first), True
    return _variable(node), False


def quoted(name: str) -> str:
    return name if name.isidentifier() else f"Q({name!r})"


def parse(formula: Any, argument: str = "formula") -> patsy.ModelDesc:
    if not isinstance(formula, str) or not formula.strip():
        raise InputError(
            f"{argument} must be a string such as 'y ~ x1 + x2'; got {formula!r:.60}."
        )
    try:
        return patsy.ModelDesc.from_formula(formula)
    except Exception as error:  # patsy lets tokenizer and syntax errors through
        raise InputError(
            f"{argument}: cannot read {formula!r}: {getattr(error, 'message', error)}. "
            "Put arithmetic inside I(), and quote a name that has spaces or symbols "
            'with Q("...").'
        ) from None


def factor_codes(terms: Iterable[patsy.Term]) -> list[str]:
    return list(dict.fromkeys(f.code for term in terms for f in term.factors))


def capture(eval_env: Any, depth: int) -> Mapping[str, Any]:
    """Give the scope `eval_env` frames above the one `depth` above our caller."""
    if isinstance(eval_env, Mapping):
        return eval_env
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


def is_tool(name: str, scope: Mapping[str, Any]) -> bool:
    """Tell whether a name is a module or function, and so is no variable."""
    value = scope.get(name, np if name == "np" else None)
    return isinstance(value, ModuleType) or callable(value) or name == "float"


def borrow(names: Iterable[str], scope: Mapping[str, Any]) -> dict[str, Any]:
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
        return value if callable(value) else copy.deepcopy(value)
    except Exception:  # Modules, and objects that hold one or a file.
        return value


def resolve(
    names: Names, data: pd.DataFrame, scope: Mapping[str, Any], formula: str
) -> tuple[list[str], dict[str, Any]]:
    """Split names into columns of `data` and objects from the caller's scope."""
    for name in sorted(names.called):
        if name in data.columns and name in names.values:
            raise InputError(
                f"data has a column {name!r}, which shadows the formula's function "
                f"{name}(). Rename it: data.rename(columns={{{name!r}: '{name}_'}})."
            )
    columns = [name for name in names.values if name in data.columns]
    others = [name for name in names.values if name not in columns]
    namespace = borrow([*others, *names.called], scope)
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
    for name in [*others, *sorted(names.called)]:
        known = name in namespace or name in PATSY_NAMES or hasattr(builtins, name)
        if name in names.called and not known:
            raise InputError(
                f"formula: there is no function {name!r}. Import it first, or use "
                f"numpy's, as in np.log(x)."
            )
        if name not in names.called and (not known or name in names.alone):
            raise InputError(_absent(name, data, formula))
    return columns, namespace


def _absent(name: str, data: pd.DataFrame, formula: str) -> str:
    for column in map(str, data.columns):
        bare = column in formula and not any(q + column in formula for q in "'\"")
        if not column.strip().isidentifier() and name in column and bare:
            return f"formula: quote the column {column!r} by writing Q({column!r})."
    message = "formula: " + absent_column(name, data, "data")
    if not all(str(column).isidentifier() for column in data.columns):
        message += ' Quote a name that has spaces or dots with Q("...").'
    return message
