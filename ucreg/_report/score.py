"""How well a fit orders pairs that it has not seen."""

from typing import Any

import numpy as np

from .._checks import options
from .._checks.notes import dropped
from .._inputs.comparisons.pairs import read_pairs
from .._inputs.comparisons.tally import at_random, tally
from .._inputs.design.variables import names_read
from .._typing import Array
from ..exceptions import InputError
from .averages import frame_of, row_weights
from .predictor import Predictor
from .record import Record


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
    linear = predictor.linear(matrix, labels, data, None)
    keep, variables = ~np.isnan(linear), names_read(record.design)
    frame = frame_of(data, labels)
    answers = read_pairs(pairs, frame, variables, unknown_ids=unknown_ids)
    tallied = tally(at_random(answers, "A score"), keep)
    dropped(tallied.dropped)
    counts = tallied.pairs
    given = 1 if weights is None else weights
    of_rows: Array = row_weights(given, frame, "weights", keep)[keep]
    of_pairs = of_rows[counts.first] * of_rows[counts.second]
    if not of_pairs @ (counts.wins + counts.losses):
        raise InputError("Every untied pair has a row whose weight is zero.")
    return counts.concordance(linear[keep], of_pairs)
