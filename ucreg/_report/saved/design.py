"""Save a design without any of its rows, and check it when it is loaded."""

import warnings
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..._inputs.columns import Column
from ..._inputs.design import patsy_state
from ..._inputs.design.absorbed import AbsorbedDesign
from ..._inputs.design.arrays import ArrayDesign
from ..._inputs.design.base import Design
from ..._inputs.design.right_side import FormulaDesign
from ..._typing import Array
from ...exceptions import InputError, SavedFileError


def _evaluate(design: Design, row: dict[str, Any]) -> Array:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return design.transform(pd.DataFrame([row]))[0][0]


def _probe(design: FormulaDesign) -> dict[str, Any] | None:
    for row in design.probes:
        try:
            return {"row": row, "columns": _evaluate(design, row)}
        except InputError:
            continue
    return None


@dataclass(frozen=True)
class DesignKind:
    """A design in the schema: either columns as given, or a formula with its state."""

    def dump(self, design: Design) -> dict[str, Any]:
        if isinstance(design, AbsorbedDesign):
            whole = self.dump(design.whole)
            return {
                "kind": "absorbed",
                "whole": whole,
                "kept": design.kept,
                "centre": design.centre,
            }
        if not isinstance(design, FormulaDesign):
            assert isinstance(design, ArrayDesign)
            return {"kind": "array", "names": design.names, "labelled": design.labelled}
        imports, constants = {}, {}
        for name, value in design.namespace.items():
            source = patsy_state.Importable.of(value)
            if source is not None and source.everywhere:
                imports[name] = [source.module, source.attribute]
            elif source is not None or callable(value):
                raise SavedFileError(
                    f"The formula uses {name!r}, a local function or module that "
                    "another process would not have, so the fit cannot be saved. "
                    "Compute that column beforehand, or write the term with numpy."
                )
            else:
                constants[name] = value
        return {
            "kind": "formula",
            "formula": design.formula,
            "columns": [asdict(column) for column in design.columns],
            "imports": imports,
            "constants": constants,
            "unstable": design.unstable,
            "patsy": patsy_state.dump(design.info),
            "probe": _probe(design),
        }

    def load(self, saved: dict[str, Any]) -> Design:
        if saved["kind"] == "absorbed":
            return AbsorbedDesign(
                self.load(saved["whole"]), saved["kept"], saved["centre"]
            )
        if saved["kind"] == "array":
            return ArrayDesign(saved["names"], saved["labelled"])
        imports = {
            name: patsy_state.Importable(*source)
            for name, source in saved["imports"].items()
        }
        if not all(source.everywhere for source in imports.values()):
            raise ValueError("its formula imports a module that ucreg never saves")
        probe = saved["probe"]
        design = FormulaDesign.rebuild(
            saved["formula"],
            saved["patsy"],
            [Column(**column) for column in saved["columns"]],
            imports | saved["constants"],
            saved["unstable"],
            [probe["row"]] if probe else [],
        )
        if probe:
            expected = probe["columns"]
            if not np.allclose(
                _evaluate(design, probe["row"]), expected, rtol=1e-7, atol=1e-7
            ):
                raise ValueError(
                    "its formula no longer gives the columns that it gave when saved"
                )
        return design
