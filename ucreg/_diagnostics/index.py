"""What the latent index kept."""

import numpy as np

from .._checks.messages import few
from .study import Outcome, Study

#: A block that uses fewer degrees of freedom than this is too slight to name.
_WORTH_NAMING = 1.0


def check(study: Study) -> Outcome:
    fit, names, parts = study.latent, study.problem.column_names, []
    if fit.penalised:
        size = sum(term.columns.shape[1] for term in fit.normal.terms)
        parts.append(f"linear, with its {size} terms penalised")
    if fit.choice is not None:
        smooths, df = fit.choice.smooths, fit.choice.df
        order = sorted(smooths, key=lambda j: (-smooths[j], j))
        if curved := [names[j] for j in order if smooths[j] >= _WORTH_NAMING]:
            parts.append(f"curved in {few(curved, 3)}")
        if df[len(smooths) :].sum() >= _WORTH_NAMING:
            parts.append("with interactions")
        parts = [f"{', '.join(parts) or 'slightly curved'} ({df.sum():.0f} df)"]
    parts = parts or ["linear"]
    for factor, columns in fit.pooled:
        marked = np.isin(np.arange(len(study.names)), columns)
        if terms := study.terms_of(marked):
            parts.append(f"{len(factor)} levels of {few(terms, 2)} partly pooled")
    return Outcome({"kept": "; ".join(parts)})
