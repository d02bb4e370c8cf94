"""Turn a formula's text into terms, however many it has."""

import ast
import math
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import patsy
from patsy.desc import Evaluator
from patsy.infix_parser import ParseNode
from patsy.parse_formula import parse_formula

from ..._checks.notes import ambiguous
from ...exceptions import InputError
from .limits import MAX_COLUMNS, MAX_DEPTH, MAX_LENGTH, MAX_ORDER, require_few_columns

BAR_ADVICE = (
    "A formula has no | part. For fixed effects, leave it out and pass absorb={}; for "
    "clusters, groups=."
)


def parse(formula: Any, argument: str = "formula") -> patsy.ModelDesc:
    if not isinstance(formula, str) or not formula.strip():
        raise InputError(
            f"{argument} must be a string such as 'y ~ x1 + x2'; got {formula!r:.60}."
        )
    if len(formula) > MAX_LENGTH:
        raise InputError(
            f"{argument} has {len(formula):,} characters; the limit is {MAX_LENGTH:,}. "
            "Compute its columns beforehand, or pass them as exog."
        )
    try:
        nodes = _operands_first(parse_formula(formula))
        _check_size(nodes, argument)
        return _evaluate(nodes)
    except InputError:
        raise
    except Exception as error:  # patsy lets tokenizer and syntax errors through
        advice = (
            "Put arithmetic inside I(), and quote a name that has spaces or symbols "
            'with Q("...").'
        )
        raise InputError(
            f"{argument}: cannot read {formula!r:.300}: "
            f"{getattr(error, 'message', error)}. {advice}{_bar_hint(formula)}"
        ) from None


def left_text(formula: str) -> str:
    """Give what stands before the ``~`` of a readable formula, not one in a term."""
    root = parse_formula(formula)
    if len(root.args) == 1:
        return ""
    return str(root.token.origin.code[: root.token.origin.start].strip())


def two_stages(formula: str, instrumented: bool) -> tuple[str, str]:
    """Give the formula with each [x ~ z] read as x, and then as z."""
    parse(formula)
    stages, found = [formula, formula], False
    for node in reversed(_operands_first(parse_formula(formula))):
        text, span = node.origin.relevant_code(), node.origin
        if node.type != "PYTHON_EXPR" or not re.fullmatch(r"(?s)\[.*~.*\]", text):
            continue
        sides, found = [side.strip() for side in text[1:-1].split("~", 1)], True
        if not all(sides):
            raise InputError(
                f"formula: {text!r} has too few instruments or regressors. Write "
                "[endogenous ~ instruments], with a term on each side."
            )
        stages = [
            f"{stage[: span.start]}({side}){stage[span.end :]}"
            for stage, side in zip(stages, sides, strict=True)
        ]
    if found and not instrumented:
        raise InputError("formula: [endogenous ~ instruments] needs UncoupledIV.")
    if instrumented and not found:
        raise InputError(
            f"formula: {formula!r:.300} names no instruments. Write them in brackets, "
            "as in 'y ~ exper + [educ ~ nearc4]', or use UncoupledOLS."
        )
    return stages[0], stages[1]


@lru_cache(maxsize=1024)
def expression(code: str) -> ast.expr:
    """Read one factor's code. The tree is shared, and must not be changed."""
    try:
        tree = ast.parse(code, mode="eval").body
    except SyntaxError:
        raise InputError(
            f"formula: cannot read the term {code!r:.300}. Join terms with +, and "
            "quote a name that has spaces or symbols: "
            f"Q({code!r:.300}).{_bar_hint(code)}"
        ) from None
    except (RecursionError, MemoryError):
        raise _too_deep(code) from None
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
        if not level:
            return tree
    raise _too_deep(code)


def _too_deep(code: str) -> InputError:
    return InputError(
        f"formula: the term {code[:40]!r}... is too long: the limit is about "
        f"{MAX_DEPTH:,} operations in a row. Compute that column beforehand."
    )


def _bar_hint(text: str) -> str:
    return " " + BAR_ADVICE.format("'firm'") if "|" in text else ""


def _operands_first(root: ParseNode) -> list[ParseNode]:
    nodes, waiting = [], [root]
    while waiting:
        nodes.append(waiting.pop())
        waiting += nodes[-1].args
    return nodes[::-1]


def _check_size(nodes: list[ParseNode], argument: str) -> None:
    """Bound the number of terms, which products and powers make very large."""
    sizes: dict[int, int] = {}
    orders: dict[int, int] = {}
    for node in nodes:
        own = [orders[id(arg)] for arg in node.args] or [1]
        orders[id(node)] = sum(own) if node.type in ("*", ":", "/") else max(own)
        if orders[id(node)] > MAX_ORDER:
            raise InputError(
                f"{argument} crosses more than {MAX_ORDER} factors in one term, which "
                "is the limit. Compute that column beforehand."
            )
        left, right, *_ = [sizes[id(arg)] for arg in node.args] + [0, 0]
        if node.type == "PYTHON_EXPR":
            size = 1
            if len(node.token.extra) > MAX_DEPTH:
                expression(node.token.extra)
        elif node.type == "**":
            power = str(node.args[1].token.extra)
            most = int(power) if power.isdecimal() else 1
            taken = range(1, min(most, MAX_COLUMNS.bit_length()) + 1)
            size = sum(math.comb(left, k) for k in taken)
        else:
            products = {"*": left + right + left * right, ":": left * right}
            size = (products | {"-": left, "~": 0}).get(node.type, left + right)
        require_few_columns(size, argument)
        sizes[id(node)] = size


def _evaluate(nodes: list[ParseNode]) -> patsy.ModelDesc:
    """Do as patsy does, without its recursion, which ends at about 490 terms."""
    evaluator, done = Evaluator(), dict[int, Any]()
    evaluator.add_op("DONE", 0, lambda _, node: node.token)
    for node in (node for node in nodes if node.args):
        args = [
            ParseNode("DONE", done.pop(id(arg)), [], arg.origin) if arg.args else arg
            for arg in node.args
        ]
        if node.type == "+" and [arg.type for arg in args] == ["DONE", "PYTHON_EXPR"]:
            result = evaluator.eval(args[0])  # patsy's own + reads every term again.
            result.terms += evaluator.eval(args[1]).terms
        else:
            whole = ParseNode(node.type, node.token, args, node.origin)
            result = evaluator.eval(whole, require_evalexpr=False)
        done[id(node)] = result
    sides = result.lhs_termlist, result.rhs_termlist
    return patsy.ModelDesc(*(list(dict.fromkeys(terms)) for terms in sides))


def _lost_powers(formula: str) -> Iterator[tuple[str, str]]:
    """Find each factor that is crossed with itself, and the power that was meant."""
    crossed: dict[int, list[str]] = {}
    for node in _operands_first(parse_formula(formula)):
        left, right, *_ = [crossed.pop(id(arg)) for arg in node.args] + [[], []]
        crossed[id(node)] = left + right if node.type in ("*", ":") else []
        if node.type == "PYTHON_EXPR":
            crossed[id(node)] = [node.token.extra]
        elif node.type == "**" and len(left) == 1 and node.args[1].type != "ONE":
            yield node.origin.relevant_code(), f"{left[0]}**{node.args[1].token.extra}"
        elif node.type in ("*", ":") and len(right) == 1 and right[0] in left:
            power = left.count(right[0]) + 1
            yield node.origin.relevant_code(), f"{right[0]}**{power}"


def check_powers(formula: str) -> None:
    if re.search(r"[*:]", formula) and (lost := dict(_lost_powers(formula))):
        ambiguous(
            "lost-power",
            "the formula",
            f"formula: no power comes of {', '.join(map(repr, lost))}. Outside I(), "
            "** and * cross terms, and a term crossed with itself stays as it is. "
            f"Write {', '.join(dict.fromkeys(f'I({p})' for p in lost.values()))}.",
        )
