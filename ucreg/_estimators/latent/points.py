"""Stand for each row's posterior by equally likely values of the target."""

from ..._data.margins import Margins
from ..._data.problem import Problem
from ..._numerics.normal import even_scores
from ..._typing import Array
from .imputation import Imputation


def points(problem: Problem, imputation: Imputation, count: int) -> Array:
    """Give `count` values for each row, one set in each row of the result."""
    places = imputation.places(even_scores(count, imputation.moments().mean))
    values = problem.margins.values_by_rank(places, problem.weights)
    for rows, target in problem.strata.own_rows() if problem.strata else ():
        values[:, rows] = Margins(target).values_by_rank(
            places[:, rows], problem.weights[rows]
        )
    return values
