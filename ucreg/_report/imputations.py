"""Draw every row's target, for an analysis in another package."""

from typing import Any

import pandas as pd

from .._checks import options
from .._checks.progress import progress_of
from .._diagnostics import Checks
from .._inputs.design.base import spread
from ..exceptions import InferenceWarning, _warn


def impute(checks: Checks, m: Any, rng: Any) -> pd.DataFrame:
    m, rng = options.whole("m", m, 1), options.generator(rng)
    study, columns = checks.study("impute"), []
    inputs, known = study.inputs, study.problem.known
    if checks["raters"].finding:
        _warn(
            "The answers disagree with the measured rows. Imputations keep those rows' "
            "values, but the rest follow the raters, and are not corrected as the "
            "coefficients are. Use this package's own models and tables.",
            InferenceWarning,
        )
    with progress_of("imputations", m, checks.progress) as advance:
        for _ in range(m):
            values = study.posterior.draw(rng)
            if known is not None:
                values[known.rows] = known.raw
            columns.append(spread(values[:, None], inputs.rows.ranked)[:, 0])
            advance(1)
    frame = pd.DataFrame(dict(enumerate(columns)), inputs.data.index)
    return frame.rename_axis(columns="imputation")
