"""Build a design matrix from the right side of a formula."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import patsy

from ..._checks.messages import counted, few
from ..._checks.notes import ambiguous
from ..._typing import Array
from ...exceptions import InputError
from ..columns import as_frame, kind_of
from ..mistakes.disguises import check_spellings
from . import formula as formulas
from .base import (
    Design,
    kept,
    missing_values,
    refuse_target_as_feature,
    require_finite,
    rows_without,
    spread,
)
from .dtypes import Column
from .factor import Factor
from .recipe import Recipe
from .scope import resolve
from .terms import KEEP_ROWS, as_input_errors, evaluate, unstable_terms

#: A fit's time grows as the cube of its columns, and is hours at this many.
_MAX_COLUMNS = 5_000
_ON_MISSING = re.compile(r"\b(?:(?:is|not|fill)n(?:an?|ull)|nan_to_num)\(")


@dataclass(frozen=True)
class FormulaDesign:
    """A formula's right side, with the state that it learnt from the data."""

    formula: str
    recipe: Recipe
    columns: list[Column]
    #: Terms whose value in a row depends on the other rows.
    unstable: list[str]

    @property
    def info(self) -> patsy.DesignInfo:
        """The design in patsy's form. For a loaded fit, asking runs the file's code."""
        return self.recipe.info

    @property
    def names(self) -> list[str]:
        return list(self.recipe.state["names"])

    @property
    def terms(self) -> dict[str, slice]:
        return self.recipe.terms

    def table(self, exog: Any) -> pd.DataFrame:
        """Convert new rows. A Series is the one variable's column, or else one row."""
        if isinstance(exog, pd.Series):
            is_column = [c.name for c in self.columns] == [exog.name]
            exog = exog.to_frame() if is_column else exog.to_frame().T
        return as_frame(exog, "exog")

    def transform(self, exog: Any) -> tuple[Array, pd.Index]:
        frame = self.table(exog)
        names = [column.name for column in self.columns]
        keep = rows_without(missing_values(frame, names, "exog"), len(frame))
        matrix = np.empty((0, len(self.names)))
        if keep.any():
            values = {c.name: c.read(kept(frame[c.name], keep)) for c in self.columns}
            matrix = evaluate(self.info, values, int(keep.sum()))
            require_finite(matrix, self, frame.index[keep])
        return spread(matrix, keep), frame.index


@dataclass(frozen=True)
class RightSide:
    """A parsed right side whose names are known, before any row is read."""

    formula: str
    data: pd.DataFrame
    terms: list[patsy.Term]
    names: formulas.Names
    variables: list[str]
    namespace: dict[str, Any]

    @classmethod
    def of(
        cls, formula: str, data: pd.DataFrame, scope: Mapping[str, Any], target: Any
    ) -> "RightSide":
        terms = formulas.parse(formula).rhs_termlist
        if not terms:
            raise InputError(f"formula: {formula!r} has no term on its right side.")
        names = formulas.Names.of(formulas.factor_codes(terms), scope)
        refuse_target_as_feature(target, names.values)
        return cls(formula, data, terms, names, *resolve(names, data, scope))

    def _check_missing(self, code: str) -> None:
        """Refuse a term that is written for missing values, which it would not see."""
        if not _ON_MISSING.search(code):
            return
        names = formulas.Names.of([code], self.namespace).values
        used = [name for name in self.variables if name in names]
        if lacking := missing_values(self.data, used, "data"):
            ambiguous(
                "missing-in-formula",
                "the formula",
                f"Rows that lack {few(lacking)} leave before the formula runs, so "
                f"{code!r} would never see one. Compute that column beforehand.",
            )

    def _refuse_bitwise(self, code: str) -> None:
        """Refuse ``x | firm`` and ``x^2``, which Python would work out on integers."""
        root, scope, suspects = formulas.expression(code), self.namespace, []
        if isinstance(root, ast.BinOp) and isinstance(root.op, ast.BitOr):
            sides = (formulas.variable_at(n, scope) for n in (root.left, root.right))
            suspects = [
                kind_of(self.data[s]) != "bool" for s in sides if s in self.data
            ]
        for node in ast.walk(root):
            if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitXor):
                for side in (node.left, node.right):
                    value = getattr(side, "value", scope.get(getattr(side, "id", "")))
                    suspects.append(isinstance(value, Real) and value not in (0, 1))
        if any(suspects):
            raise InputError(
                f"formula: {code!r} is a bitwise operation. Write a power as I(x**2), "
                "and give fixed effects as absorb=."
            )

    def _factor(self, code: str, origin: Any) -> Factor:
        self._check_missing(code)
        self._refuse_bitwise(code)
        factor = Factor(code, origin)
        name, declared = formulas.sole_variable(code, self.namespace)
        if declared and name in self.data:
            factor.undropped = self.data[name]
        return factor

    def build(self, keep: Array) -> tuple[Design, Array]:
        """Learn levels and transforms from the kept rows, and give their matrix."""
        formulas.check_powers(self.formula)
        origins = {f.code: f.origin for term in self.terms for f in term.factors}
        factors = {code: self._factor(code, origin) for code, origin in origins.items()}
        terms = [patsy.Term([factors[f.code] for f in t.factors]) for t in self.terms]
        columns, values, names = [], {}, self.names
        for name in self.variables:
            series = kept(self.data[name], keep)
            computed, alone = name in names.computed, name in names.alone
            columns.append(Column.infer(name, series, computed=computed, alone=alone))
            values[name] = columns[-1].read(series)
        with as_input_errors():
            scope = patsy.EvalEnvironment([self.namespace])
            (info,) = patsy.design_matrix_builders(
                [terms], lambda: iter([values]), scope, KEEP_ROWS
            )
        for factor in factors.values():
            factor.undropped = None
        for column in columns:
            if column.kind in ("text", "category") and column.name in names.as_given:
                check_spellings(column.name, values[column.name])
        n_rows, n_columns = int(keep.sum()), len(info.column_names)
        if n_columns >= n_rows or n_columns > _MAX_COLUMNS + 1:
            raise InputError(
                f"The formula makes {counted(n_columns, 'column')} for "
                f"{counted(n_rows, 'row')}. It needs fewer columns than rows, and at "
                f"most {_MAX_COLUMNS:,}. For many fixed effects, use absorb=."
            )
        matrix = evaluate(info, values, n_rows)
        design = FormulaDesign(
            self.formula, Recipe.of(info, self.namespace), columns, []
        )
        require_finite(matrix, design, self.data.index[keep])
        design.unstable.extend(unstable_terms(info, values, matrix))
        return design, matrix
