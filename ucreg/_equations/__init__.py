"""Estimating equations: what is fitted to the target, wherever its values came from."""

from .._data.basis import Basis
from .._data.problem import Problem
from .._typing import Array
from .absorbed import AbsorbedPoisson
from .base import Equation
from .glm import Glm
from .least_squares import LeastSquares
from .quantile import Quantile
from .two_stage import TwoStage

_KINDS: dict[str, type[Equation]] = {"gaussian": LeastSquares, "quantile": Quantile}


def equation_of(
    family: str,
    problem: Problem,
    offset: Array | float = 0.0,
    instruments: Basis | None = None,
) -> Equation:
    parts = problem.basis, problem.weights, problem.target, problem.absorbed, offset
    if instruments is not None:
        return TwoStage(family, *parts, instruments=instruments)
    kind = _KINDS.get(family, AbsorbedPoisson if problem.absorbed else Glm)
    return kind(family, *parts)


def is_plain(equation: Equation) -> bool:
    """Tell whether it is least squares, of a left side that all rows share."""
    return type(equation) is LeastSquares and equation.left is None
