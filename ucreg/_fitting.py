"""Run a method on checked inputs: estimate, measure the uncertainty, and record."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from ._checks import options
from ._checks.messages import counted, few
from ._data.account import Account
from ._data.problem import Problem
from ._diagnostics import Checks
from ._diagnostics.study import Study
from ._estimators import METHODS
from ._estimators.base import Method
from ._estimators.corrected import correct
from ._inference.measure import measure
from ._inference.settings import InferenceSettings
from ._inference.tails import tail_effect
from ._inputs.checked import Inputs
from ._inputs.identification import require_contrasts
from ._report.predictor import Predictor
from ._report.record import IndexTerms, Record
from .exceptions import ConvergenceWarning, DroppedDataWarning, InputError, _warn

_CORRECTED = "the linked fit, if the measured rows were drawn at random"


class Fitted(NamedTuple):
    record: Record
    checks: Checks
    predictor: Predictor


def choose_method(
    name: Any, problem: Problem, cov_type: Any, given: Mapping[str, Any]
) -> Method:
    """Find a method, and refuse the options that it does not take."""
    names = [
        k for k, m in METHODS.items() if m.generalised or problem.family == "gaussian"
    ]
    if problem.pointwise and str(name) in METHODS and not METHODS[name].models_answers:
        kind = "a quantile" if problem.tau else "a left side that is not increasing"
        raise InputError(
            f"method={name!r} cannot fit {kind}: it needs a mean of something that "
            "rises with the target. Use method='latent'."
        )
    method = METHODS[options.choice("method", name, names)]
    if problem.grouping is not None and not method.models_groups:
        raise InputError(
            f"method={name!r} cannot be combined with target_by=, group_means=, "
            "absorb= or between_share=. Use fit('latent')."
        )
    if str(cov_type) == "cluster":
        raise InputError(
            "For cluster inference, give the model groups=. Then cov_type may be "
            f"{few(method.cov_types)}."
        )
    if re.match(r"(?i)hc\d|robust", str(cov_type)):
        raise InputError(
            f"There is no cov_type={cov_type!r}. Use one of {few(method.cov_types)}: "
            "the standard errors already allow for unequal variances."
        )
    if "q" in given:
        raise options.UnknownKeywordError("For q=, use UncoupledQuantReg.")
    allowed = (*method.options, *InferenceSettings._fields)
    for option in ("shared_noise", "index_formula"):
        if option in given and option not in allowed:
            raise options.UnknownKeywordError(
                f"fit(method={name!r}) has no option {option!r}, which needs "
                f"method='latent'. It takes {few(allowed, 30)}."
            )
    options.known_keywords(f"fit(method={name!r})", given, allowed)
    options.choice(f"For method={name!r}, cov_type", cov_type, method.cov_types)
    return method


def _without_chosen(account: Account, problem: Problem, method: Method) -> Account:
    """Count only the answers that were asked at random, and say so."""
    left_out = f"{counted(account.n_chosen, 'pair')} (chosen by earlier answers)"
    _warn(
        f"Dropped {left_out}: method={method.name!r} needs random pairs. "
        "method='latent' uses them all.",
        DroppedDataWarning,
    )
    return replace(
        account,
        n_pairs=account.n_pairs - account.n_chosen,
        n_ties=int(problem.pairs.ties.sum()),
        n_lists=problem.lists.n_lists if problem.lists else 0,
        n_chosen=0,
        dropped=[*account.dropped, left_out],
    )


def fit(
    model_name: str,
    inputs: Inputs,
    method: Method,
    inference: InferenceSettings,
    scope: Mapping[str, Any],
    index_formula: Any = None,
    **method_options: Any,
) -> Fitted:
    """Fit; `scope` is where the names of `index_formula` are found."""
    problem, design, index = inputs.problem, inputs.design, None
    if index_formula is not None:
        problem, index_design, scaling = inputs.with_index(index_formula, scope)
        index = IndexTerms(index_formula, index_design, scaling)
    answered, account = problem, inputs.account
    if method.needs_random_pairs and account.n_chosen:
        problem = problem.at_random
        require_contrasts(problem, design)
        account = _without_chosen(account, problem, method)
    estimate = method.fit(problem, **method_options)
    if problem.known is not None:
        estimate = correct(problem, estimate)
    if not estimate.converged:
        _warn(
            f"The {method.name} fit did not converge, so its numbers cannot be "
            "trusted. That comes of few pairs, a rare category, or answers that a "
            f"score orders perfectly. {method.remedy}",
            ConvergenceWarning,
        )
    tail = None
    if inference.cov_type != "none" and problem.known is None:
        tail = tail_effect(
            problem, estimate.coef, lambda p: method.fit(p, **method_options).coef
        )
    study = Study(
        problem,
        method,
        estimate,
        measure(problem, estimate, inference, tail),
        account,
        design.names,
        design.terms,
        answered,
        inputs,
    )
    record = Record(
        model_name=model_name,
        method=method.name,
        title=method.title,
        covers=_CORRECTED if problem.known else method.covers,
        settings=estimate.settings,
        engine=estimate.latent.engine.name if estimate.latent else None,
        scale=estimate.scale,
        converged=estimate.converged,
        df_model=len(design.names) - problem.basis.has_constant,
        account=account,
        design=design,
        params=study.params,
        uncertainty=study.uncertainty,
        response=replace(estimate.response, offset=problem.target.mean)
        if problem.absorbed
        else estimate.response,
        index=index,
    )
    mean_model = estimate.mean_model and partial(
        estimate.mean_model, inference.cov_type != "none"
    )
    predictor = Predictor(record, mean_model, problem.index_columns)
    return Fitted(record, Checks(study), predictor)
