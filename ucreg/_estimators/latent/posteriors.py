"""One model's latent fits, so that all of its equations and checks share them."""

from dataclasses import dataclass, field

from ..._data.problem import Problem
from .bounded import BoundedPosterior
from .given import Given
from .posterior import Posterior
from .solve import LatentFit, solve

#: A model keeps this many fits: its own, and those of its checks or of a stated range.
_KEPT_FITS = 8


@dataclass
class Posteriors:
    _fits: dict[tuple, LatentFit] = field(default_factory=dict)

    def __call__(self, problem: Problem, given: Given) -> Posterior:
        groups, own = problem.group_targets, problem.own
        varying = (
            problem.index_columns,
            problem.outside_columns,
            groups.means if groups else None,
            own.atoms if own else None,
        )
        arrays = (None if part is None else part.tobytes() for part in varying)
        key = given, problem.between_share, problem.n_answers, *arrays
        fit = self._fits.get(key) or solve(problem, given)
        self._fits = dict([*self._fits.items(), (key, fit)][-_KEPT_FITS:])
        return (Posterior if own is None else BoundedPosterior)(fit, problem)

    def __reduce__(self) -> tuple[type, tuple]:
        """Pickle none of them, as they tell much of each row's target."""
        return Posteriors, ()
