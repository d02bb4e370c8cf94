"""Sweep the messages, the prior and the answers' parameters to a fixed point.

A sweep updates all messages at once. It then takes one step in the prior's coefficients
and the parameters together, with the outer product of the rows' scores as curvature
(Berndt, Hall, Hall and Hausman, 1974). Last, it moves any groups' effects.
"""

import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._data.problem import Problem
from ..._numerics.blocks import Lazy, stacked
from ..._typing import Array
from .cells import moments, normalised
from .factors.blurs import AcrossGroups
from .factors.model import AnswerModel
from .factors.network import Network
from .parameters import Values, newton_step, odds
from .prior.effects import Effects, Pulls, stated_variance
from .prior.levels import measure_of_integrating
from .prior.scores import Scores, Statistics
from .prior.shares import Shares
from .prior.tilt import LOCATION, Prior
from .sample import Sample, sample_of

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


class Curvature(NamedTuple):
    #: The outer product of the rows' scores: for the coefficients, then the parameters.
    products: Array
    on_cells: Array
    sample: Sample


@dataclass(frozen=True)
class State:
    problem: Problem
    prior: Prior
    #: These two hold the messages, which a sweep changes in place.
    network: Network
    across: AcrossGroups | None
    #: The parameters of the answers, and the names of those that are estimated.
    values: Values
    free: tuple[str, ...]
    effects: list[Effects]
    shares: Shares | None
    #: The free parameters whose scores do not count, so that they keep their priors.
    unidentified: tuple[str, ...]
    #: The free parameters' score and information, in the last sweep.
    score: Array = field(default_factory=lambda: np.zeros(0))
    information: Array = field(default_factory=lambda: np.zeros((0, 0)))
    curvature: Curvature | None = None
    settled: bool = False
    #: Each row's chances of the cells, given all answers, as of `heard`.
    posterior: Array = field(default_factory=lambda: np.zeros(0))

    def copy(self) -> "State":
        """Return a state that can be swept further, without changing this one."""
        network, across = copy.deepcopy((self.network, self.across))
        return replace(self, network=network, across=across)

    def heard(self) -> "State":
        """Return the state with the posterior that its prior and messages now give."""
        chances, likelihood = self.prior.chances, self.network.likelihood

        def of_block(rows: slice) -> Array:
            return normalised(chances[rows] * likelihood[rows])

        return replace(self, posterior=stacked(of_block, len(chances)))

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """Each row's posterior mean and variance of z."""
        return moments(self.posterior, self.prior.places)

    @cached_property
    def left_out(self) -> Array:
        """The variance of each row's z that its cell leaves out."""
        return sum((e.left_out for e in self.effects), np.zeros(self.problem.n_rows))

    @cached_property
    def model(self) -> AnswerModel:
        variance = self.prior.variance
        return AnswerModel(
            self.prior.cells,
            self.values,
            self.free,
            variance,
            variance + float(self.problem.weights @ self.left_out),
            self.effects[-1].across_variance if self.effects else 0.0,
        )


class _Step(NamedTuple):
    """A Newton step in the prior's coefficients and then in the free parameters."""

    change: Array
    curvature: Array
    #: Roughly, the posterior covariance of the coefficients.
    covariance: Array


def _curvature(state: State, of_answers: Array) -> Curvature:
    """Measure it anew, given each row's part of the scores for the free parameters."""
    problem, prior, pairs = state.problem, state.prior, state.problem.contrasts
    counts = pairs.row_totals(np.ones(len(pairs)), problem.n_rows)
    totals = np.ones(problem.n_rows) @ of_answers
    # Most answers give half of their score to each of two rows.
    of_answers = np.sqrt(2) * (
        of_answers - np.outer(counts / max(counts.sum(), 1), totals)
    )
    sample = sample_of(problem, [term.columns for term in prior.terms], of_answers)
    scores = Scores(Statistics(prior), sample)
    own = scores.sampled(state.posterior)
    others = of_answers[sample.rows].T * np.sqrt(sample.counts)
    mixed = others.astype(own.dtype) @ own
    products = np.block([[own.T @ own, mixed.T], [mixed, others @ others.T]])
    return Curvature(products, scores.on_cells, sample)


def _newton(state: State, score: Array, held: bool) -> tuple[State, _Step]:
    """Find the step, given the score for the free parameters."""
    assert state.curvature is not None
    prior, size = state.prior, len(state.prior.coef)
    curvature = state.curvature.products + np.diag(np.r_[prior.precision, 0 * score])
    if "between" in state.free:
        gain = (1 - state.values["between"]) ** -2
        evidence = state.effects[-1].variance_evidence()
        score[-1], curvature[-1, -1] = gain * evidence[0], gain**2 * evidence[1]
    covariance, after = np.linalg.inv(curvature[:size, :size]), state.posterior
    if prior.of_levels.any():
        compared = state.problem.compared
        after = after + measure_of_integrating(prior, after, covariance, compared)
    change_of = Lazy(lambda rows: after[rows] - prior.chances[rows])
    gradient = Statistics(prior).score(change_of)
    alone = covariance @ (gradient - prior.precision * prior.deviations)

    # What the coefficients would take up does not count for the parameters.
    cross = curvature[size:, :size]
    information = curvature[size:, size:] - cross @ covariance @ cross.T
    information += _LEAST_KEPT * (curvature[size:, size:] - information)
    score -= cross @ alone
    # Far from the coefficients' mode, that score means little.
    held = held or _within_reach(prior, alone) < 1
    change = newton_step(state.values, state.free, score, information) * (not held)
    step = _Step(
        np.r_[alone - covariance @ (change @ cross), change], curvature, covariance
    )
    return replace(state, score=score, information=information), step


def _within_reach(prior: Prior, change: Array) -> float:
    """Return the fraction of a step that stays within the trust region."""
    moves, index = prior.locations(change), prior.index
    stretch = moves @ index / (index @ index + len(index))
    shift = np.std(moves - stretch * index)
    tilts = prior.each([term.function != LOCATION for term in prior.terms])
    # The other terms move no further than a typical draw from their prior.
    shape = np.sqrt(tilts @ (prior.precision * change**2) / max(tilts.sum(), 1))
    return float(1 / max(abs(stretch) / _MAX_STRETCH, shift / _MAX_SHIFT, shape, 1))


def _moved_effects(state: State, step: float) -> tuple[list[Effects], Array]:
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
                sum(problem.between_share) / 2, own.factor, prior, state.posterior
            )
        if own is state.effects[-1] and across is not None:
            whole = (state.moments[0] - prior.moments[0]) / prior.unit
            pulls = Pulls(whole, across.pulls, across.information)
        own = own.updated(problem, prior, state.posterior, pulls, variance, step)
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
    effects, offset = _moved_effects(state, damping)
    fields: dict = {"offset": offset} | (
        {} if held else prior.evidence_update(change[:size], step.covariance)
    )
    shares = state.shares and state.shares.updated(state.posterior, prior)
    if shares:
        fields["mass"] = prior.cells.mass * shares.ratios[prior.cells.level]
    return replace(
        state,
        prior=replace(prior.moved(change[:size], state.curvature.on_cells), **fields),
        values=state.values | moved,
        effects=effects,
        shares=shares,
        posterior=np.zeros(0),
    )


def _standard_means(state: State) -> Array:
    """Return the posterior means of the normal score, on a scale of variance one."""
    mean, variance = moments(state.posterior, state.prior.cells.scores)
    return (mean - mean.mean()) / np.sqrt(mean.var() + variance.mean() + 1e-100)


def propagate(state: State, slack: float = 1.0, held: bool = False) -> State:
    """Sweep until the fit settles, within `slack` times the tolerance.

    With slack, it also stops if the cells have become too wide for the residual.
    The answers' parameters and the prior's variances may be `held` as they are.
    """
    size, x = len(state.prior.coef), state.problem.basis.filled
    damping, pace, last = _MAX_STEP, np.ones(size + len(state.free)), None
    means, drift = _standard_means(state.heard()), np.zeros(len(x))
    # Effects that rest on answers across groups close in about half as fast.
    tolerance = slack * TOLERANCE / (2 if state.across else 1)
    distance = 0.0 if held else np.inf
    for sweep in range(MAX_SWEEPS + 1):
        scores = state.network.update(state.prior.chances, state.model, damping).scores
        scores *= [name not in state.unidentified for name in state.free]
        state = replace(state, settled=False).heard()
        if distance > _FAR or not (state.prior.fixed and (sweep + 1) % _REFRESH):
            state = replace(state, curvature=_curvature(state, scores))
        state, step = _newton(state, np.ones(len(scores)) @ scores, held or not sweep)
        change, curvature = step.change, step.curvature

        moves = ((new := _standard_means(state)) - means) / damping
        distance = max(
            np.linalg.norm(moves @ x) / np.sqrt(x.size),
            np.abs(moves).mean() * 10,
            np.sqrt(abs(change @ curvature @ change) / max(len(change), 1)) / 3,
            *np.abs(change[size:]) * np.sqrt(np.diag(curvature)[size:]) / 3,
        )
        settled = sweep > 0 and distance < tolerance * (1 + sweep / _PATIENCE)
        if settled or (slack > 1 and state.prior.is_outgrown) or sweep == MAX_SWEEPS:
            break

        swings = moves @ drift < -0.5 * (drift @ drift)
        damping = min(
            max(damping * (_CUT if swings else _RESTORE), _MIN_STEP), _MAX_STEP
        )
        if last is not None:
            turned = change * last < 0
            turned[:size] = change[:size] @ curvature[:size, :size] @ last[:size] < 0
            pace = np.minimum(pace * np.where(turned, _CUT, _RESTORE), 1)
        means, drift, last = new, moves, change
        state = _advanced(state, step, pace, damping, held)
    state.network.rest()
    return replace(state, settled=bool(settled))
