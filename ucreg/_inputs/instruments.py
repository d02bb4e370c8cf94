"""Check that the instruments identify the coefficients."""

import numpy as np

from .._checks.messages import counted, few
from .._equations.two_stage import TwoStage
from ..exceptions import InputError

#: A canonical correlation under this is rounding.
_UNRELATED = 1e-7


def require_identified(
    equation: TwoStage, names: list[str], instrument_names: list[str]
) -> None:
    basis, instruments = equation.basis, equation.instruments
    endogenous = np.array(names)[equation.endogenous].tolist()
    excluded = np.array(instrument_names)[equation.excluded].tolist()
    if basis.has_constant and not instruments.has_constant:
        raise InputError(
            "instruments lacks the constant that exog has. It must hold the exogenous "
            "columns of exog too, as each is its own instrument."
        )
    if not endogenous:
        raise InputError(
            "No regressor is endogenous, as each is among the instruments. Keep an "
            "endogenous one out of the instruments and of the rest of the formula, or "
            "use UncoupledOLS."
        )
    if (lacking := len(names) - len(instrument_names)) > 0:
        raise InputError(
            f"There are too few instruments: {few(endogenous)} "
            f"{'is' if len(endogenous) == 1 else 'are'} endogenous, and the excluded "
            f"instruments are {few(excluded) or 'none'}. Add at least "
            f"{counted(lacking, 'instrument')}, or treat fewer terms as endogenous."
        )
    cross = instruments.q.T @ basis.q / len(basis.q)
    if np.linalg.svd(cross, compute_uv=False)[-1] < _UNRELATED:
        raise InputError(
            f"The instruments {few(excluded)} do not identify {few(endogenous)}: given "
            "the other regressors, they are exactly uncorrelated with some of them. "
            "Use other instruments."
        )
