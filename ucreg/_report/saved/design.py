"""Save a design without any of its rows, and read it without running its code."""

from typing import Any

from ..._inputs.columns import Column
from ..._inputs.design import patsy_state
from ..._inputs.design.absorbed import AbsorbedDesign
from ..._inputs.design.arrays import ArrayDesign
from ..._inputs.design.base import Design
from ..._inputs.design.limits import MAX_DEGREE
from ..._inputs.design.portable import Importable
from ..._inputs.design.probe import Probe
from ..._inputs.design.recipe import Recipe
from ..._inputs.design.right_side import FormulaDesign
from ..._inputs.design.variables import whole_of
from ...exceptions import SavedFileError
from . import codec, purity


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


def doubts(design: Design) -> list[str]:
    """Quote the design's code that is not known to be pure."""
    if isinstance(design, AbsorbedDesign):
        return doubts(design.whole)
    if not isinstance(design, FormulaDesign):
        return []
    codes = patsy_state.codes(design.recipe.state)
    return purity.doubts(codes, {c.name for c in design.columns}, design.recipe.scope)


def forbid(design: Design, reason: str) -> None:
    """Make whatever would run the design's code raise an error instead."""
    whole = whole_of(design)[0]
    assert isinstance(whole, FormulaDesign)
    whole.recipe.forbidden = reason


def probe(design: Design, read_back: Any) -> None:
    """Raise unless a formula's constants give the same columns when read back.

    Code that came from a file is not run.
    """
    if isinstance(design, AbsorbedDesign):
        probe(design.whole, read_back.whole)
    elif isinstance(design, FormulaDesign) and not design.recipe.from_file:
        scope = design.recipe.scope.values()
        if not all(isinstance(value, Importable) for value in scope):
            _ = read_back.info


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
    probe = recipe.probe
    return {
        "kind": "formula",
        "formula": design.formula,
        "columns": [vars(column) for column in design.columns],
        "imports": imports,
        "constants": constants,
        "unstable": design.unstable,
        "patsy": recipe.state,
        "probe": probe and {"row": probe.row, "columns": probe.expected},
    }


def _load_formula(saved: dict[str, Any]) -> FormulaDesign:
    state, probe = saved["patsy"], saved["probe"]
    columns = [
        Column(c["name"], c["kind"], c["categories"], c["ordered"], c.get("dtype", ""))
        for c in saved["columns"]
    ]
    imports = {name: Importable(*source) for name, source in saved["imports"].items()}
    if not all(source.everywhere for source in imports.values()):
        raise ValueError("its formula imports a module that ucreg never saves")
    for factor in state["factors"].values():
        if any(t.get("_degree", 0) > MAX_DEGREE for t in factor["transforms"].values()):
            raise ValueError("its spline's degree would end the process")
    probe = probe and Probe(columns, probe["row"], probe["columns"])
    recipe = Recipe(state, imports | saved["constants"], probe, from_file=True)
    return FormulaDesign(saved["formula"], recipe, columns, saved["unstable"])
