"""How well a fit orders pairs that it has not seen."""

from typing import Any

import numpy as np

from .._checks import options
from .._checks.messages import counted
from .._inputs.comparisons.pairs import read_pairs
from .._inputs.design.variables import names_read
from .._typing import Array
from ..exceptions import DroppedDataWarning, InputError, _warn
from .averaging import frame_of, row_weights
from .predictor import Predictor
from .record import Record

#: Predictions this close, as a part of the largest, are equal but for rounding.
_EQUAL = 1e-13


def concordance(
    predictor: Predictor,
    record: Record,
    data: Any,
    pairs: Any,
    weights: Any,
    unknown_ids: str,
) -> float:
    """Give the share of untied answers that agree with the predictions' order."""
    options.choice("unknown_ids", unknown_ids, ("raise", "drop"))
    if not record.account.increasing:
        raise InputError(
            f"score needs predictions that rise with the target, which those of "
            f"{record.account.endog_name} need not. Score a fit of the target itself."
        )
    if data is None:
        raise InputError("score needs data: the rows that pairs names.")
    matrix, labels = predictor.rows(data, None)
    linear = predictor.linear(matrix)
    keep, variables = ~np.isnan(linear), names_read(record.design)
    frame = frame_of(data, labels)
    answers = read_pairs(pairs, frame, variables, keep, "drop", unknown_ids)
    if answers.dropped:
        lost = [f"{counted(n, 'pair')} ({why})" for why, n in answers.dropped.items()]
        _warn(f"Dropped {'; '.join(lost)}.", DroppedDataWarning)
    tally, values = answers.pairs, linear[keep]
    given = 1 if weights is None else weights
    of_rows: Array = row_weights(given, frame, labels, "weights", keep)[keep]
    of_pairs = of_rows[tally.first] * of_rows[tally.second]
    total = of_pairs @ (tally.wins + tally.losses)
    if not total:
        raise InputError("Every untied pair has a row whose weight is zero.")
    gaps = values[tally.first] - values[tally.second]
    order = np.sign(gaps) * (np.abs(gaps) > _EQUAL * np.abs(values).max())
    return float(1 + of_pairs @ (order * tally.net) / total) / 2
