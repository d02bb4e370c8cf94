"""Whether the pairs look drawn at random from the rows."""

import numpy as np
from scipy import sparse, special

from .._checks.messages import few
from .._data.factor import Factor
from .._data.pairs import Pairs
from .._data.problem import Problem
from .._inputs.groups.grouping import SOURCES
from .._numerics.matrices import gram, whiten
from .._typing import Array
from .._variance.designs import SamplingDesign
from .noise import is_evident
from .study import Finding, Outcome, Study

_LEVEL = 0.002
#: Beyond this z statistic, a pair's rows are clearly more or less alike than by chance.
_CLEAR = 3
#: Cleaning may remove this part of the answers that chose a round, to little effect.
_LACKING = 0.1
#: A sample of so many rows gives the columns' moments, for the tests' variances.
_MOMENT_ROWS = 100_000
#: A rater is taken to have seen together all the rows of a list that is no longer.
_ONE_LOOK = 50


def _tail(statistic: float, df: int, excess: float) -> float:
    """Refer to a chi-squared law with `excess` more variance, as rare levels give."""
    scale = 1 + max(excess, 0) / (2 * df)
    return float(special.chdtrc(df / scale, statistic / scale))


def _pvalue(columns: Array, pairs: Pairs, times: Array) -> tuple[float, Array, float]:
    """Test which rows are in pairs, and whether a pair's rows are unrelated.

    Together these are the mean of the pairs' midpoints and the covariance of their
    differences. Their variances are those of dealing the rows at random onto the given
    pattern of pairs, so ranked lists pass too. Each pair counts `times` times. Also
    gives each column's largest z statistic, and one for the rows being alike.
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
    raw = (columns.T @ (partner @ columns) + gram(columns, own)) / np.sqrt(variance)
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
    return least * (2 - least), np.abs(singly).max(axis=0), cross.trace() / rank**0.5


def _shown(problem: Problem) -> Pairs:
    """Return the pairs that raters saw. A top three leaves most of them unanswered."""
    pairs, graphs = problem.pairs, problem.lists and problem.lists.graphs
    if not graphs:
        return pairs
    short = np.bincount(graphs.owner)[graphs.owner] <= _ONE_LOOK
    entries = np.ones(short.sum()), (graphs.owner[short], graphs.rows[short])
    members = sparse.csr_matrix(entries, (graphs.owner.max() + 1, problem.n_rows))
    first, second = sparse.triu(members.T @ members, 1).nonzero()
    ends = np.r_[pairs.first, first], np.r_[pairs.second, second]
    ones = np.ones(len(ends[0]))
    return Pairs.tally(*ends, 0 * ones, ones, 0 * ones, problem.n_rows)


def _mostly_inside(factor: Factor, pairs: Pairs) -> bool:
    """Tell whether a fifth of the pairs that chance would put across groups are not."""
    expected = factor.inside_by_chance
    noise = np.sqrt(expected * (1 - expected) / len(pairs))
    excess = factor.inside(pairs).mean() - expected
    return bool(excess > max(0.2 * (1 - expected), 4 * noise))


def _n_links(problem: Problem) -> int:
    """Count the links between rows: one for a pair, and k - 1 for a list of k."""
    if (lists := problem.lists) is None:
        return len(problem.pairs)
    n_looks = sum(len(kind.rows) for kind in (lists.chains, lists.graphs) if kind)
    return n_looks - lists.n_lists + (len(lists.singles) if lists.singles else 0)


def _inside_groups(problem: Problem, sampling: SamplingDesign) -> str | None:
    """Say so if pairs stay inside clusters, or other groups, that the fit ignores."""
    pairs, grouping = problem.pairs, problem.grouping
    if sampling.clustered:
        clusters = Factor(sampling.clusters, problem.weights)
        ignored = grouping is None or (
            clusters.nested_in(grouping.codes) and len(clusters) > len(grouping)
        )
        if ignored and _mostly_inside(clusters, pairs):
            return f"{sampling.inside(pairs).mean():.0%} of pairs stay inside a group."
        return None
    n_compared = np.count_nonzero(pairs.row_totals(pairs.count, problem.n_rows))
    # More random links than this would have joined nearly all of those rows together.
    if min(_n_links(problem), len(pairs)) <= 1.5 * n_compared:
        return None
    sizes = np.bincount(pairs.components(problem.n_rows))
    sizes = sizes[sizes > 1]
    finer = grouping is None or len(sizes) > 2 * len(grouping)
    if finer and sizes.max() < 0.6 * sizes.sum():
        return (
            f"Pairs stay inside {len(sizes):,} separate groups of rows; if those are "
            "clusters, pass groups=."
        )
    return None


def stay_in_grouping(problem: Problem) -> bool:
    """Tell whether pairs stay inside groups whose levels the fit allows for."""
    return problem.grouping is not None and _mostly_inside(
        problem.grouping, problem.at_random.pairs
    )


def stay_in_any_groups(study: Study) -> bool:
    problem = study.problem.at_random
    return stay_in_grouping(problem) or bool(_inside_groups(problem, study.sampling))


def _of_latent(study: Study, fault: str, alike: float) -> Finding:
    """Latent is valid if the pairs were chosen by what it is given."""
    message = (
        f"{fault} This fit allows for pairs that were chosen by its features, or by "
        "earlier answers if it has the complete log of those. It is wrong if they were "
        "chosen by the target, or if the log was thinned."
    )
    # Pairs that are close in the target look noisy. Leaving them out does not show.
    if is_evident(study.with_free_noise.fit) and alike > _CLEAR:
        message += " The raters' noise that it found could be a sign of that."
    elif alike > -_CLEAR:
        return Finding("nonrandom-pairs", message, "note")
    return Finding("nonrandom-pairs", message)


def check(study: Study) -> Outcome:
    problem, is_latent = study.problem.at_random, study.method.has_posterior
    varies, sizes = problem.basis.varies, np.zeros(len(study.names))
    columns = np.ascontiguousarray(problem.basis.standard[varies].T)
    pairs = _shown(problem) if is_latent else problem.pairs
    pvalue, alike, fault = 1.0, 0.0, "Pairs are not a random draw of rows"
    if varies.any():
        pvalue, sizes[varies], alike = _pvalue(columns, pairs, np.ones(len(pairs)))
    inside = _inside_groups(problem, study.sampling)
    allowed_for = stay_in_grouping(problem) and inside is None
    values = {
        "pvalue": pvalue,
        "tested": bool(varies.any()),
        "allowed_for": allowed_for,
    }
    # RA and TT weigh a pair by its number of answers, which must be random too.
    if varies.any() and pvalue >= _LEVEL and not is_latent and pairs.count.std() > 0.3:
        times = pairs.count / pairs.count.mean()
        pvalue, sizes[varies], _ = _pvalue(columns, pairs, times)
        fault = "The number of answers for a pair is not random"
    if study.problem.lacking > _LACKING:
        message = (
            f"{study.problem.lacking:.0%} of the answers that chose a later round are "
            "not in this fit. Chosen lists then look like noisy ones, and slopes can "
            "be far too small. Give every round's pairs, and keep the rows that they "
            "link."
        )
        return Outcome(values, Finding("nonrandom-pairs", message))
    if (pvalue >= _LEVEL and inside is None) or allowed_for:
        return Outcome(values)
    terms = study.terms_of(sizes >= min(3, sizes.max()))
    shown = "p < 0.001" if pvalue < 0.001 else f"p = {pvalue:.3f}"
    fault = f"{fault} ({shown}) in {few(terms, 8)}."
    if inside is None and is_latent:
        return Outcome(values, _of_latent(study, fault, alike))
    if inside is None:
        message = (
            f'{fault} That biases these slopes. method="latent" allows for pairs that '
            "were chosen by the model's features, or by earlier answers if it has the "
            "complete log of those."
        )
        return Outcome(values, Finding("nonrandom-pairs", message))
    message = (
        f"{inside} Such pairs show within-group slopes, but are scaled by a marginal "
        "that includes the spread between groups, so every method is biased"
    )
    if pvalue < _LEVEL:
        message = f"{fault} {message}"
    else:
        message += ", unless the groups were formed at random"
    give = "Give" if is_latent else 'Use method="latent", and give'
    message += f". {give} one of these: {SOURCES}."
    return Outcome(values, Finding("nonrandom-pairs", message))
