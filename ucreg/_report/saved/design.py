"""Save a design without any of its rows, and read it without running its code."""

from typing import Any

from ..._inputs.columns import Column
from ..._inputs.design import patsy_state
from ..._inputs.design.absorbed import AbsorbedDesign
from ..._inputs.design.arrays import ArrayDesign
from ..._inputs.design.base import Design
from ..._inputs.design.portable import Importable
from ..._inputs.design.probe import Probe
from ..._inputs.design.recipe import Recipe
from ..._inputs.design.right_side import FormulaDesign
from ...exceptions import SavedFileError
from . import codec, expect, formula_state, purity

#: Each kind of column, with the dtypes that it may be read in.
_READINGS = {
    "float": ("", "own", "float32", "float16"),
    "time": ("", "s", "ms", "us", "ns"),
    **dict.fromkeys(["int", "bool", "text", "category"], ("",)),
}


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
            whole, kept = self.load(saved["whole"]), saved["kept"]
            expect.array(kept, (len(whole.names),), "list of columns kept", "b")
            expect.array(saved["centre"], (kept.sum(),), "centre")
            return AbsorbedDesign(whole, kept, saved["centre"])
        if saved["kind"] == "array":
            expect.texts(saved["names"], "list of columns")
            expect.flag(saved["labelled"], "design")
            return ArrayDesign(saved["names"], saved["labelled"])
        expect.that(saved["kind"] == "formula", "kind of design")
        return _load_formula(saved)


def doubts(design: Design) -> list[str]:
    """Quote the design's code that is not known to be pure."""
    if isinstance(design, AbsorbedDesign):
        return doubts(design.whole)
    if not isinstance(design, FormulaDesign):
        return []
    codes = patsy_state.codes(design.recipe.state)
    return purity.doubts(codes, {c.name for c in design.columns}, design.recipe.scope)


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
        "columns": [_dump_column(c, recipe.state) for c in design.columns],
        "imports": imports,
        "constants": constants,
        "unstable": design.unstable,
        "patsy": recipe.state,
        "probe": probe and {"row": probe.row, "columns": probe.expected},
    }


def _load_formula(saved: dict[str, Any]) -> FormulaDesign:
    state, probe = saved["patsy"], saved["probe"]
    expect.texts([saved["formula"]], "formula")
    expect.texts(saved["unstable"], "list of unstable terms")
    expect.that(isinstance(saved["columns"], list), "list of variables")
    columns = [_load_column(column, state) for column in saved["columns"]]
    imports = {}
    for name, (module, attribute) in saved["imports"].items():
        expect.texts([module, "" if attribute is None else attribute], "import")
        imports[name] = Importable(module, attribute)
        if not imports[name].everywhere:
            raise ValueError("its formula imports a module that ucreg never saves")
    scope = imports | saved["constants"]
    formula_state.check(state, scope)
    if probe is not None:
        expect.that(probe["row"].keys() == {c.name for c in columns}, "probe")
        for column in columns:
            expect.labels([probe["row"][column.name]], list, "probe")
            if column.kind in ("int", "float"):
                expect.number(probe["row"][column.name], "probe")
        expect.array(probe["columns"], (len(state["names"]),), "probe")
        probe = Probe(columns, probe["row"], probe["columns"])
    recipe = Recipe(state, scope, probe, from_file=True)
    return FormulaDesign(saved["formula"], recipe, columns, saved["unstable"])


def _dump_column(column: Column, state: dict[str, Any]) -> dict[str, Any]:
    saved = {k: getattr(column, k) for k in ("name", "kind", "categories", "ordered")}
    if "own_dtypes" in state:
        saved |= {"dtype": column.dtype, "n_categories": len(column.categories)}
    return saved


def _load_column(saved: dict[str, Any], state: dict[str, Any]) -> Column:
    column = Column(
        saved["name"],
        saved["kind"],
        saved["categories"],
        saved["ordered"],
        saved.get("dtype", ""),
    )
    part = f"variable {column.name!r}"
    expect.texts([column.name], part)
    expect.flag(column.ordered, part)
    expect.that(("dtype" in saved) == ("own_dtypes" in state), part)
    expect.that(column.dtype in _READINGS[column.kind], part)
    expect.labels(column.categories, tuple, part)
    if "dtype" in saved:  # Losing an empty category would shift the codes unseen.
        expect.that(saved["n_categories"] == len(column.categories), part)
    if column.kind == "category":
        used = formula_state.levels_of(column.name, state)
        expect.that(column.categories and used <= set(column.categories), part)
    return column
