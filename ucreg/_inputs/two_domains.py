"""Read what a decomposition asks for: two domains, and the terms that they share."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._checks.messages import few
from .._data.basis import Basis
from .._data.problem import Problem
from .._equations.decomposition import Decomposition
from .._equations.least_squares import LeastSquares
from .._numerics.matrices import whiten
from .._typing import Array
from ..exceptions import InputError
from .checked import Inputs
from .design.arrays import ArrayDesign
from .domains import position_of, read_levels, size_rule
from .groups.levels import SMALLEST_CELL
from .identification import require_index_contrasts
from .known import require_enough


class TwoDomains(NamedTuple):
    decomposition: Decomposition
    #: The domains' labels, with the reference first, and the term of each column.
    labels: list[Any]
    terms: list[str]
    #: Its latent index lets every slope differ between the domains.
    problem: Problem
    #: That of the domains' own regressions.
    basis: Basis


def _adding(columns: Array) -> Array:
    """Mark each column that is no combination of a constant and the earlier ones."""
    centred = columns - columns.mean(axis=0)
    varies = np.ptp(columns, axis=0) > 0
    rotation = whiten(centred * varies / np.where(varies, centred.std(axis=0), 1))[2]
    last = [np.flatnonzero(direction)[-1] for direction in rotation.T]
    return np.isin(np.arange(columns.shape[1]), last)


def _shared_columns(terms: dict[str, slice], x: Array, members: Array) -> Array:
    """Mark the columns of the terms that tell the rows of some domain apart.

    The domain's own term does not, and nor do its products with other terms: without
    them, each domain's own regression is the same.
    """

    def ranks(columns: Array) -> list[int]:
        return [_adding(x[rows][:, columns]).sum() for rows in members]

    shared, inside = np.ones(x.shape[1], dtype=bool), members[0] | members[1]
    full = ranks(shared)
    for span in reversed(terms.values()):
        shared[span] = False
        shared[span] = ranks(shared) != full
    varying = np.any([np.ptp(x[rows], axis=0) for rows in members], axis=0)
    if not _adding(np.c_[x[:, shared | varying], members[1]][inside])[-1]:
        raise InputError(
            "The formula's terms tell which domain each row is in, so their effects "
            "cannot be told from the gap. Leave one of them out."
        )
    shared[shared] = _adding(x[inside][:, shared])
    return shared


def _refuse_own_slopes(term: str, by: Any, columns: Array, members: Array) -> None:
    """Refuse a product with the domain that stands in for its other variables."""
    named = isinstance(by, str) and re.search(rf"\b{re.escape(by)}\b", term)
    in_domain = np.array([columns[rows].any(axis=0) for rows in members])
    if named or (in_domain.any(axis=1).all() and not in_domain.all(axis=0).any()):
        raise InputError(
            f"The term {term!r} gives the domains different slopes, which decompose "
            "does by itself. Write its other variables as terms of their own."
        )


def _read_members(inputs: Inputs, by: Any, against: Any) -> tuple[Array, list[Any]]:
    codes, levels, sizes = read_levels(inputs, by, inputs.rows.inside)
    if len(levels) != 2:
        raise InputError(
            f"decompose needs two levels in by=; it has {few(levels)}. The model's "
            "subset= must keep just two."
        )
    if sizes.min() < SMALLEST_CELL:
        small = few(levels[sizes < SMALLEST_CELL])
        raise InputError(f"by= has too few of {small}: {size_rule(inputs)}.")
    first = position_of(against, list(levels))
    return codes == np.c_[[first, 1 - first]], [levels[first], levels[1 - first]]


def read_two_domains(inputs: Inputs, by: Any, against: Any) -> TwoDomains:
    problem, design = inputs.problem, inputs.design
    if type(inputs.equation) is not LeastSquares:
        raise InputError(
            "decompose needs UncoupledOLS. Only under least squares is a domain's mean "
            "its mean features times its coefficients."
        )
    if problem.absorbed:
        raise InputError(
            "decompose cannot be combined with absorb=, as it needs each domain's own "
            "estimates of those effects. Write the factor in the formula, as C(name)."
        )
    members, labels = _read_members(inputs, by, against)
    inside, x = members[0] | members[1], np.zeros(problem.basis.q.shape)
    x[inputs.rows.inside] = inputs.exog()
    shared = _shared_columns(design.terms, x, members)
    for term, span in design.terms.items():
        if shared[span].any():
            _refuse_own_slopes(term, by, x[:, span], members)
    x = np.c_[np.ones(len(x)), x[:, shared]] * inside[:, None]
    # A level that a domain lacks has no coefficient there, and needs none.
    own = np.array([np.r_[True, _adding(x[rows, 1:])] for rows in members])
    decomposition = Decomposition(x, problem.weights * inside, members, own)

    column_names = ["Intercept", *np.array(design.names)[shared]]
    names = np.array([[f"{k} in {g}" for k in column_names] for g in labels])[own]
    columns, names = decomposition.columns, names.tolist()
    basis = Basis.of(columns[inside], names).among(inside)
    if problem.known is None:
        require_index_contrasts(
            problem, basis.standard.T.astype(float), ArrayDesign(names, True), "by="
        )
    else:
        require_enough(basis, inputs.sampling, problem.known.rows, names)
    problem = problem.with_variables(dict(zip(names, columns.T, strict=True)))
    problem = replace(problem, domains=1.0 * members.T)
    terms = [t for t, span in design.terms.items() for kept in shared[span] if kept]
    return TwoDomains(decomposition, labels, ["Intercept", *terms], problem, basis)
