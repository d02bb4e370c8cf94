"""What is fitted to a response, once a method has supplied one."""

from .._data.problem import Problem
from .base import Estimand
from .glm import Glm
from .least_squares import LeastSquares


def estimand_of(problem: Problem) -> Estimand:
    return LeastSquares(problem) if problem.family == "gaussian" else Glm(problem)
