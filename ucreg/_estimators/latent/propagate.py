"""Sweep the messages, the prior and the answers' parameters to a fixed point.

A sweep updates all messages at once. It then takes one step in the prior's coefficients
and the parameters together, with the outer product of the rows' scores as curvature
(Berndt, Hall, Hall and Hausman, 1974). Last, it moves any groups' effects.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._numerics.chunks import Lazy, Table, stacked, total
from ..._numerics.products import cross, inner, product
from ..._typing import Array
from .cells import moments
from .parameters import newton_step, odds
from .prior.effects import Effects, Pulls, stated_variance
from .prior.levels import measure_of_integrating
from .prior.scores import Statistics
from .prior.tilt import LOCATION, Prior
from .sample import SAMPLE_ROWS, sample_of
from .state import Curvature, State

#: Ordinary fits take a dozen or two. One that needs more than this will not settle.
MAX_SWEEPS = 400
#: The fraction of its update that a message takes. Whole steps in parallel overshoot.
_MAX_STEP, _MIN_STEP = 0.8, 0.1
#: A step that reverses the last one cuts the pace by this factor. Others restore it.
_CUT, _RESTORE = 0.6, 1.05
#: A step stretches the index by at most this part, and otherwise moves it by so many sd
#: of e.
_MAX_STRETCH, _MAX_SHIFT = 0.3, 0.7
#: However alike a parameter and the coefficients act, it keeps this part of its
#: information in a step, so that it does not wander along the ridge between them.
_LEAST_KEPT = 0.25
#: The curvature is measured in each sweep that moves this far, and in one of so many.
_FAR, _REFRESH = 1.0, 5
#: A fit has settled when an undamped sweep moves it by less, in rough standard errors.
TOLERANCE = 0.04
#: A few rows can circle between two readings for ever, to no effect on the fit. So that
#: tolerance grows by its own size in every so many sweeps.
_PATIENCE = 100


class _Step(NamedTuple):
    """A Newton step in the prior's coefficients and then in the free parameters."""

    change: Array
    curvature: Array
    #: Roughly, the posterior covariance of the coefficients.
    covariance: Array


def _curvature(state: State, posterior: Lazy, of_answers: Array) -> Curvature:
    """Measure it anew, given each row's part of the scores for the free parameters."""
    problem, prior, pairs = state.problem, state.prior, state.problem.contrasts
    counts = pairs.row_totals(np.ones(len(pairs)), problem.n_rows)
    totals = np.einsum("ij->j", of_answers)
    # Most answers give half of their score to each of two rows.
    shares = counts / max(counts.sum(), 1)
    of_answers = np.sqrt(2) * (of_answers - np.outer(shares, totals))
    sample = sample_of(problem, [term.columns for term in prior.terms], of_answers)
    scores = Statistics(prior).scores(sample)
    products = scores.products(posterior, sample, of_answers)
    return Curvature(products, scores.on_cells, sample)


def _newton(
    state: State, posterior: Lazy, score: Array, held: bool, last: _Step | None
) -> tuple[State, _Step]:
    """Find the step, given the score for the free parameters."""
    assert state.curvature is not None
    prior, size = state.prior, len(state.prior.coef)
    curvature = state.curvature.products + np.diag(np.r_[prior.precision, 0 * score])
    if "between" in state.free:
        gain = (1 - state.values["between"]) ** -2
        evidence = state.effects[-1].variance_evidence()
        score[-1], curvature[-1, -1] = gain * evidence[0], gain**2 * evidence[1]
    own = curvature[:size, :size]
    same = last is not None and np.array_equal(own, last.curvature[:size, :size])
    covariance = last.covariance if last and same else np.linalg.inv(own)
    measure: Table = Lazy(lambda rows: posterior[rows] - prior.chances[rows])
    if prior.of_levels.any():
        compared = state.problem.compared
        extra = measure_of_integrating(prior, posterior, covariance, compared)
        measure = measure[:] + extra
    gradient = Statistics(prior).score(measure)
    alone = covariance @ (gradient - prior.precision * prior.deviations)

    # What the coefficients would take up does not count for the parameters.
    mixed = curvature[size:, :size]
    information = curvature[size:, size:] - mixed @ covariance @ mixed.T
    information += _LEAST_KEPT * (curvature[size:, size:] - information)
    score -= mixed @ alone
    # Far from the coefficients' mode, that score means little.
    held = held or _within_reach(prior, alone) < 1
    change = newton_step(state.values, state.free, score, information) * (not held)
    step = _Step(
        np.r_[alone - covariance @ (change @ mixed), change], curvature, covariance
    )
    return replace(state, score=score, information=information), step


def _within_reach(prior: Prior, change: Array) -> float:
    """Return the fraction of a step that stays within the trust region."""
    moves, index = prior.locations(change), prior.index
    stretch = inner(moves, index) / (inner(index, index) + len(index))
    shift = np.std(moves - stretch * index)
    tilts = prior.each([term.function != LOCATION for term in prior.terms])
    # The other terms move no further than a typical draw from their prior.
    shape = np.sqrt(tilts @ (prior.precision * change**2) / max(tilts.sum(), 1))
    return float(1 / max(abs(stretch) / _MAX_STRETCH, shift / _MAX_SHIFT, shape, 1))


def _moved_effects(
    state: State, posterior: Array, step: float
) -> tuple[list[Effects], Array]:
    """Return the updated effects, and what they add to each row's index."""
    problem, prior, across = state.problem, state.prior, state.across
    effects: list[Effects] = []
    offset = np.zeros(1)
    for own in state.effects:
        pulls, variance = None, odds(state.values["between"])
        if own is not state.effects[-1]:
            variance = float(np.var(own.value[own.pinned]))
        elif problem.between_share is not None:
            variance = stated_variance(
                sum(problem.between_share) / 2, own.factor, prior, posterior
            )
        if own is state.effects[-1] and across is not None:
            whole = (
                moments(posterior, prior.places)[0] - prior.moments[0]
            ) / prior.unit
            pulls = Pulls(whole, across.pulls, across.information)
        own = own.updated(problem, prior, posterior, pulls, variance, step)
        effects.append(own.apart_from(effects[0]) if effects else own)
        offset = offset + effects[-1].offset(pulls.across if pulls else 0.0)
    return effects, offset / prior.unit


def _advanced(
    state: State, step: _Step, pace: Array, damping: float, held: bool
) -> State:
    assert state.curvature is not None
    prior, size = state.prior, len(state.prior.coef)
    # Steps that outran the messages would make both circle.
    change = pace * damping / _MAX_STEP * step.change
    change *= _within_reach(prior, change[:size])
    moved = {
        k: state.values[k] + d for k, d in zip(state.free, change[size:], strict=True)
    }
    posterior = state.heard()[:] if state.effects or state.shares else np.zeros(0)
    effects, offset = _moved_effects(state, posterior, damping)
    fields: dict = {"offset": offset} | (
        {} if held else prior.evidence_update(change[:size], step.covariance)
    )
    shares = state.shares and state.shares.updated(posterior, prior)
    if shares:
        fields["mass"] = prior.cells.mass * shares.ratios[prior.cells.level]
    new = replace(prior.moved(change[:size], state.curvature.on_cells), **fields)
    return replace(
        state,
        prior=new.in_place_of(prior),
        values=state.values | moved,
        effects=effects,
        shares=shares,
    )


def _standard_means(state: State) -> Array:
    """Return the posterior means of the normal score, on a scale of variance one."""
    posterior, scores = state.heard(), state.prior.cells.scores
    powers, n_rows = np.column_stack([scores, scores**2]), state.problem.n_rows
    means, squares = stacked(lambda rows: product(posterior[rows], powers), n_rows).T
    centre = means.mean(dtype=float)
    return (means - centre) / np.sqrt(max(squares.mean(dtype=float) - centre**2, 1e-12))


def _distance(state: State, step: _Step, moves: Array) -> float:
    """Return how far a sweep would move the fit, in rough standard errors."""
    x, size = state.problem.basis.filled, len(state.prior.coef)
    slopes = total(lambda rows: cross(moves[rows, None], x[rows]), len(x))
    change, curvature = step.change, step.curvature
    return max(
        np.linalg.norm(slopes) / np.sqrt(x.size),
        np.sqrt(abs(change @ curvature @ change) / max(len(change), 1)) / 3,
        *np.abs(change[size:]) * np.sqrt(np.diag(curvature)[size:]) / 3,
    )


def propagate(state: State, slack: float = 1.0, held: bool = False) -> State:
    """Sweep until the fit settles, within `slack` times the tolerance.

    With slack, it also stops if the cells have become too wide for the residual, and
    takes the standard errors of no more rows than a sample has. The answers' parameters
    and the prior's variances may be `held` as they are.
    """
    size, n_rows = len(state.prior.coef), state.problem.n_rows
    damping, pace, last = _MAX_STEP, np.ones(size + len(state.free)), None
    state = replace(state, posterior=np.zeros(0))
    means, drift = _standard_means(state), np.zeros(n_rows)
    # Effects that rest on answers across groups close in about half as fast.
    tolerance = slack * TOLERANCE / (2 if state.across else 1)
    unit = np.sqrt(max(n_rows / SAMPLE_ROWS, 1)) if slack > 1 else 1
    distance = 0.0 if held else np.inf
    for sweep in range(MAX_SWEEPS + 1):
        scores = state.network.update(state.prior.chances, state.model, damping).scores
        scores *= [name not in state.unidentified for name in state.free]
        if distance > _FAR or not (state.prior.fixed and (sweep + 1) % _REFRESH):
            state = replace(state, curvature=_curvature(state, state.heard(), scores))
        score = np.einsum("ij->j", scores)
        state, step = _newton(state, state.heard(), score, held or not sweep, last)

        moves = ((new := _standard_means(state)) - means) / damping
        distance = max(_distance(state, step, moves) / unit, np.abs(moves).mean() * 10)
        settled = bool(sweep and distance < tolerance * (1 + sweep / _PATIENCE))
        if settled or (slack > 1 and state.prior.is_outgrown) or sweep == MAX_SWEEPS:
            break

        swings = inner(moves, drift) < -0.5 * inner(drift, drift)
        damping = min(
            max(damping * (_CUT if swings else _RESTORE), _MIN_STEP), _MAX_STEP
        )
        if last is not None:
            now, before = step.change, last.change
            turned = now * before < 0
            turned[:size] = (
                now[:size] @ step.curvature[:size, :size] @ before[:size] < 0
            )
            pace = np.minimum(pace * np.where(turned, _CUT, _RESTORE), 1)
        means, drift, last = new, moves, step
        state = _advanced(state, step, pace, damping, held)
    return state.finished(settled=settled)
