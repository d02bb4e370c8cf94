"""The checks that need the rows, the target and the answers together."""

import pandas as pd

from ..checked import Inputs
from . import population, target_sample
from .flips import check_flips
from .pairing import check_pairing


def check_study(inputs: Inputs, columns: pd.DataFrame, designed: bool) -> None:
    """`columns` has all that is known of the ranked rows.

    The lists are `designed` if this package dealt them.
    """
    check_flips(inputs.problem)
    if inputs.problem.known is not None:  # Measured rows overrule all the rest.
        population.check_measured(inputs)
        return
    target_sample.check_top_code(inputs)
    target_sample.check_clustering(inputs)
    check_pairing(inputs.problem, columns, inputs.variables, designed)
    population.check_strangers(inputs)
    population.check_zero_weights(inputs)
    population.check_target_weights(inputs)
