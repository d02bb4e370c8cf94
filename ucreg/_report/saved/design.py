"""Save a design without any of its rows, and read it without running its code."""

from typing import Any

from ..._inputs.design.absorbed import AbsorbedDesign
from ..._inputs.design.arithmetic import MAX_DEGREE
from ..._inputs.design.arrays import ArrayDesign
from ..._inputs.design.base import Design
from ..._inputs.design.dtypes import Column
from ..._inputs.design.portable import Importable
from ..._inputs.design.recipe import Recipe
from ..._inputs.design.right_side import FormulaDesign
from ...exceptions import SavedFileError
from . import codec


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
        if isinstance(design, FormulaDesign):
            return _dump_formula(design)
        assert isinstance(design, ArrayDesign)
        return {"kind": "array", "names": design.names, "labelled": design.labelled}

    def load(self, saved: dict[str, Any]) -> Design:
        if saved["kind"] == "absorbed":
            whole = self.load(saved["whole"])
            return AbsorbedDesign(whole, saved["kept"], saved["centre"])
        if saved["kind"] == "array":
            return ArrayDesign(saved["names"], saved["labelled"])
        return _load_formula(saved)


def _dump_formula(design: FormulaDesign) -> dict[str, Any]:
    recipe, imports, constants = design.recipe, {}, {}
    for name, value in recipe.scope.items():
        if isinstance(value, Importable) and value.everywhere:
            imports[name] = [value.module, value.attribute]
        elif isinstance(value, Importable) or callable(value):
            raise SavedFileError(
                f"The formula uses {name!r}, a local function or module that "
                "another process would not have, so the fit cannot be saved. "
                "Compute that column beforehand, or write the term with numpy."
            )
        else:
            constants[name] = codec.Exact(value)
    return {
        "kind": "formula",
        "formula": design.formula,
        "columns": [vars(column) for column in design.columns],
        "imports": imports,
        "constants": constants,
        "unstable": design.unstable,
        "patsy": recipe.state,
    }


def _load_formula(saved: dict[str, Any]) -> FormulaDesign:
    state = saved["patsy"]
    columns = [
        Column(c["name"], c["kind"], c["categories"], c["ordered"], c.get("dtype", ""))
        for c in saved["columns"]
    ]
    imports = {name: Importable(*source) for name, source in saved["imports"].items()}
    for factor in state["factors"].values():
        if any(t.get("_degree", 0) > MAX_DEGREE for t in factor["transforms"].values()):
            raise ValueError("its spline's degree would end the process")
    recipe = Recipe(state, imports | saved["constants"])
    return FormulaDesign(saved["formula"], recipe, columns, saved["unstable"])
