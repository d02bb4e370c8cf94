"""Whether the pairs look drawn at random from the rows."""

import numpy as np
from scipy import sparse, special

from .._checks.messages import few, p_value
from .._data.factor import Factor
from .._data.pairs import Pairs
from .._data.problem import Problem
from .._inputs.groups.grouping import n_separate_sets
from .._inputs.mistakes.pairing import shown_pairs
from .._numerics.chunks import chunks
from .._numerics.matrices import gram, whiten
from .._typing import Array
from .study import Finding, Outcome, Study

_LEVEL = 0.002
#: A sample of so many rows gives the columns' moments, for the tests' variances.
_MOMENT_ROWS = 100_000


def _tail(statistic: float, df: int, excess: float) -> float:
    """Refer to a chi-squared law with `excess` more variance, as rare levels give."""
    scale = 1 + max(excess, 0) / (2 * df)
    return float(special.chdtrc(df / scale, statistic / scale))


def _pvalue(columns: Array, pairs: Pairs, times: Array) -> tuple[float, Array]:
    """Test which rows are in pairs, and whether a pair's rows are unrelated.

    Together these are the mean of the pairs' midpoints and the covariance of their
    differences. Their variances are those of dealing the rows at random onto the given
    pattern of pairs, so ranked lists pass too. Each pair counts `times` times. Also
    gives each column's largest z statistic.
    """
    n_rows, k = columns.shape
    total, degree = times.sum(), pairs.row_totals(times, n_rows)
    uneven = degree - degree.mean()
    uneven /= np.sqrt(uneven @ uneven * n_rows / (n_rows - 1)) + 1e-9
    some = columns[:: -(-n_rows // _MOMENT_ROWS)]
    scales = np.maximum((some**2).std(axis=0), 1e-3)
    of_squares = np.einsum("i,ij,ij->j", uneven, columns, columns) / scales
    totals = np.r_[uneven @ columns, of_squares]
    wide, _, rotation = whiten(np.hstack([some, (some**2 - 1) / scales]))
    shift, df = totals @ rotation, wide.shape[1]
    kurtosis = np.mean(np.einsum("ij,ij->i", wide, wide) ** 2) - df * (df + 2)
    who = _tail(shift @ shift, df, kurtosis * np.sum(uneven**4))

    # Centring the pattern by row and column leaves what `who` has not tested.
    own = (degree - total / (n_rows - 1)) / max(n_rows - 2, 1)
    variance = max(times @ times - degree @ own, 0) + 1e-6 * total
    partner = sparse.csr_matrix((times, (pairs.first, pairs.second)), (n_rows, n_rows))
    raw = sum(columns[rows].T @ (partner[rows] @ columns) for rows in chunks(n_rows))
    raw = (raw + gram(columns, own)) / np.sqrt(variance)
    z, _, rotation = whiten(some)
    cross, rank = rotation.T @ (raw + raw.T) @ rotation / 2, z.shape[1]
    fourth = (
        np.mean(np.einsum("ij,ij->i", z, z) ** 2) ** 2
        * (1 + 2 / rank + 3 / (rank * (rank + 2)))
        / 4
    )
    df = rank * (rank + 1) // 2
    excess = (fourth - df * (df + 2)) * np.sum(times**4) / (times @ times) ** 2
    alike = _tail(np.sum(cross**2), df, excess)

    singly = np.vstack([totals.reshape(2, k), np.diag(raw)])
    least = min(who, alike)
    return least * (2 - least), np.abs(singly).max(axis=0)


def _mostly_inside(factor: Factor, pairs: Pairs) -> bool:
    """Tell whether a fifth of the pairs that chance would put across groups are not."""
    expected = factor.inside_by_chance
    noise = np.sqrt(expected * (1 - expected) / len(pairs))
    excess = factor.inside(pairs).mean() - expected
    return bool(excess > max(0.2 * (1 - expected), 4 * noise))


def stay_in_grouping(problem: Problem) -> bool:
    """Tell whether pairs stay inside groups whose levels the fit allows for."""
    return problem.grouping is not None and _mostly_inside(
        problem.grouping, problem.at_random.contrasts
    )


def stay_in_any_groups(study: Study) -> bool:
    problem, sampling = study.problem.at_random, study.sampling
    if not len(problem.pairs):
        return False
    clusters = Factor(sampling.clusters, problem.weights)
    in_clusters = sampling.clustered and _mostly_inside(clusters, problem.pairs)
    return in_clusters or stay_in_grouping(problem) or bool(n_separate_sets(problem))


def check(study: Study) -> Outcome:
    """The model has refused pairs that could bias latent, unless they are confirmed."""
    problem, is_latent = study.problem.at_random, study.method.has_posterior
    varies, sizes = problem.basis.varies, np.zeros(len(study.names))
    columns = np.ascontiguousarray(problem.basis.standard[varies].T, float)
    pairs = shown_pairs(problem) if is_latent else problem.pairs
    pvalue, fault = 1.0, "Pairs are not a random draw of rows"
    if varies.any():
        pvalue, sizes[varies] = _pvalue(columns, pairs, np.ones(len(pairs)))
    values = {
        "pvalue": pvalue,
        "tested": bool(varies.any()),
        "allowed_for": stay_in_grouping(problem),
    }
    # RA and TT weigh a pair by its number of answers, which must be random too.
    if varies.any() and pvalue >= _LEVEL and not is_latent and pairs.count.std() > 0.3:
        pvalue, sizes[varies] = _pvalue(
            columns, pairs, pairs.count / pairs.count.mean()
        )
        fault = "The number of answers for a pair is not random"
    if pvalue >= _LEVEL or values["allowed_for"]:
        return Outcome(values)
    terms = study.terms_of(sizes >= min(3, sizes.max()))
    subject = "This fit" if is_latent else 'That biases these slopes. method="latent"'
    message = (
        f"{fault} ({p_value(pvalue)}) in {few(terms, 8)}. {subject} allows for "
        "pairs that were chosen by the model's features, or by earlier answers if it "
        "has the complete log of those."
    )
    severity = "note" if is_latent else "warning"
    return Outcome(values, Finding("nonrandom-pairs", message, severity))
