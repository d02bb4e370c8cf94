"""Check that the study can show each term's effect."""

import numpy as np

from .._checks.messages import counted, few
from .._data.problem import Problem
from .._equations.two_stage import TwoStage
from .._numerics.chunks import total
from .._numerics.matrices import gram, null_space, whiten
from .._typing import Array
from ..exceptions import InputError
from .design.base import Design

#: Pairs are looked at this many at a time, as the first few usually settle it.
_CHUNK = 20_000
#: In whitened units, a direction with less variance than this has none.
_NO_VARIANCE = 1e-11
#: A column with less than this part in a direction is there only by rounding.
_NO_PART = 1e-5
#: A canonical correlation under this is rounding.
_UNRELATED = 1e-7


def _never_differing(columns: Array, marked: Array, directions: Array) -> Array:
    """Narrow some directions down to those in which the marked rows are all alike."""
    weights = marked / marked.sum()
    mean = weights @ columns
    squares = total(lambda r: gram(columns[r] - mean, weights[r]), len(columns))
    return directions @ null_space(directions.T @ squares @ directions, _NO_VARIANCE)


def _unidentified(columns: Array, directions: Array, problem: Problem) -> Array:
    """Narrow some directions of whitened columns down to those that nothing shows."""
    if problem.own is not None:  # They must be able to overrule the comparisons.
        return _never_differing(columns, problem.own.bounds.answered, directions)
    pairs, groups = problem.contrasts, problem.group_targets
    squares, n_chunks = np.zeros((directions.shape[1],) * 2), len(pairs) // _CHUNK + 1
    for start in range(n_chunks):
        some = pairs.at(slice(start, None, n_chunks))
        squares += gram((columns[some.first] - columns[some.second]) @ directions)
        sizes, axes = np.linalg.eigh(squares)
        unseen = axes[:, sizes <= _NO_VARIANCE * sizes.max(initial=1)]
        if not unseen.size:
            break
    directions = directions @ unseen
    if groups is None or not directions.size:
        return directions
    # Groups' targets and means show only what is constant within groups.
    values = columns @ directions
    sizes, axes = np.linalg.eigh(gram(groups.factor.demeaned(values)) / len(values))
    if sizes[-1] > _NO_VARIANCE:
        return directions @ axes[:, sizes > _NO_VARIANCE]
    return _never_differing(groups.factor.means(columns), groups.has_mean, directions)


def n_unidentified(problem: Problem, extra: list[Array]) -> int:
    """Count the contrasts that nothing would show, with more columns in the index."""
    own = [] if problem.index_columns is None else [problem.index_columns]
    columns = whiten(np.column_stack([problem.basis.filled, *own, *extra]))[0]
    return _unidentified(columns, np.eye(columns.shape[1]), problem).shape[1]


def _error(design: Design, involved: Array, problem: Problem, where: str) -> InputError:
    named = [term for term, span in design.terms.items() if involved[span].any()]
    columns = [name for name, flag in zip(design.names, involved, strict=True) if flag]
    what = (
        f"The term {few(named)}"
        if len(named) == 1
        else f"A combination of {few(named)}"
    )
    detail = "" if columns == named else f" (in {few(columns)})"
    if problem.own is not None:
        return InputError(
            f"{what}{where} never differs among the rows with an own answer{detail}, "
            "so they cannot show its effect. Leave it out, or merge rare levels."
        )
    return InputError(
        f"{what}{where} never differs within a pair{detail}, so the "
        f"{counted(len(problem.contrasts), 'pair')} cannot show its effect. Leave it "
        "out, merge rare levels, or add pairs that differ in it. If pairs stay inside "
        "groups, give their targets or means with target_by=, or use anchors=."
    )


def require_contrasts(problem: Problem, design: Design) -> None:
    """Refuse a design with a contrast that nothing shows. Measured rows show all."""
    if problem.known is not None:
        return
    basis = problem.basis
    # The constant never differs either, but the marginal identifies it.
    axes = np.linalg.eigh(np.eye(len(basis.r)) - np.outer(basis.mean, basis.mean))[1]
    slopes = axes[:, int(basis.has_constant) :]
    if (directions := _unidentified(basis.filled, slopes, problem)).size:
        raise _error(design, basis.columns_in(directions), problem, "")


def require_index_contrasts(
    problem: Problem, extra: Array, design: Design, argument: str
) -> None:
    """Do the same for the columns that an `argument` adds to the latent index."""
    basis = problem.basis
    columns, _, rotation = whiten(np.hstack([basis.filled, extra]))
    directions = _unidentified(columns, np.eye(columns.shape[1]), problem)
    # What the main formula has too is its own affair.
    values = columns @ directions
    own = whiten(basis.filled)[0]
    values -= own @ (own.T @ values) / len(values)
    values -= values.mean(axis=0)
    added = (values**2).mean(axis=0) > _NO_VARIANCE
    if added.any():
        part = np.abs(rotation @ directions[:, added]).max(axis=1)[len(basis.r) :]
        raise _error(design, part > _NO_PART * part.max(), problem, f" of {argument}")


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
