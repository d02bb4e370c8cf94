"""What is fitted to a response, once a method has supplied one."""

from .._data.problem import Problem
from .base import Estimand, OfMeans
from .glm import Glm
from .least_squares import LeastSquares
from .quantile import Quantile


def of_means(problem: Problem) -> OfMeans:
    return LeastSquares(problem) if problem.family == "gaussian" else Glm(problem)


def estimand_of(problem: Problem) -> Estimand:
    return of_means(problem) if problem.tau is None else Quantile(problem, problem.tau)
