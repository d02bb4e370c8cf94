"""Build design matrices from a formula or from columns as given."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd
import patsy

from .._typing import Array
from ..exceptions import InputError, InputWarning, _warn
from . import formula as formulas
from . import patsy_state
from .columns import (
    Column,
    as_floats,
    as_frame,
    column_of,
    refuse_disguised,
    unseen_levels,
    warn_of_lookalikes,
)
from .messages import counted, few
from .probe import probe_rows

Values = dict[str, pd.Series]

# Rows with missing values are gone before patsy runs, so it must drop none.
_KEEP_ROWS = patsy.NAAction(on_NA="raise", NA_types=[])


class Design(Protocol):
    """A fitted recipe that turns rows of features into rows of a design matrix."""

    @property
    def names(self) -> list[str]: ...

    @property
    def terms(self) -> dict[str, slice]: ...

    def transform(self, exog: Any) -> tuple[Array, pd.Index]:
        """Give one matrix row for each new row, NaN where a value is missing."""


def missing_values(data: pd.DataFrame, names: list[Any], what: str) -> dict[Any, Array]:
    """Mark the missing rows of each named column that has any."""
    masks = {name: column_of(data, name, what).isna().to_numpy() for name in names}
    return {name: mask for name, mask in masks.items() if mask.any()}


def rows_without(masks: Mapping[Any, Array], n_rows: int) -> Array:
    return ~np.any([np.zeros(n_rows, dtype=bool), *masks.values()], axis=0)


def _kept(column: pd.Series, keep: Array) -> pd.Series:
    return column if keep.all() else column[keep]


def _require_finite(matrix: Array, design: Design, labels: pd.Index) -> None:
    with np.errstate(all="ignore"):
        if np.isfinite(np.ones(len(matrix)) @ matrix).all():
            return
    for term, columns in design.terms.items():
        wrong = ~np.isfinite(matrix[:, columns]).all(axis=1)
        if wrong.any():
            raise InputError(
                f"The term {term!r} is infinite or undefined in "
                f"{counted(wrong.sum(), 'row')}: {few(labels[wrong])}. Change the "
                "term, or set those values to NaN to leave the rows out."
            )


def spread(matrix: Array, keep: Array) -> Array:
    full = np.full((len(keep), matrix.shape[1]), np.nan)
    full[keep] = matrix
    return full


@dataclass(frozen=True)
class ArrayDesign:
    """Columns used as they are."""

    names: list[str]
    #: Whether the names came with the data, so that new frames are matched by name.
    labelled: bool

    @property
    def terms(self) -> dict[str, slice]:
        return {name: slice(j, j + 1) for j, name in enumerate(self.names)}

    @classmethod
    def of(cls, exog: Any) -> tuple["ArrayDesign", pd.DataFrame]:
        """Name the columns as statsmodels does, and give them as a frame."""
        labelled = isinstance(exog, pd.DataFrame | dict | pd.Series)
        frame = _table(exog)
        names = [str(name) for name in frame.columns]
        if not labelled:
            constant = (frame.nunique() == 1).to_numpy()
            first = constant & (np.cumsum(constant) == 1)
            numbers = np.cumsum(~first)
            names = ["const" if first[j] else f"x{k}" for j, k in enumerate(numbers)]
        return cls(names, labelled), frame.set_axis(names, axis=1)

    def build(self, frame: pd.DataFrame, keep: Array) -> Array:
        matrix = np.empty((int(keep.sum()), len(self.names)))
        for j, name in enumerate(self.names):
            column = _kept(column_of(frame, name, "exog"), keep)
            matrix[:, j] = as_floats(column, f"Column {name!r} of exog")
        _require_finite(matrix, self, frame.index[keep])
        return matrix

    def transform(self, exog: Any) -> tuple[Array, pd.Index]:
        frame = _table(exog)
        if isinstance(exog, pd.Series) and set(self.names) <= set(exog.index):
            frame = frame.T
        frame = frame.rename(columns=str)
        by_name = isinstance(exog, pd.DataFrame | dict | pd.Series) and (
            self.labelled or set(self.names) <= set(frame.columns)
        )
        if not by_name:
            if np.ndim(exog) == 1 and len(self.names) > 1:
                frame = frame.T.reset_index(drop=True)
            if frame.shape[1] != len(self.names):
                raise InputError(
                    f"exog has {counted(frame.shape[1], 'column')}, but the model has "
                    f"{len(self.names)}: {few(self.names)}."
                )
            frame = frame.set_axis(self.names, axis=1)
        keep = rows_without(missing_values(frame, self.names, "exog"), len(frame))
        return spread(self.build(frame, keep), keep), frame.index


def _table(exog: Any) -> pd.DataFrame:
    if isinstance(exog, pd.DataFrame | dict):
        return as_frame(exog, "exog")
    try:
        return pd.DataFrame(exog)
    except (TypeError, ValueError):
        raise InputError(
            "exog must be a DataFrame or an array of rows by columns; got "
            f"{exog!r:.60}. For a formula, use from_formula."
        ) from None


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
            _warn_unstable(self.unstable)
            values = {c.name: c.read(_kept(frame[c.name], keep)) for c in self.columns}
            matrix = _evaluate(self.info, values, int(keep.sum()))
            _require_finite(matrix, self, frame.index[keep])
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
        n_rows = int(keep.sum())
        columns, values = [], {}
        for name in self.variables:
            series = _kept(data[name], keep)
            column = Column.infer(name, series, in_factor=name in self.names.in_factor)
            values[name] = column.read(series)
            if name in self.names.as_given:
                refuse_disguised(column, values[name])
            if column.kind in ("text", "category"):
                warn_of_lookalikes(name, values[name])
            columns.append(column)
        self._refuse_ids(columns, values, n_rows)
        try:
            with np.errstate(all="ignore"):
                (info,) = patsy.design_matrix_builders(
                    [self.terms], lambda: iter([values]), self.scope(), _KEEP_ROWS
                )
        except Exception as error:
            raise _failure(error, values) from error
        if len(info.column_names) >= n_rows:
            raise InputError(
                f"The formula makes {counted(len(info.column_names), 'column')} for "
                f"only {counted(n_rows, 'row')}. Use fewer terms or levels."
            )
        matrix = _evaluate(info, values, n_rows)
        design = FormulaDesign(
            self.formula,
            info,
            columns,
            self.namespace,
            [],
            probe_rows(values, self.names.in_factor),
        )
        _require_finite(matrix, design, data.index[keep])
        design.unstable.extend(_unstable_terms(info, values, matrix))
        _warn_unstable(design.unstable)
        return design, matrix

    def scope(self) -> patsy.EvalEnvironment:
        return patsy.EvalEnvironment([self.namespace])

    def _refuse_ids(self, columns: list[Column], values: Values, n_rows: int) -> None:
        """Stop patsy before it builds a contrast matrix with a level for each row."""
        labels = {c.name for c in columns if c.kind in ("text", "category")}
        for code in formulas.factor_codes(self.terms):
            name, in_factor = formulas.sole_variable(code)
            if name in values and (in_factor or name in labels):
                levels = values[name].nunique()
                if levels >= n_rows or levels > max(n_rows / 2, 50):
                    raise InputError(
                        f"The factor {code!r} has {levels:,} levels for {n_rows:,} "
                        f"rows, so {name!r} looks like an id. Leave it out of the "
                        "formula; row ids belong in the index of data."
                    )


def refuse_target_as_feature(target: Any, features: Any) -> None:
    if isinstance(target, str) and target in features:
        raise InputError(
            f"{target!r} names the target, so it cannot also be a feature on the "
            "right side. Leave it out, or rename the target."
        )


def _evaluate(info: patsy.DesignInfo, values: Values, n_rows: int) -> Array:
    """Build the matrix. Plain numeric columns skip patsy, which copies them slowly."""
    columns: dict[int, Array] = {}
    for term, span in info.term_slices.items():
        name, in_factor = None, False
        if len(term.factors) == 1:
            name, in_factor = formulas.sole_variable(term.factors[0].code)
        if not term.factors:
            columns[span.start] = np.broadcast_to(1.0, n_rows)
        elif name in values and not in_factor and values[name].dtype.kind in "if":
            columns[span.start] = values[name].to_numpy()
        elif span.stop > span.start:
            block = _evaluate_term(info.subset([term.name()]), values, n_rows)
            columns.update(zip(range(span.start, span.stop), block.T, strict=True))
    matrix = np.empty((n_rows, len(info.column_names)))
    for start in range(0, n_rows, 2048):
        rows = slice(start, start + 2048)
        for j, column in columns.items():
            matrix[rows, j] = column[rows]
    return matrix


def _evaluate_term(info: patsy.DesignInfo, values: Values, n_rows: int) -> Array:
    try:
        with np.errstate(all="ignore"):
            (matrix,) = patsy.build_design_matrices([info], values, _KEEP_ROWS)
    except Exception as error:
        raise _failure(error, values, info) from error
    if len(matrix) != n_rows:
        raise InputError("formula: every term must give one value for each row.")
    return np.asarray(matrix)


def _failure(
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


def _unstable_terms(
    info: patsy.DesignInfo, values: Values, matrix: Array
) -> Iterator[str]:
    """Find terms that change when a few rows are evaluated without the others."""
    for term, span in info.term_slices.items():
        if all(formulas.sole_variable(f.code)[0] for f in term.factors):
            continue
        block = matrix[:, span]
        if block.size == 0:
            continue
        probes = [[int(block[:, 0].argmin())], [int(block[:, 0].argmax())]]
        probes.append(list(range(len(block) - 1, 0, -max(len(block) // 20, 2))))
        for rows in probes:
            some = {k: v.iloc[rows].reset_index(drop=True) for k, v in values.items()}
            try:
                again = _evaluate_term(info.subset([term.name()]), some, len(rows))
            except InputError:
                continue
            if not np.allclose(again, block[rows], 1e-9, 1e-9 * np.ptp(block)):
                yield term.name()
                break


def _warn_unstable(terms: list[str]) -> None:
    if terms:
        _warn(
            f"The term {few(terms)} depends on the whole column, so predict would be "
            "wrong on new rows. Use center(x) or standardize(x), which remember the "
            "fitted data, or compute the column beforehand.",
            InputWarning,
        )
