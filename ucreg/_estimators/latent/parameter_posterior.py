"""The posterior of the answers' parameters.

They lie on a boundary or are barely identified, so that no sandwich would hold. The fit
is repeated with each one moved a little instead. The changes in the scores give the
curvature of the likelihood, with the prior's coefficients integrated out by Laplace's
method. It is taken as quadratic, and its product with the priors is tabulated on a grid
of the parameters' square roots.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..._typing import Array
from .parameters import PARAMETERS, PRIOR_INFORMATION, Values, log_prior
from .state import State

#: A parameter is moved by this many standard errors, within these limits: near enough
#: to be quadratic, and far enough that the stopping rule's slack is small.
_PROBE, _NEAREST, _FARTHEST = 2.0, 0.003, 0.15
#: The posterior is tabulated out to this many standard errors, at about so many points.
_REACH, _POINTS = 8, 20_000
#: A score of so many standard errors leaves about 1% of a variance to its parameter.
_RULED_OUT = 8
#: Curvatures from differences are noisy. Any more correlation than this could be false.
_MAX_CORRELATION = 0.95


def is_ruled_out(state: State, name: str) -> bool:
    """Tell whether a parameter's score holds it at zero, far beyond doubt.

    A score of z standard errors leaves it within 1 / z of one, so that it adds nothing
    to an interval. Each of the prior's coefficients also lowers that score a little.
    """
    k, by_fitting = state.free.index(name), len(state.prior.coef)
    least = _RULED_OUT + by_fitting / np.sqrt(state.problem.n_answers)
    z = state.score[k] / np.sqrt(state.information[k, k] + PRIOR_INFORMATION)
    return bool(state.values[name] == 0 and z < -least)


def near_zero(state: State, name: str, level: float) -> Array:
    """Return the interval of such a parameter, whose square root is half-normal."""
    score = state.score[state.free.index(name)]
    return np.array([0, special.chdtri(1, 1 - level) / (-2 * score)])


def probe(state: State, name: str) -> Values:
    """Move a parameter to where a refit measures the likelihood's curvature."""
    k, now, most = state.free.index(name), state.values[name], PARAMETERS[name].most
    se = (state.information[k, k] + 1e-12) ** -0.5
    step = float(np.clip(_PROBE * se, _NEAREST, _FARTHEST * most))
    return state.values | {name: now + step if now < most / 2 else now - step}


def _curvature(changes: Array) -> Array:
    """Make a positive definite matrix of the scores' finite differences."""
    root = np.sqrt(np.maximum(np.diag(changes), 0))
    correlation = (changes + changes.T) / 2 / (np.outer(root, root) + 1e-6)
    np.fill_diagonal(correlation, 1)
    sizes, axes = np.linalg.eigh(np.clip(correlation, -1, 1))
    correlation = (axes * np.maximum(sizes, 1 - _MAX_CORRELATION)) @ axes.T
    return correlation * np.outer(root, root)


@dataclass(frozen=True)
class ParameterPosterior:
    names: list[str]
    estimate: Array
    #: The grid, with the parameters along its last axis, and each point's probability.
    points: Array
    chances: Array

    @classmethod
    def of(
        cls, state: State, probes: dict[str, tuple[State, float]], volume: float
    ) -> "ParameterPosterior":
        """The fit and each refit have the log volume of the coefficients' posterior."""
        nearby = {name: refit for name, (refit, _) in probes.items()}
        volumes = np.array([own - volume for _, own in probes.values()])
        names, at = list(nearby), [state.free.index(name) for name in nearby]
        estimate = np.array([state.values[name] for name in names])
        score, *moved = (own.score[at] for own in (state, *nearby.values()))
        steps = np.array([s.values[k] - state.values[k] for k, s in nearby.items()])
        curvature = _curvature((score - moved) / steps[:, None])
        # The mode of many coefficients fits the answers too well, and so speaks against
        # noise. Their volume makes up for that, but is no evidence in its favour.
        score = np.clip(score + volumes / steps, score, np.maximum(score, 0))
        se = np.sqrt(np.diag(np.linalg.inv(curvature + np.eye(len(names)))))
        # At a boundary, the score alone can confine a parameter.
        reach = _REACH * np.minimum(
            se, np.where(estimate, np.inf, 1 / (abs(score) + 1e-9))
        )
        size = min(round(_POINTS ** (1 / len(names))), 200)
        middles, axes = (np.arange(size) + 0.5) / size, []
        for name, now, far in zip(names, estimate, reach, strict=True):
            low, high = np.sqrt(
                np.clip([now - far, now + far], 0, PARAMETERS[name].most)
            )
            axes.append((low + (high - low) * middles) ** 2)
        points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
        gaps = points - estimate
        logs = gaps @ score - np.sum(gaps @ curvature * gaps, axis=-1) / 2
        logs += sum(log_prior(name, points[..., k]) for k, name in enumerate(names))
        chances = np.exp(logs - logs.max())
        return cls(names, estimate, points, chances / chances.sum())

    def interval(self, name: str, level: float) -> Array:
        """Return the interval of highest density in a parameter's square root."""
        k = self.names.index(name)
        axis, chances = (
            np.moveaxis(part, k, 0).reshape(len(part), -1)
            for part in (self.points[..., k], self.chances)
        )
        roots, chances = np.sqrt(axis[:, 0]), chances.sum(axis=1)
        order = np.argsort(-chances, kind="stable")
        kept = roots[order[: np.searchsorted(np.cumsum(chances[order]), level) + 1]]
        half = (roots[1] - roots[0]) / 2
        low, high = np.array([kept.min() - half, kept.max() + half]).round(9) ** 2
        return np.array([min(low, self.estimate[k]), max(high, self.estimate[k])])

    @property
    def mean_squares(self) -> Array:
        """The expected outer product of the estimates' errors."""
        gaps = (self.points - self.estimate).reshape(-1, len(self.names))
        return (gaps.T * self.chances.ravel()) @ gaps

    def draw(self, rng: np.random.Generator) -> Values:
        point = rng.choice(
            self.points.reshape(-1, len(self.names)), p=self.chances.ravel()
        )
        return dict(zip(self.names, point.tolist(), strict=True))
