"""Build a design matrix from the right side of a formula."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import patsy

from ..._checks.messages import counted, few
from ..._checks.notes import ambiguous
from ..._typing import Array
from ...exceptions import InputError
from ..columns import Column, as_frame
from ..mistakes.disguises import check_spellings
from . import formula as formulas
from .base import (
    kept,
    missing_values,
    refuse_target_as_feature,
    require_finite,
    rows_without,
    spread,
)
from .factors import check_terms
from .limits import require_few_columns
from .own_factor import Factor
from .parsing import check_powers
from .patsy_errors import failure
from .probe import Probe
from .recipe import Recipe
from .terms import KEEP_ROWS, evaluate, unstable_terms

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

    def transform(self, exog: Any) -> tuple[Array, pd.Index]:
        if isinstance(exog, pd.Series):
            is_column = [c.name for c in self.columns] == [exog.name]
            exog = exog.to_frame() if is_column else exog.to_frame().T
        frame = as_frame(exog, "exog")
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
    terms: list[patsy.Term]
    names: formulas.Names
    variables: list[str]
    namespace: dict[str, Any]

    @classmethod
    def of(
        cls,
        formula: str,
        data: pd.DataFrame,
        scope: Mapping[str, Any],
        target: Any,
        pickled: bool = False,
    ) -> "RightSide":
        """Read a formula. A `pickled` model has lost its other columns and scope."""
        terms = formulas.parse(formula).rhs_termlist
        if not terms:
            raise InputError(f"formula: {formula!r} has no term on its right side.")
        names = formulas.Names.of(formulas.factor_codes(terms), scope)
        refuse_target_as_feature(target, names.values)
        found = formulas.resolve(names, data, scope, formula, pickled)
        return cls(formula, terms, names, *found)

    def _check_missing(self, data: pd.DataFrame) -> None:
        """Refuse a term that is written for missing values, which it would not see."""
        for code in filter(_ON_MISSING.search, formulas.factor_codes(self.terms)):
            names = formulas.Names.of([code], self.namespace).values
            used = [name for name in self.variables if name in names]
            if lacking := missing_values(data, used, "data"):
                ambiguous(
                    "missing-in-formula",
                    "the formula",
                    f"Rows that lack {few(lacking)} leave before the formula runs, so "
                    f"{code!r} would never see one. Compute that column beforehand.",
                )

    def _terms(self, data: pd.DataFrame, keep: Array) -> list[patsy.Term]:
        """Give the terms with factors of our own kind."""
        origins = {f.code: f.origin for term in self.terms for f in term.factors}
        factors = {code: Factor(code, origin) for code, origin in origins.items()}
        for code, factor in factors.items() if not keep.all() else ():
            name, declared = formulas.sole_variable(code, self.namespace)
            factor.undropped = data[name] if declared and name in data else None
        return [patsy.Term([factors[f.code] for f in t.factors]) for t in self.terms]

    def build(self, data: pd.DataFrame, keep: Array) -> tuple[FormulaDesign, Array]:
        """Learn levels and transforms from the kept rows, and give their matrix."""
        check_powers(self.formula)
        self._check_missing(data)
        n_rows, labels = int(keep.sum()), data.index[keep]
        columns, values = [], {}
        for name in self.variables:
            series = kept(data[name], keep)
            column = Column.infer(
                name,
                series,
                computed=name in self.names.computed,
                alone=name in self.names.alone,
            )
            values[name] = column.read(series)
            columns.append(column)
        check_terms(self.terms, values, self.scope(), labels)
        for column in columns:
            if (
                column.kind in ("text", "category")
                and column.name in self.names.as_given
            ):
                check_spellings(column.name, values[column.name])
        terms = self._terms(data, keep)
        try:
            with np.errstate(all="ignore"):
                (info,) = patsy.design_matrix_builders(
                    [terms], lambda: iter([values]), self.scope(), KEEP_ROWS
                )
        except Exception as error:
            raise failure(error, values) from error
        for factor in info.factor_infos:
            factor.undropped = None
        require_few_columns(len(info.column_names) - 1, "The formula")
        if len(info.column_names) >= n_rows:
            raise InputError(
                f"The formula makes {counted(len(info.column_names), 'column')} for "
                f"only {counted(n_rows, 'row')}. Use fewer terms or levels."
            )
        matrix = evaluate(info, values, n_rows)
        probe = Probe.of(info, columns, values, self.names.in_factor)
        recipe = Recipe.of(info, self.namespace, probe)
        design = FormulaDesign(self.formula, recipe, columns, [])
        require_finite(matrix, design, labels)
        design.unstable.extend(unstable_terms(info, values, matrix))
        return design, matrix

    def scope(self) -> patsy.EvalEnvironment:
        return patsy.EvalEnvironment([self.namespace])
