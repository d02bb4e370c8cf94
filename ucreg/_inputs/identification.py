"""Check that the study can show each term's effect."""

import numpy as np

from .._checks.messages import counted, few
from .._data.basis import Basis
from .._data.pairs import Pairs
from ..exceptions import InputError


def require_contrasts(
    basis: Basis, pairs: Pairs, terms: dict[str, slice], names: list[str]
) -> None:
    """Refuse a design in which some contrast never differs within a pair."""
    q, mean = basis.q, basis.mean
    # The constant never differs either, but the marginal identifies it.
    gram = np.outer(mean, mean) * basis.has_constant
    n_blocks = -(-len(pairs) // 20_000)
    for start in range(n_blocks):
        gaps = q[pairs.first[start::n_blocks]] - q[pairs.second[start::n_blocks]]
        gram += gaps.T @ gaps
        sizes, directions = np.linalg.eigh(gram)
        if sizes[0] > 1e-11 * max(sizes[-1], 1):
            return
    involved = basis.columns_in(directions[:, sizes <= 1e-11 * max(sizes[-1], 1)])
    named = [term for term, span in terms.items() if involved[span].any()]
    columns = [name for name, flag in zip(names, involved, strict=True) if flag]
    what = (
        f"The term {few(named)}"
        if len(named) == 1
        else f"A combination of {few(named)}"
    )
    detail = "" if columns == named else f" (in {few(columns)})"
    raise InputError(
        f"{what} never differs within a pair{detail}, so the "
        f"{counted(len(pairs), 'pair')} cannot show its effect. Leave it out, merge "
        "rare levels, or add pairs that differ in it."
    )
