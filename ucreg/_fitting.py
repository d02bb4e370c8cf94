"""Run a method on checked inputs: estimate, measure the uncertainty, and record."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from ._checks import options
from ._checks.messages import counted
from ._checks.notes import noting, of_kind
from ._checks.progress import steps_of
from ._data.account import Account
from ._data.problem import Problem
from ._diagnostics import Checks
from ._diagnostics.study import Study
from ._equations.response import Response
from ._estimators import METHODS
from ._estimators.base import Estimate, Method
from ._estimators.corrected import CORRECTIONS, correct
from ._estimators.latent.method import given_of
from ._estimators.latent.posteriors import Posteriors
from ._estimators.overruled import TwoFits
from ._inputs.checked import Inputs
from ._inputs.design.absorbed import AbsorbedDesign
from ._inputs.design.base import Design
from ._inputs.identification import require_contrasts
from ._report.predictor import Predictor
from ._report.record import IndexTerms, Record
from ._typing import Array
from ._variance.designs import FEW_CLUSTERS
from ._variance.sandwich import Sandwich
from ._variance.sensitivity import sensitivities
from ._variance.settings import InferenceSettings
from ._variance.uncertainty import Uncertainty
from .exceptions import (
    ConvergenceWarning,
    DroppedDataWarning,
    InferenceWarning,
    UcregWarning,
    _warn,
)

_CORRECTED = "the linked fit, if the measured rows were drawn at random"


class Fitted(NamedTuple):
    record: Record
    checks: Checks
    predictor: Predictor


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
        n_lists=problem.all_lists.n_lists,
        n_chosen=0,
        dropped=[*account.dropped, left_out],
    )


def _at_average_effect(
    inputs: Inputs, params: Array, estimate: Estimate
) -> tuple[Design, Response]:
    """Give all rows the one effect at which their predictions average to the target.

    The design is centred so that this average does not move with the slopes.
    """
    equation, design, matrix = inputs.equation, inputs.design, inputs.exog()
    assert isinstance(design, AbsorbedDesign)
    inside, mean = equation.basis.inside, equation.target.mean
    weights = equation.subset_weights[inside]
    if len(weights) < len(equation.weights) or equation.left:
        mean = float(weights @ estimate.stand_in()[inside])
    offset = np.broadcast_to(equation.offset, len(equation.weights))[inside]
    link, linear = equation.response, matrix @ params + offset
    slopes = weights * link.standard_error(linear, np.ones(len(linear)))
    shift = slopes @ matrix / slopes.sum()
    ends = np.array([mean, weights @ link(linear)])
    effect = float(shift @ params - np.diff(link.inverse(ends))[0])
    return replace(design, centre=design.centre + shift), replace(link, offset=effect)


def study_of(
    inputs: Inputs,
    problem: Problem,
    posteriors: Posteriors,
    method: Method,
    inference: InferenceSettings,
    method_options: dict[str, Any],
) -> Study:
    """Solve the equation of `inputs` on a problem, and measure the uncertainty."""
    answered, account, method_options = problem, inputs.account, dict(method_options)
    # The slopes of RA and TT have a bias of their own, so they earn no trust unasked.
    usual = "adaptive" if method.has_posterior else "full"
    correction = method_options.pop("correction", usual)
    adaptive = options.choice("correction", correction, CORRECTIONS) == "adaptive"
    if method.needs_random_pairs and account.n_chosen:
        problem = problem.at_random
        require_contrasts(problem, inputs.design)
        account = _without_chosen(account, problem, method)
    equation, design = inputs.equation, inputs.sampling if adaptive else None
    shared = {"posteriors": posteriors} if method.has_posterior else {}
    run = partial(method.fit, equation=equation, **shared, **method_options)
    with steps_of("estimate", inference.progress):
        if problem.own is not None:
            fits = TwoFits(problem, given_of(**method_options), posteriors)
            run = partial(fits.estimate, equation, fits.trust(equation, design))
        estimate = run(problem)
        if problem.known is not None:
            estimate = correct(problem, equation, estimate, design)
    if not estimate.converged:
        _warn(
            f"The {method.name} fit did not converge, so its numbers cannot be "
            "trusted. That comes of few pairs, a rare category, or answers that a "
            f"score orders perfectly. {method.remedy}",
            ConvergenceWarning,
        )
    assumed = partial(sensitivities, problem, estimate.coef, lambda p: run(p).coef)
    uncertainty = Uncertainty(inference.cov_type)
    sources = answered, inputs, posteriors, cache(assumed)
    study = Study(problem, method, estimate, uncertainty, account, *sources)
    if inference.cov_type == "none":
        return study
    with steps_of("standard errors", inference.progress):
        sandwich = Sandwich.of(study.influence(), inputs.sampling)
    uncertainty = Uncertainty.of(sandwich, estimate.coef, equation.basis, inference)
    return replace(study, uncertainty=uncertainty)


def warn_of_few_clusters(account: Account) -> None:
    if account.n_clusters and account.n_clusters < FEW_CLUSTERS:
        _warn(
            f"There are only {account.n_clusters} clusters in groups=. With fewer than "
            f"{FEW_CLUSTERS}, intervals tend to be too narrow and p-values too small.",
            InferenceWarning,
        )


def _study_again(
    inputs: Inputs, problem: Problem, name: str, given: dict, uncertainty: Uncertainty
) -> Study:
    settings = InferenceSettings.read("none")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UcregWarning)  # The first fit gave them.
        study = study_of(inputs, problem, Posteriors(), METHODS[name], settings, given)
    return replace(study, uncertainty=uncertainty)


def fit(
    model_name: str,
    inputs: Inputs,
    posteriors: Posteriors,
    method: Method,
    inference: InferenceSettings,
    scope: Mapping[str, Any],
    index_formula: Any = None,
    **method_options: Any,
) -> Fitted:
    """Fit; `scope` is where the names of `index_formula` are found."""
    problem, design, index = inputs.problem, inputs.design, None
    if index_formula is not None:
        with noting() as notes:
            problem, index_design, scaling = inputs.with_index(index_formula, scope)
        confirmed = inputs.account.confirmed + of_kind(notes, "confirmed")
        inputs = replace(inputs, account=replace(inputs.account, confirmed=confirmed))
        index = IndexTerms(index_formula, index_design, scaling)
    study = study_of(inputs, problem, posteriors, method, inference, method_options)
    estimate, equation = study.estimate, inputs.equation
    if inference.cov_type != "none":
        warn_of_few_clusters(inputs.account)
    response = estimate.response or equation.response
    if problem.absorbed:
        design, response = _at_average_effect(inputs, study.params, estimate)
    record = Record(
        model_name=model_name,
        method=method.name,
        title=method.title,
        covers=_CORRECTED if problem.known else method.covers,
        settings=estimate.settings,
        scale=estimate.scale,
        converged=estimate.converged,
        df_model=len(design.names) - problem.basis.has_constant,
        account=study.account,
        design=design,
        params=study.params,
        uncertainty=study.uncertainty,
        response=response,
        index=index,
    )
    sampling = None if inference.cov_type == "none" else inputs.sampling
    mean_model = estimate.mean_model and partial(estimate.mean_model, sampling)
    extra = problem.index_columns
    extra = None if extra is None else extra[problem.basis.inside]
    parts = inputs, problem, method.name, method_options, study.uncertainty
    remake = None if method.has_posterior else partial(_study_again, *parts)
    checks = Checks(study, None, remake, inference.progress)
    for finding in checks.warnings():
        _warn(str(finding), InferenceWarning)
    predictor = Predictor(record, mean_model, extra, inference.progress)
    return Fitted(record, checks, predictor)
