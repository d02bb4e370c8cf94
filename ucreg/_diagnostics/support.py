"""Whether there are enough pairs, overall and for each column."""

import numpy as np

from .._checks.messages import counted, few
from .study import Finding, Outcome, Study

_PER_SLOPE = 10


def check(study: Study) -> Outcome:
    pairs, rare, n_slopes = study.problem.pairs, [], 0
    for j, name in enumerate(study.names):
        column = study.problem.basis.column(j)
        if column.any():
            n_slopes += 1
            unusual = np.count_nonzero(column != np.median(column))
            differing = np.count_nonzero(column[pairs.first] != column[pairs.second])
            if min(unusual, differing) < _PER_SLOPE:
                rare.append(name)
    needed = max(50, _PER_SLOPE * n_slopes)
    if n_slopes and len(pairs) < needed:
        message = (
            f"Only {counted(len(pairs), 'distinct pair')} for "
            f"{counted(n_slopes, 'slope')}. Below about {needed}, intervals are "
            "rough. Collect more pairs, or use fewer terms."
        )
    elif rare:
        message = (
            f"Fewer than {_PER_SLOPE} rows or pairs bear on {few(rare)}, so the "
            "interval may be far too narrow. Merge rare levels, or add pairs with "
            "those rows."
        )
    else:
        return Outcome()
    return Outcome(finding=Finding("few-pairs", message))
