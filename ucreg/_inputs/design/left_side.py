"""Read the formula's left side, and apply it to the target."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import patsy

from ..._checks.messages import few
from ..._data.distribution import Distribution
from ..._data.unordered import Unordered
from ..._typing import Array
from ...exceptions import InputError
from . import formula as formulas
from . import portable
from .scope import is_tool, resolve
from .terms import as_input_errors

#: Target values closer than this, as a part of their size, may give equal results.
_APART = 1e-9
#: Rounding cannot make an increasing function fall by this part of its range.
_ROUNDING = 1e-6
#: Syntax that holds values, but is none that a column could stand for.
_NO_VALUE = ast.List | ast.Tuple | ast.Dict | ast.Slice | ast.Starred


def _stateful(code: str) -> InputError:
    return InputError(
        f"formula: the left side {code!r} is stateful: it depends on the whole "
        "sample. Write its constants as numbers, as in I(y < 4.5), and keep the target "
        "as the pairs rank it."
    )


def _run(code: str, namespace: dict[str, Any], variables: dict[Any, Any]) -> Any:
    factor = patsy.EvalFactor(code, patsy.Origin(code, 0, len(code)))
    state: dict[str, Any] = {}
    if factor.memorize_passes_needed(state, patsy.EvalEnvironment([namespace])):
        raise _stateful(code)
    with as_input_errors():
        return factor.eval(state, variables)


def _only_term(formula: str) -> str | None:
    codes = formulas.factor_codes(formulas.parse(formula).lhs_termlist)
    if not (text := formulas.left_text(formula)):
        return None
    # patsy reads `y - 1` as plain `y`, and `y / size` as two terms.
    if ["".join(c.split()).strip("()") for c in codes] != [
        "".join(text.split()).strip("()")
    ]:
        raise InputError(
            f"formula: the left side {text!r} must be one function of "
            "the target, in one term. Put arithmetic inside I()."
        )
    return codes[0]


def _target_among(
    code: str, names: list[str], data: pd.DataFrame, scope: Mapping[str, Any], own: Any
) -> str:
    """Choose the target's `own` name, or else the one that is no column or constant."""
    unknown = [n for n in names if n not in data and not np.isscalar(scope.get(n))]
    for candidates in (names, [name for name in names if name == own], unknown):
        if len(candidates) == 1:
            return candidates[0]
    raise InputError(
        f"formula: one name in the left side {code!r} must be the target, and the rest "
        "columns of data or constants. The target may be any of "
        f"{few(unknown or names)}; pass it as a Series with its name, or leave "
        "no column of that name in data."
    )


class _OfColumns(ast.NodeTransformer):
    """Work out, on all of the data, each part of a left side that lacks the target.

    The left side is later evaluated on some rows, or on repeats of them, where a part
    such as ``before.median()`` would have another value.
    """

    def __init__(
        self, target: str, data: pd.DataFrame, namespace: dict[str, Any]
    ) -> None:
        self._target, self._data, self._namespace = target, data, namespace
        #: What stands for each part: a constant, or a column.
        self.constants: dict[str, Any] = {}
        self.columns = pd.DataFrame(index=data.index)
        #: The columns of the data that a row needs for its own left side.
        self.needed: list[str] = []

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if isinstance(node.func, ast.Attribute):  # A method is no value by itself.
            node.func.value = self.visit(node.func.value)
        node.args = [self.visit(argument) for argument in node.args]
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        return node

    def visit(self, node: ast.AST) -> Any:
        if not isinstance(node, ast.expr) or isinstance(node, _NO_VALUE):
            return super().visit(node)
        names = formulas.Names.of([code := ast.unparse(node)]).values
        used = [name for name in names if name in self._data]
        if self._target in names or not used:
            return super().visit(node)
        value = _run(code, self._namespace, dict(self._data[used].items()))
        name = f"_part{len(self.constants) + self.columns.shape[1]}"
        if np.shape(value) == (len(self._data),):
            self.columns[name] = value
            self.needed += used
        else:
            self.constants[name] = value
        return ast.Name(name, ast.Load())


@dataclass(frozen=True)
class LeftSide:
    """A function of the variable that stands for the target, and of any columns."""

    code: str
    variable: str
    #: Its functions and constants, described so that they can be pickled.
    namespace: dict[str, Any]
    #: The code that is run, in which `columns` and constants stand for the other parts.
    reduced: str
    #: Their rows are recycled along the target's values.
    columns: pd.DataFrame
    #: The columns of the data that each row needs, and how the names were read.
    needed: list[str]
    phrase: str

    @classmethod
    def of(
        cls, formula: str, data: pd.DataFrame, scope: Mapping[str, Any], own: Any
    ) -> "LeftSide | None":
        """`own` is any name that came with the target."""
        if (code := _only_term(formula)) is None:
            return None
        names = formulas.Names.of([code])
        variables = [
            name for name in names.values if name in data or not is_tool(name, scope)
        ]
        target = _target_among(code, variables or names.values[-1:], data, scope, own)
        names.values.remove(target)
        columns, namespace = resolve(names, data, scope)
        parts = _OfColumns(target, data[columns], namespace)
        reduced = ast.unparse(parts.visit(ast.parse(code, mode="eval")))
        read = [f"{name} is a column" for name in columns] + [
            f"{name} = {value:g}"
            for name, value in namespace.items()
            if isinstance(value, Real)
        ]
        return cls(
            code,
            target,
            portable.describe(namespace) | parts.constants,
            reduced if columns else code,
            parts.columns,
            list(dict.fromkeys(parts.needed)),
            "; ".join([f"{target} is the target", *read]) if read else "",
        )

    def in_rows(self, rows: Array) -> "LeftSide":
        return replace(self, columns=self.columns.iloc[rows])

    def evaluate(self, values: Array) -> Array:
        rows = self.columns.iloc[np.arange(values.size) % len(self.columns)]
        variables = {name: c.reset_index(drop=True) for name, c in rows.items()}
        variables[self.variable] = pd.Series(values.ravel())
        result = _run(self.reduced, portable.make(self.namespace), variables)
        try:
            return np.asarray(result, dtype=float).reshape(values.shape)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"formula: the left side {self.code!r} must give one number for each "
                f"target value: {error}."
            ) from None

    def at(self, raw: Array, what: str) -> Array:
        values = self.evaluate(raw)
        if (undefined := ~np.isfinite(values)).any():
            where = ""
            if len(self.columns) > 1 and len(self.columns.columns):
                rows = np.unique(np.flatnonzero(undefined) % len(self.columns))
                where = f", with the columns of rows {few(self.columns.index[rows])}"
            raise InputError(
                f"formula: the left side {self.code!r} is undefined or infinite on "
                f"some {what}: {few(np.unique(raw[undefined]))}{where}. Use a function "
                "that is defined on all of them, such as np.log1p or np.arcsinh."
            )
        return values

    def apply(self, distribution: Distribution) -> Distribution:
        raw = distribution.values
        values = self.at(raw, "target values")
        ends = [self.evaluate(raw[[end]])[0] for end in (0, -1)]
        if not np.allclose(ends, values[[0, -1]], 1e-9, 1e-9 * np.ptp(values)):
            raise _stateful(self.code)
        apart = np.diff(raw) > _APART * np.maximum(np.abs(raw[1:]), distribution.sd)
        if not np.ptp(values):
            raise InputError(
                f"formula: the left side {self.code!r} is {values[0]:g} for every "
                f"target value, from {raw[0]:g} to {raw[-1]:g}. Check its units."
            )
        rises = np.diff(values)
        rises_overall = np.max(
            np.maximum.accumulate(values) - values
        ) < _ROUNDING * np.ptp(values)
        if (rises[apart] > 0).all() and rises_overall:
            return replace(distribution, values=np.maximum.accumulate(values))
        return Unordered.of(replace(distribution, values=values))
