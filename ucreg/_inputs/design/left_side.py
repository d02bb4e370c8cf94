"""Apply the formula's left side to the target."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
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

#: Target values closer than this, as a part of their size, may give equal results.
_APART = 1e-9
#: Rounding cannot make an increasing function fall by this part of its range.
_ROUNDING = 1e-6


@dataclass(frozen=True)
class LeftSide:
    """A function of the one variable that stands for the target."""

    code: str
    variable: str
    namespace: dict[str, Any]

    @classmethod
    def of(cls, formula: str, scope: Mapping[str, Any]) -> "LeftSide | None":
        codes = formulas.factor_codes(formulas.parse(formula).lhs_termlist)
        text = formulas.left_text(formula)
        if not text:
            return None
        if len(codes) == 1 and "".join(text.split()).strip("()") != "".join(
            codes[0].split()
        ).strip("()"):
            codes = []  # patsy reads `y - 1` or `y + 1` as plain `y`.
        if not codes:
            raise InputError(
                f"formula: the left side {text!r} must be one function of "
                "the target. Put arithmetic inside I()."
            )
        names = formulas.Names.of(codes)
        variables = [n for n in names.values if not formulas.is_tool(n, scope)]
        variables = variables or names.values[-1:]
        if len(variables) != 1 or len(codes) != 1:
            raise InputError(
                f"formula: the left side {text!r} must have one variable, which stands "
                f"for the target, in one term; it has {len(variables)} variables: "
                f"{few(variables)}. Write constants as numbers."
            )
        tools = {*names.values, *names.called} - set(variables)
        return cls(codes[0], variables[0], formulas.borrow(tools, scope))

    def _evaluate(self, values: Array) -> Array:
        factor, state = patsy.EvalFactor(self.code), dict[str, Any]()
        scope = patsy.EvalEnvironment([self.namespace])
        if factor.memorize_passes_needed(state, scope):
            raise self._stateful()
        try:
            with np.errstate(all="ignore"):
                result = factor.eval(state, {self.variable: pd.Series(values)})
            return np.asarray(result, dtype=float).reshape(len(values))
        except (patsy.PatsyError, TypeError, ValueError) as error:
            raise InputError(
                f"formula: the left side {self.code!r} must give one number for each "
                f"target value: {getattr(error, 'message', error)}."
            ) from None

    def _stateful(self) -> InputError:
        return InputError(
            f"formula: the left side {self.code!r} is stateful: it depends on the "
            "whole sample. Write its constants as numbers, as in I(y < 4.5), and "
            "keep the target as the pairs rank it."
        )

    def at(self, raw: Array, what: str) -> Array:
        values = self._evaluate(raw)
        undefined = ~np.isfinite(values)
        if undefined.any():
            raise InputError(
                f"formula: the left side {self.code!r} is undefined or infinite on "
                f"some {what}: {few(raw[undefined])}. Use a function that is "
                "defined on all of them, such as np.log1p or np.arcsinh."
            )
        return values

    def apply(self, distribution: Distribution) -> Distribution:
        raw = distribution.values
        values = self.at(raw, "target values")
        ends = [self._evaluate(raw[[end]])[0] for end in (0, -1)]
        if not np.allclose(ends, values[[0, -1]], 1e-9, 1e-9 * np.ptp(values)):
            raise self._stateful()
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
