"""What a formula has learnt, as plain values that become code only on first use.

patsy's own objects can be neither pickled nor saved, so they are taken apart.
"""

from collections import OrderedDict
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import patsy

from ...exceptions import SavedFileError
from . import portable
from .factor import Factor


@dataclass
class Recipe:
    state: dict[str, Any]
    #: The functions and constants that the formula uses, described.
    scope: dict[str, Any]
    #: Why its code must not run, if it must not.
    forbidden: str = ""

    @classmethod
    def of(cls, info: patsy.DesignInfo, namespace: dict[str, Any]) -> "Recipe":
        recipe = cls(_dump(info), portable.describe(namespace))
        vars(recipe)["info"] = info
        return recipe

    def __reduce__(self) -> tuple[Any, ...]:
        return Recipe, (self.state, self.scope, self.forbidden)

    @property
    def codes(self) -> list[str]:
        """The factors' code, exactly as it would be run."""
        return [Factor(code).code for code in self.state["factors"]]

    @property
    def terms(self) -> dict[str, slice]:
        terms = self.state["terms"]
        widths = (sum(part["width"] for part in term["parts"]) for term in terms)
        spans = pairwise(accumulate(widths, initial=0))
        return {
            ":".join(term["factors"]) or "Intercept": slice(*span)
            for term, span in zip(terms, spans, strict=True)
        }

    @cached_property
    def info(self) -> patsy.DesignInfo:
        if self.forbidden:
            raise SavedFileError(self.forbidden)
        return _load(self.state, portable.make(self.scope))


def _dump(info: patsy.DesignInfo) -> dict[str, Any]:
    factors = {
        factor.code: {
            "width": known.num_columns,
            "levels": None if known.categories is None else list(known.categories),
            "transforms": {
                k: dict(vars(t)) for k, t in known.state["transforms"].items()
            },
        }
        for factor, known in info.factor_infos.items()
    }
    terms = [
        {
            "factors": [factor.code for factor in term.factors],
            "parts": [
                {
                    "factors": [factor.code for factor in part.factors],
                    "width": part.num_columns,
                    "contrasts": {
                        factor.code: {
                            "matrix": coding.matrix,
                            "suffixes": list(coding.column_suffixes),
                        }
                        for factor, coding in part.contrast_matrices.items()
                    },
                }
                for part in parts
            ],
        }
        for term, parts in info.term_codings.items()
    ]
    names = list(info.column_names)
    return {"names": names, "factors": factors, "terms": terms}


def _load(state: dict[str, Any], namespace: dict[str, Any]) -> patsy.DesignInfo:
    """Rebuild the design. This runs none of the factors' code."""
    factors = {code: Factor(code) for code in state["factors"]}
    infos = {}
    for code, saved in state["factors"].items():
        memory: dict[str, Any] = {"levels": saved["levels"]}
        factors[code].memorize_passes_needed(memory, patsy.EvalEnvironment([namespace]))
        for name, transform in memory["transforms"].items():
            vars(transform).clear()
            vars(transform).update(saved["transforms"][name])
        holds = "numerical" if saved["levels"] is None else "categorical"
        infos[factors[code]] = patsy.FactorInfo(
            factors[code], holds, memory, saved["width"], saved["levels"]
        )
    codings = OrderedDict()
    for term in state["terms"]:
        codings[patsy.Term([factors[code] for code in term["factors"]])] = [
            patsy.SubtermInfo(
                [factors[code] for code in part["factors"]],
                {
                    factors[code]: patsy.ContrastMatrix(
                        np.asarray(coding["matrix"]), coding["suffixes"]
                    )
                    for code, coding in part["contrasts"].items()
                },
                part["width"],
            )
            for part in term["parts"]
        ]
    return patsy.DesignInfo(state["names"], infos, codings)
