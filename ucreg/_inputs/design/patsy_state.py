"""Take patsy's DesignInfo apart into plain values, and put it together again."""

import importlib
import sys
from collections import OrderedDict
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
import patsy

_LIBRARIES = ("numpy", "scipy", "pandas", "patsy", "math")
_HOMES = ("numpy", "scipy.special", "math", "pandas", "patsy")


@dataclass(frozen=True)
class Importable:
    """A module, or a library's function, by name."""

    module: str
    attribute: str | None = None

    @classmethod
    def of(cls, value: Any) -> "Importable | None":
        if isinstance(value, ModuleType):
            return cls(value.__name__)
        name = getattr(value, "__name__", "")
        for home in _HOMES:
            if callable(value) and getattr(sys.modules.get(home), name, None) is value:
                return cls(home, name)
        return None

    @property
    def everywhere(self) -> bool:
        """Whether it comes with every installation of ucreg."""
        return self.module.partition(".")[0] in _LIBRARIES

    def load(self) -> Any:
        module = importlib.import_module(self.module)
        return module if self.attribute is None else getattr(module, self.attribute)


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
    return {"names": list(info.column_names), "factors": factors, "terms": terms}


def load(state: dict[str, Any], namespace: dict[str, Any]) -> patsy.DesignInfo:
    factors = {code: patsy.EvalFactor(code) for code in state["factors"]}
    infos = {}
    for code, saved in state["factors"].items():
        memory: dict[str, Any] = {}
        factors[code].memorize_passes_needed(memory, patsy.EvalEnvironment([namespace]))
        for name, transform in memory["transforms"].items():
            vars(transform).clear()
            vars(transform).update(saved["transforms"][name])
        kind = "numerical" if saved["levels"] is None else "categorical"
        infos[factors[code]] = patsy.FactorInfo(
            factors[code], kind, memory, saved["width"], saved["levels"]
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
