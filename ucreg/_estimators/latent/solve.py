"""Fit the latent model: its linear index first, then any curves, and then its shape."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..._data.problem import Problem
from ..._numerics.matrices import root
from ..._typing import Array
from ...exceptions import EstimationError, InputError
from .cells import FINEST, Cells, moments
from .coefficients import Coefficients, log_volume
from .factors.answers import Answers
from .given import Given
from .parameter_posterior import ParameterPosterior, is_ruled_out, near_zero, probe
from .parameters import PARAMETERS, odds, order_effect
from .prior.curves import Choice, Screen
from .prior.effects import Effects, effects_of
from .prior.levels import Dummies, pooled_terms, weak_dummies
from .prior.location import is_penalised, linear_term
from .prior.shape import with_shape, with_ways
from .prior.shares import Shares
from .prior.tilt import Prior, Term
from .propagate import propagate
from .response import LinearResponse
from .state import State

#: Repeats that show more slips than this have already measured much of the noise.
_MANY_SLIPS = 0.02
#: A stage that another follows may settle at so many times the tolerance.
_ROUGH = 10
#: A cell is at most so many times as wide as the posterior sd of a row, and as the root
#: mean square gap between an answer's rows, at their lower quartiles over the answers.
_WIDTH_IN_SD, _WIDTH_IN_GAPS = 1.75, 0.4
#: It is also at most this wide in sd of e, or else the residual is given no shape.
_WIDTH_IN_E = 0.75
#: Curves are chosen at most this often, and no more once a choice changes the variance
#: of z by less than this part.
_CHOICES, _CHOSEN = 4, 0.1
#: The messages start again so often, if a group may be held in the wrong place.
_RESTARTS = 2
#: From this chance that two people are equal, ties show where a group lies.
_MOSTLY_TIED = 0.4
#: Shared noise may have at most this many times the variance of the residual.
_MAX_SHARED = 10
#: These rates of ties are counted from the answers, and hardly move a slope.
_COUNTED = "unmarked", "stray"


@dataclass(frozen=True)
class NormalFit:
    terms: tuple[Term, ...]
    index: Array
    #: Each row's posterior less its prior mean of z.
    residuals: Array


@dataclass(frozen=True)
class LatentFit:
    answers: Answers
    state: State
    #: The fit before it was given a shape, on which the normal model is tested.
    normal: NormalFit
    #: The index's curves, and whether its linear terms are penalised for being many.
    choice: Choice | None
    penalised: bool
    #: The factors whose levels are pooled in part.
    pooled: list[Dummies]

    @property
    def problem(self) -> Problem:
        return self.state.problem

    @property
    def given(self) -> Given:
        return self.answers.given

    @cached_property
    def converged(self) -> bool:
        """Whether it settled, on an order that most of its answers agree with."""
        state, pairs = self.state, self.problem.pairs
        has_orders = (pairs.wins + pairs.losses).any()
        agrees = not has_orders or pairs.concordance(state.moments[0]) >= 0.5
        ran_away = np.isclose(state.values["between"], PARAMETERS["between"].most, 0.01)
        return bool(state.settled and state.prior.is_raked and agrees and not ran_away)

    @cached_property
    def response(self) -> LinearResponse:
        return LinearResponse(self.state)

    @cached_property
    def coefficients(self) -> Coefficients:
        return Coefficients.of(self.response)

    @property
    def uncertain(self) -> list[str]:
        """The parameters of the answers whose errors reach the intervals."""
        names = (name for name in self.state.free if name not in _COUNTED)
        return [name for name in names if not is_ruled_out(self.state, name)]

    def _probe(self, name: str) -> tuple[State, float]:
        """Refit with a parameter moved, and keep only what is needed of that."""
        state = replace(self.state.copy(), values=probe(self.state, name))
        state = propagate(state, held=True)
        volume = log_volume(state)
        state.prior.rest()
        return replace(state, network=self.state.network, across=None), volume

    @cached_property
    def _probes(self) -> dict[str, tuple[State, float]]:
        return {name: self._probe(name) for name in self.uncertain}

    @property
    def nearby(self) -> dict[str, "LatentFit"]:
        """Those refits, which have a posterior but no messages of their own."""
        return {k: replace(self, state=own[0]) for k, own in self._probes.items()}

    @cached_property
    def parameter_posterior(self) -> ParameterPosterior:
        return ParameterPosterior.of(self.state, self._probes, log_volume(self.state))

    def redrawn(self, rng: np.random.Generator, **changes: Any) -> "LatentFit":
        """Return the fit under drawn parameters, after some changes to its state."""
        covariance = self.coefficients.covariance
        drawn = self.parameter_posterior.draw(rng) if self.uncertain else {}
        state = replace(self.state.copy(), values=self.state.values | drawn, **changes)
        state = propagate(state, held=True)
        prior, normal = state.prior, rng.standard_normal((2, len(covariance)))
        # Held coefficients are drawn from their prior, and the others follow them.
        held = prior.each([term.block.held for term in prior.terms])
        pulls = held * prior.shrinkage * normal[1]
        change = root(covariance) @ normal[0] + covariance @ pulls
        prior = prior.moved(change, self.coefficients.scores.on_cells)
        return replace(self, state=state.finished(prior=prior))

    def interval(self, name: str, level: float) -> Array:
        """Return a parameter's posterior interval, which is a point if it is given."""
        if name in self.uncertain:
            return self.parameter_posterior.interval(name, level)
        if name in self.state.free and is_ruled_out(self.state, name):
            return near_zero(self.state, name, level)
        return np.full(2, self.state.values[name])

    @property
    def error_rate(self) -> float:
        """The chance that an answer is reversed, over all answers."""
        return float(self.answers.error_rate(self.state.values["rate"]))

    def error_rate_interval(self, level: float) -> Array:
        rates = self.answers.error_rate(self.interval("rate", level))
        of_slips = self.answers.can_slip * self.answers.votes.error(level)
        return np.clip(rates + np.array([-of_slips, of_slips]), 0, 0.5)

    @property
    def noise(self) -> float:
        """The sd of the raters' noise, in standard deviations of z."""
        return float(np.sqrt(odds(self.state.values["noise"])))

    def noise_interval(self, level: float) -> Array:
        return np.sqrt([odds(share) for share in self.interval("noise", level)])

    @property
    def order_effect(self) -> float:
        """How far raters overrate the row that is shown first, in the same unit."""
        known = "order" in self.state.free
        return float(order_effect(self.state.values["order"])) if known else 0.0

    @property
    def margin(self) -> float:
        """The margin of "about the same", in the same unit."""
        return odds(self.state.values["margin"])


def _refit_on_cells(state: State, answers: Answers, width: float) -> State:
    """Cut the target anew, start the messages again, and let them roughly settle."""
    problem, prior = state.problem, state.prior
    cells = Cells.cut(problem, width)
    flat = Prior.flat(cells, problem.weights)
    prior = replace(prior, cells=cells, mass=flat.mass, intercepts=flat.intercepts)
    network, across = answers.network(cells, _uncertain_groups(state.effects))
    shares = Shares.of(problem, cells)
    state = replace(state, prior=prior, network=network, across=across, shares=shares)
    return propagate(state, _ROUGH)


def _uncertain_groups(effects: list[Effects]) -> Array | None:
    return effects[-1].parts if effects and not effects[-1].pinned.all() else None


def _first_state(answers: Answers, effects: list[Effects], linear: Term) -> State:
    problem, groups = answers.problem, _uncertain_groups(effects)
    cells = Cells.cut(problem)
    values, free = answers.start(cells)
    if groups is not None and problem.between_share is None:
        values["between"], free = PARAMETERS["between"].start, (*free, "between")
    prior = Prior.flat(cells, problem.weights).with_terms([linear])
    network, across = answers.network(cells, groups)
    shares = Shares.of(problem, cells)
    return State(
        problem,
        prior,
        network,
        across,
        values,
        free,
        effects,
        shares,
        answers.unidentified,
    )


def _refined(state: State, answers: Answers) -> State:
    """Make the cells finer, if they are wide beside the rows' uncertainty."""
    cells, pairs = state.prior.cells, state.problem.pairs
    mean, variance = moments(state.posterior, cells.scores)
    # No cell can tell equals apart, however thin it is.
    variance += moments(state.posterior, cells.tied**2)[0]
    if (own := state.problem.own) is not None:
        variance += own.bounds.exact  # Nor need any place a value that is known.
    ends = np.array([pairs.first, pairs.second])
    gaps = np.diff(mean[ends], axis=0) ** 2 + variance[ends].sum(axis=0)
    width = _WIDTH_IN_E / np.sqrt(state.prior.variance)
    if len(pairs):
        width = min(
            width,
            _WIDTH_IN_SD * np.sqrt(np.quantile(variance[ends], 0.25)),
            _WIDTH_IN_GAPS * np.sqrt(np.quantile(gaps, 0.25)),
        )
    if state.problem.piled and not state.unidentified:
        # A cell blurs a row, which would then fall on either side of one sharp cut.
        width = min(width, np.sqrt(odds(state.values["noise"])))
    width = max(round(float(width), 2), FINEST)
    if width >= cells.width:
        return state
    state = _refit_on_cells(state, answers, width)
    return _refined(state, answers) if state.prior.is_outgrown else state


def _stay_in_dense_groups(problem: Problem) -> bool:
    """Tell whether the pairs outnumber their rows, and yet link no half of them."""
    pairs, compared = problem.pairs, problem.compared
    if len(pairs) <= compared.sum():
        return False
    largest = np.bincount(pairs.components(problem.n_rows)).max()
    return bool(compared.sum() > 2 * largest)


def _with_effects_from_ties(state: State, answers: Answers) -> State:
    """Let ties bear on the effects, now that the groups lie at about their values."""
    *outer, inner = state.effects
    state = replace(state, effects=[*outer, inner.from_all_answers(state.problem)])
    return _refit_on_cells(state, answers, state.prior.cells.width)


def _linear_fit(state: State, answers: Answers) -> State:
    free = state.free
    by_ties = state.across and state.problem.target.tie_share > _MOSTLY_TIED
    if by_ties:  # Until they count, the effects' variance would run away.
        state = replace(state, free=tuple(name for name in free if name != "between"))
    state = _refined(propagate(state, _ROUGH), answers)
    if not (state.effects or _stay_in_dense_groups(state.problem)):
        return state
    # Answers inside a group, and ties above all, hold its rows together. As they cannot
    # move one at a time, they would stay where the first, flat prior put them.
    for _ in range(_RESTARTS):
        state = _refit_on_cells(state, answers, state.prior.cells.width)
    if by_ties:
        state = _with_effects_from_ties(replace(state, free=free), answers)
    return _refined(state, answers)


def _with_curves(
    state: State, answers: Answers, screen: Screen
) -> tuple[State, Choice | None]:
    """Alternate between choosing the curves and sweeping with them."""
    choice = None
    for _ in range(_CHOICES):
        if (new := screen.choose(state.prior, state.posterior)) is None:
            break
        before, choice = state.prior, new
        state = propagate(replace(state, prior=screen.with_curves(new, before)), _ROUGH)
        state = _refined(state, answers) if state.prior.is_outgrown else state
        if abs(np.log(state.prior.variance / before.variance)) < _CHOSEN:
            break
    return state, choice


def _require_room(state: State, given: Given) -> None:
    """Refuse shared noise that leaves the target next to no residual of its own."""
    if given.shared_noise**2 * state.model.total_variance <= _MAX_SHARED:
        return
    plain = replace(given, shared_noise=0.0, index="linear", shape="normal")
    most = max(solve(state.problem, plain).state.prior.variance - 1, 1e-12) ** -0.5
    if given.shared_noise < most:
        return
    raise EstimationError(
        f"shared_noise={given.shared_noise:g} is more than the answers allow: the "
        "features already explain so much of what raters ranked that it must be under "
        f"about {most:.2f}."
    )


def solve(problem: Problem, given: Given) -> LatentFit:
    """Fit the latent model, estimating whatever is not `given`."""
    answers, auto = Answers.of(problem, given), given.index == "auto"
    if given.noise and answers.votes.slips > _MANY_SLIPS:
        raise InputError(
            f"noise={given.noise:g} is the noise of one answer, but many pairs have "
            "repeated answers that disagree, and each pair's majority is less noisy. "
            "Give each rater's answers their own list_id, or use noise='auto'."
        )
    effects = effects_of(problem)
    related = [own.factor for own in effects if own.features.shape[1] > 1]
    within = related[-1] if related else None
    linear = linear_term(problem, within, auto, without=[])
    state = _linear_fit(_first_state(answers, effects, linear), answers)
    weak = weak_dummies(problem, state.prior, state.posterior) if auto else []
    if weak:
        flat = Prior.flat(state.prior.cells, problem.weights)
        prior = flat.with_terms(pooled_terms(problem, within, weak))
        state = propagate(replace(state, prior=prior), _ROUGH)
    _require_room(state, given)
    choice, penalised = None, is_penalised(linear)
    if auto and not penalised and linear.columns.size:
        groups = [*problem.absorbed, *related]
        state, choice = _with_curves(
            state, answers, Screen(problem, state.prior, groups)
        )
    residuals = state.moments[0] - state.prior.moments[0]
    normal = NormalFit(state.prior.terms, state.prior.index, residuals)
    prior = state.prior.with_fixed_places()
    if given.shape == "auto" and FINEST * np.sqrt(prior.variance) <= _WIDTH_IN_E:
        prior = with_shape(prior, problem, not penalised)
    if problem.own is not None:
        prior = with_ways(prior, problem.own.ways)
    state = replace(state, prior=prior.in_place_of(state.prior), posterior=np.zeros(0))
    return LatentFit(answers, propagate(state), normal, choice, penalised, weak)
