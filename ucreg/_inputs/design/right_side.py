"""Build a design matrix from the right side of a formula."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import patsy

from ..._checks.messages import counted
from ..._typing import Array
from ...exceptions import InputError
from ..columns import Column, as_frame
from ..mistakes.disguises import warn_of_lookalikes
from . import formula as formulas
from . import patsy_state
from .base import (
    kept,
    missing_values,
    refuse_target_as_feature,
    require_finite,
    rows_without,
    spread,
)
from .factors import check_factor
from .patsy_errors import failure
from .probe import probe_rows
from .terms import KEEP_ROWS, evaluate, unstable_terms, warn_unstable


@dataclass(frozen=True)
class FormulaDesign:
    """A formula's right side, with the state that it learnt from the data."""

    formula: str
    info: patsy.DesignInfo
    columns: list[Column]
    namespace: dict[str, Any]
    #: Terms whose value in a row depends on the other rows.
    unstable: list[str]
    probes: list[dict[str, Any]]

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle by way of plain values, which patsy's objects are not."""
        state = patsy_state.dump(self.info)
        scope = {
            k: patsy_state.Importable.of(v) or v for k, v in self.namespace.items()
        }
        return self.rebuild, (
            self.formula,
            state,
            self.columns,
            scope,
            self.unstable,
            self.probes,
        )

    @classmethod
    def rebuild(
        cls,
        formula: str,
        state: dict[str, Any],
        columns: list[Column],
        scope: dict[str, Any],
        unstable: list[str],
        probes: list[dict[str, Any]],
    ) -> "FormulaDesign":
        namespace = {
            k: v.load() if isinstance(v, patsy_state.Importable) else v
            for k, v in scope.items()
        }
        return cls(
            formula,
            patsy_state.load(state, namespace),
            columns,
            namespace,
            unstable,
            probes,
        )

    @property
    def names(self) -> list[str]:
        return list(self.info.column_names)

    @property
    def terms(self) -> dict[str, slice]:
        return dict(self.info.term_name_slices)

    def transform(self, exog: Any) -> tuple[Array, pd.Index]:
        if isinstance(exog, pd.Series):
            is_column = [c.name for c in self.columns] == [exog.name]
            exog = exog.to_frame() if is_column else exog.to_frame().T
        frame = as_frame(exog, "exog")
        names = [column.name for column in self.columns]
        keep = rows_without(missing_values(frame, names, "exog"), len(frame))
        matrix = np.empty((0, len(self.names)))
        if keep.any():
            warn_unstable(self.unstable)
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
        cls, formula: str, data: pd.DataFrame, scope: Mapping[str, Any], target: Any
    ) -> "RightSide":
        terms = formulas.parse(formula).rhs_termlist
        if not terms:
            raise InputError(f"formula: {formula!r} has no term on its right side.")
        names = formulas.Names.of(formulas.factor_codes(terms))
        refuse_target_as_feature(target, names.values)
        return cls(
            formula, terms, names, *formulas.resolve(names, data, scope, formula)
        )

    def build(self, data: pd.DataFrame, keep: Array) -> tuple[FormulaDesign, Array]:
        """Learn levels and transforms from the kept rows, and give their matrix."""
        n_rows, labels = int(keep.sum()), data.index[keep]
        columns, values = [], {}
        for name in self.variables:
            series = kept(data[name], keep)
            column = Column.infer(
                name,
                series,
                as_labels=name in self.names.labels,
                alone=name in self.names.alone,
            )
            values[name] = column.read(series)
            columns.append(column)
        for code in formulas.factor_codes(self.terms):
            check_factor(code, values, self.scope(), labels)
        for column in columns:
            if (
                column.kind in ("text", "category")
                and column.name in self.names.as_given
            ):
                warn_of_lookalikes(column.name, values[column.name])
        try:
            with np.errstate(all="ignore"):
                (info,) = patsy.design_matrix_builders(
                    [self.terms], lambda: iter([values]), self.scope(), KEEP_ROWS
                )
        except Exception as error:
            raise failure(error, values) from error
        if len(info.column_names) >= n_rows:
            raise InputError(
                f"The formula makes {counted(len(info.column_names), 'column')} for "
                f"only {counted(n_rows, 'row')}. Use fewer terms or levels."
            )
        matrix = evaluate(info, values, n_rows)
        design = FormulaDesign(
            self.formula,
            info,
            columns,
            self.namespace,
            [],
            probe_rows(values, self.names.in_factor),
        )
        require_finite(matrix, design, labels)
        design.unstable.extend(unstable_terms(info, values, matrix))
        warn_unstable(design.unstable)
        return design, matrix

    def scope(self) -> patsy.EvalEnvironment:
        return patsy.EvalEnvironment([self.namespace])
