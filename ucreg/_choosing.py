"""Find the method that a fit asks for, and refuse what that method cannot do."""

from collections.abc import Iterator, Mapping
from typing import Any

from ._checks import options
from ._diagnostics.pairing import stay_in_grouping
from ._equations import is_plain
from ._estimators import METHODS
from ._estimators.base import Method
from ._inputs.checked import Inputs
from ._variance.settings import InferenceSettings
from .exceptions import InputError


def _limits(method: Method, inputs: Inputs) -> Iterator[str]:
    """Say what RA or TT cannot do here. They see only ranks among all rows."""
    problem, equation, named = inputs.problem, inputs.equation, inputs.problem.grouping
    if equation.pointwise:
        kind = "a quantile" if equation.tau else "a left side that is not increasing"
        if equation.left and not equation.tau:
            kind = "a left side whose shape in the target differs from row to row"
        yield f"fit {kind}: it needs a mean of something that rises with the target"
    if not (method.generalised or equation.family == "gaussian"):
        return  # It is not among this model's methods.
    if problem.own or problem.anchors:
        option = "bounds=" if problem.own else "anchors="
        yield f"be combined with {option}: it reads only comparisons between rows"
    if not (method.generalised or is_plain(equation)):
        yield (
            "fit a model with instruments, or with columns on its left side: its link "
            "is not linear in the target"
        )
    if named is None:
        return
    if problem.group_targets or problem.between_share or not problem.absorbed:
        yield (
            "be combined with target_by=, group_means= or between_share=: it has no "
            "model of the groups' levels"
        )
    if not method.generalised:
        yield (
            "be combined with absorb=: its link is not linear, so effects that rest on "
            "few rows would bias its slopes"
        )
    if stay_in_grouping(problem) and problem.known is None:
        yield (
            "be combined with absorb= here: it needs random pairs, but "
            f"{named.inside(problem.pairs).mean():.0%} of them stay inside the groups"
        )


def choose_method(name: Any, inputs: Inputs, given: Mapping[str, Any]) -> Method:
    method, is_linear = METHODS.get(str(name)), inputs.equation.family == "gaussian"
    if method and not method.has_posterior:
        for limit in _limits(method, inputs):
            raise InputError(f"method={name!r} cannot {limit}. Use method='latent'.")
    names = [k for k, other in METHODS.items() if other.generalised or is_linear]
    method = METHODS[options.choice("method", name, names)]
    for option in {"error_rate", "noise", "shared_noise"} & set(given):
        if not len(inputs.problem.contrasts):
            raise InputError(f"{option}= describes raters, so it needs pairs.")
    allowed = (*method.options, "correction", *InferenceSettings._fields)
    options.known_keywords(f"fit(method={name!r})", given, allowed)
    return method
