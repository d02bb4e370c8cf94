"""A patsy factor without overflow, and without levels that no row has."""

from bisect import bisect_left
from typing import Any

import numpy as np
import pandas as pd
import patsy
from patsy.util import SortAnythingKey

from ..._checks.messages import few
from ...exceptions import InputError
from ..columns import labels_index, require, require_labels
from ..mistakes.disguises import check_disguise
from . import arithmetic
from .dtypes import Values, as_levels
from .formula import Names

#: A factor with more levels than this, and than half of its rows, is an id.
_MANY_LEVELS = 50


def _first_failure(code: str, data: Values, scopes: tuple[Any, ...]) -> int:
    """Find the first row on which some code fails."""

    def fails(n_rows: int) -> bool:
        first = {name: column.head(n_rows) for name, column in data.items()}
        return arithmetic.attempt(lambda: arithmetic.run(code, first, *scopes)) is None

    return bisect_left(range(1, max(map(len, data.values()))), True, key=fails)


class Factor(patsy.EvalFactor):
    """Its first evaluation checks its levels, and fixes them in ``state["levels"]``."""

    #: For ``C(x)``: the values of x in every row, if some rows were dropped.
    undropped: pd.Series | None = None

    def _inputs(self, state: dict[str, Any], data: Values) -> list[str]:
        names = Names.of([self.code], state["eval_env"].namespace).values
        return [name for name in names if name in data]

    def _eval(self, code: str, state: dict[str, Any], data: Values) -> Any:
        scopes = state["transforms"], state["eval_env"].namespace
        try:
            return arithmetic.run(code, data, *scopes)
        except Exception as error:
            names, where = self._inputs(state, data), ""
            for name in names:
                check_disguise(f"Column {name!r}", data[name])
            if names and "levels" in state:  # It worked in the fit, on other rows.
                row = [_first_failure(code, data, scopes)]
                cells = (f"{name} = {few(data[name].iloc[row])}" for name in names)
                where = f" where {', '.join(cells)}"
            raise InputError(
                f"Cannot evaluate the term {self.code!r:.300}{where}: {error!r:.300}."
            ) from error

    def eval(self, state: dict[str, Any], data: Values) -> Any:
        result = super().eval(state, data)
        boxed = type(result).__name__ == "_CategoricalBox"  # It was made by C().
        values, contrast = (result.data, result.contrast) if boxed else (result, None)
        first = "levels" not in state
        if first and np.ndim(values) == 1:
            self._check(pd.Series(values), boxed, state, data)
        levels = state.setdefault("levels", None)
        if boxed and result.levels is not None:
            return result
        if isinstance(getattr(values, "dtype", None), pd.CategoricalDtype):
            if levels is not None:
                return as_levels(pd.Series(values), levels, f"The term {self.code!r}")
            values = pd.Categorical(values)
            every, values = values.categories, values.remove_unused_categories()
            used = state["levels"] = list(values.categories)
        elif first and contrast is not None and self.undropped is not None:
            every, used = (
                sorted(set(column), key=SortAnythingKey)
                for column in (self.undropped.dropna(), values)
            )
        else:
            return result
        if boxed and len(used) < len(every):
            contrast = self._narrowed(contrast, list(every), used)
        return patsy.builtins.C(values, contrast) if boxed else values

    def _check(
        self, values: pd.Series, declared: bool, state: dict[str, Any], data: Values
    ) -> None:
        """Refuse levels that are gaps, numbers, dates or ids."""
        if not declared and values.dtype.kind in "biuf":
            return
        what = f"The term {self.code!r}"
        for name in self._inputs(state, data)[:1]:
            if len(values) == len(data[name]):
                expected = f"values that have a level in {self.code!r}"
                require(values.notna(), data[name], f"Column {name!r}", expected)
        require_labels(values, what)
        if not declared:
            check_disguise(what, values)
        n_levels, n_rows = values.nunique(), len(values)
        if n_levels >= n_rows or n_levels > max(n_rows / 2, _MANY_LEVELS):
            raise InputError(
                f"{what} has {n_levels:,} levels for {n_rows:,} rows, so it looks like "
                "an id. For the fixed effects of many small groups, use absorb=."
            )

    def _narrowed(self, contrast: Any, every: list[Any], used: list[Any]) -> Any:
        """Make a contrast that counts `every` level mean the same among those used."""
        kept = labels_index(every).isin(labels_index(used))
        if type(contrast) in (patsy.Treatment, patsy.Sum):
            (level,) = vars(contrast).values()
            if level is None:
                return contrast
            if level not in every and isinstance(level, int):
                level = every[level]
            if level in every and level not in used:
                raise InputError(
                    f"The reference level of {self.code!r} is {level!r}, which no "
                    f"usable row has. Name another, such as {used[0]!r}."
                )
            return type(contrast)(level)
        if isinstance(contrast, patsy.Poly) and np.size(contrast.scores) == len(every):
            return patsy.Poly(np.asarray(contrast.scores)[kept])
        matrix = getattr(contrast, "matrix", contrast)
        if np.shape(matrix)[:1] != (len(every),):
            return contrast
        if isinstance(contrast, patsy.ContrastMatrix):
            return patsy.ContrastMatrix(matrix[kept], contrast.column_suffixes)
        return np.asarray(matrix)[kept]
