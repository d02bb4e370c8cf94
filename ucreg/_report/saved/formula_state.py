"""Check that the parts of a saved formula fit together, without running it."""

import ast
import math
from typing import Any

from ..._inputs.design import patsy_state
from ..._inputs.design.limits import MAX_DEGREE
from ..._inputs.design.portable import Importable
from . import expect


def check(state: dict[str, Any], scope: dict[str, Any]) -> None:
    expect.texts(state["names"], "list of columns")
    expect.that(state.get("own_dtypes", True) is True, "formula's mark")
    for code, factor in state["factors"].items():
        if factor["levels"] is None:
            expect.count(factor["width"], f"width of {code!r}")
        else:
            expect.labels(factor["levels"], list, f"list of levels of {code!r}")
    for term in state["terms"]:
        expect.texts(term["factors"], "list of a term's factors")
        expect.that(isinstance(term["parts"], list), "list of a term's parts")
        for part in term["parts"]:
            _check_part(part, state["factors"])
            left_out = set(term["factors"]) ^ set(part["factors"])
            expect.that(all(state["factors"][c]["levels"] for c in left_out), "term")
    own = {
        name: source.load()
        for name, source in scope.items()
        if isinstance(source, Importable) and source.module == "patsy"
    }
    # patsy checks the rest, and finds which calls have state.
    infos = patsy_state.load(state, own).factor_infos
    for factor, known in infos.items():
        widths = {
            name: _widths(type(transform).__name__, vars(transform), factor.code)
            for name, transform in known.state["transforms"].items()
        }
        match ast.parse(known.state["eval_code"], mode="eval").body:
            case ast.Call(func=ast.Attribute(value=ast.Name(id=name))) as call:
                possible = widths.get(name)
                if possible and len(call.args) < 5 and "intercept" not in factor.code:
                    possible = possible[:1]
                expect.that(not possible or known.num_columns in possible, factor.code)


def _check_part(part: dict[str, Any], factors: dict[str, Any]) -> None:
    expect.texts(part["factors"], "list of a term's factors")
    expect.count(part["width"], "width of a term")
    widths = []
    for code in part["factors"]:
        levels, width = factors[code]["levels"], factors[code]["width"]
        if levels is not None:
            coding, name = part["contrasts"][code], f"contrast of {code!r}"
            expect.texts(coding["suffixes"], name)
            width = len(coding["suffixes"])
            expect.array(coding["matrix"], (len(levels), width), name, "fib")
        widths.append(width)
    expect.that(part["width"] == math.prod(widths), "width of a term")


def _widths(kind: str, memory: dict[str, Any], code: str) -> list[int]:
    """Check a transform's memory, and give the widths that it allows, if it says."""
    part = f"state of {code!r}"
    if kind == "Center":
        expect.count(memory["_count"], part)
        expect.array(memory["_sum"], (None,), part)
        return [len(memory["_sum"])]
    if kind == "Standardize":
        expect.count(memory["current_n"], part)
        expect.array(memory["current_mean"], (None,), part)
        expect.array(memory["current_M2"], memory["current_mean"].shape, part)
        return [len(memory["current_mean"])]
    if kind == "BS":
        expect.number(memory["_degree"], part)
        expect.that(0 <= memory["_degree"] <= MAX_DEGREE, part)
        expect.array(memory["_all_knots"], (None,), part, "fi")
        with_intercept = len(memory["_all_knots"]) - memory["_degree"] - 1
        return [with_intercept - 1, with_intercept]
    free = None
    if kind != "TE":
        expect.that(memory["_cyclic"] is (kind == "CC") and memory["_name"], part)
        expect.array(memory["_all_knots"], (None,), part, "fi")
        free = len(memory["_all_knots"]) - memory["_cyclic"]
    if (constraints := memory["_constraints"]) is None:
        return [] if free is None else [free]
    expect.array(constraints, (None, free), part, "fi")
    return [constraints.shape[1] - len(constraints)]


def levels_of(name: str, state: dict[str, Any]) -> set[Any]:
    """Give a variable's levels where it is a factor by itself; otherwise none."""
    factors = (state["factors"].get(code) for code in (name, f"C({name})"))
    return {level for factor in factors if factor for level in factor["levels"]}
