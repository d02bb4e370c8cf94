"""A patsy factor without overflow, and without levels that no row has."""

from typing import Any

import numpy as np
import pandas as pd
import patsy
from patsy.compat import call_and_wrap_exc
from patsy.util import SortAnythingKey

from ...exceptions import InputError
from ..columns import labels_index, unseen_levels
from . import arithmetic
from .patsy_errors import Values, unboxed


class Factor(patsy.EvalFactor):
    """Its first evaluation fixes its levels, in ``state["levels"]``."""

    #: For ``C(x)``: the values of x in every row, if some rows were dropped.
    undropped: pd.Series | None = None

    def _eval(self, code: str, state: dict[str, Any], data: Values) -> Any:
        scopes = state["eval_env"], data, state["transforms"]
        message = "Error evaluating factor"
        return call_and_wrap_exc(message, self, arithmetic.run, code, *scopes)

    def eval(self, state: dict[str, Any], data: Values) -> Any:
        result = super().eval(state, data)
        values, boxed = unboxed(result)
        contrast = result.contrast if boxed else None
        if boxed and result.levels is not None:
            return result
        if isinstance(getattr(values, "dtype", None), pd.CategoricalDtype):
            values = pd.Categorical(values)
            if state.get("levels") is not None:
                return self._recoded(values, state["levels"])
            every, values = values.categories, values.remove_unused_categories()
            used = state["levels"] = list(values.categories)
        elif contrast is not None and self.undropped is not None:
            every, used = (
                sorted(set(column), key=SortAnythingKey)
                for column in (self.undropped.dropna(), values)
            )
        else:
            return result
        if boxed and len(used) < len(every):
            contrast = self._narrowed(contrast, list(every), used)
        return patsy.builtins.C(values, contrast) if boxed else values

    def _recoded(self, values: pd.Categorical, levels: list[Any]) -> pd.Categorical:
        known = labels_index(levels)
        places = known.get_indexer(labels_index(values.categories))
        codes = np.append(places, -1)[values.codes]
        if (codes < 0).any():
            raise unseen_levels(self.code, values[codes < 0].unique(), levels)
        return pd.Categorical.from_codes(codes, known)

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
