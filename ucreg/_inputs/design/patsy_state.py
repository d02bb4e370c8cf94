"""Take patsy's DesignInfo apart into plain values, and put it together again."""

from collections import OrderedDict
from typing import Any

import numpy as np
import patsy

from .own_factor import Factor


def dump(info: patsy.DesignInfo) -> dict[str, Any]:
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
    return {"names": names, "factors": factors, "terms": terms, "own_dtypes": True}


def codes(state: dict[str, Any]) -> list[str]:
    """Give the factors' code exactly as it would be run."""
    return [patsy.EvalFactor(code).code for code in state["factors"]]


def load(state: dict[str, Any], namespace: dict[str, Any]) -> patsy.DesignInfo:
    """Rebuild the design. This runs none of the factors' code."""
    # Fits saved without this mark ran their code exactly as patsy runs it.
    kind = Factor if state.get("own_dtypes") else patsy.EvalFactor
    factors = {code: kind(code) for code in state["factors"]}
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
