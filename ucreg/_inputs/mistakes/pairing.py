"""Refuse pairs whose rows are not as alike as two rows drawn at random.

The latent method allows for pairs that were chosen by its features. But people who
compare those they know also compare rows that are alike in what no feature shows, and
then every method is biased. The two look the same, so the analyst must say which it is.

Where the model knows of groups, chance means a random pair from the same group, or for
a pair across groups, from different ones.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from ..._data.factor import Factor
from ..._data.pairs import Answered, Pairs
from ..._data.problem import Problem
from ..._numerics.normal import mid_ranks
from ..._typing import Array
from ..groups.grouping import MANY_CYCLES, SOURCES, n_separate_sets

#: The chance of refusing random pairs, over all the columns that are tried.
_LEVEL = 1e-3
#: So many pairs show a likeness that would move the slopes by about 1%.
_MOST_PAIRS = 50_000
#: Slopes move by about a quarter of the share of pairs that are kept inside groups, and
#: have a relative standard error of about 2 / sqrt(pairs). This is the ratio.
_ONE_ERROR = 8
#: Shared partners are counted for as many pairs as have about so many partners in all.
_MOST_PARTNERS = 2_000_000
#: A rater is taken to have seen together all the rows of a list that is no longer.
_ONE_LOOK = 50
#: Cleaning may remove this part of the answers that chose a round, to little effect.
_LACKING = 0.1
_KNOWN_PEOPLE = (
    "If people compared those they know, such as neighbours, the slopes would be "
    "biased, even with clusters in groups=. Then something must show how the groups "
    f"differ: {SOURCES}."
)
_FINER = (
    " The groups that this model names do not explain it. If there are no finer ones, "
    "as when each year is compared with the last, only measured rows or random pairs "
    "within the groups can mend it."
)


def shown_pairs(problem: Problem) -> Pairs:
    """Return the pairs that raters saw. A top three leaves most of them unanswered."""
    pairs, graphs = problem.pairs, problem.lists and problem.lists.graphs
    if not graphs:
        return pairs
    short = np.bincount(graphs.owner)[graphs.owner] <= _ONE_LOOK
    entries = np.ones(short.sum()), (graphs.owner[short], graphs.rows[short])
    members = sparse.csr_matrix(entries, (graphs.owner.max() + 1, problem.n_rows))
    first, second = sparse.triu(members.T @ members, 1).nonzero()
    ends = np.r_[pairs.first, first], np.r_[pairs.second, second]
    return Answered.plain(*ends).tally(problem.n_rows)


def has_local_triangles(problem: Problem) -> bool:
    """Tell whether the rows of single pairs share far more partners than by chance.

    They do inside small groups, even if other pairs link those groups. In lists that
    are not marked as such, every pair does.
    """
    pairs = problem.pairs if problem.lists is None else problem.lists.singles
    if problem.grouping is not None or not pairs:
        return False
    ends = np.r_[pairs.first, pairs.second], np.r_[pairs.second, pairs.first]
    partners = sparse.csr_matrix((np.ones(len(ends[0])), ends), (problem.n_rows,) * 2)
    degree = np.diff(partners.indptr).astype(float)
    some = pairs.at(slice(None, None, 1 + int(degree @ degree // _MOST_PARTNERS)))
    shared = partners[some.first].multiply(partners[some.second]).getnnz(axis=1)
    chance = (degree[some.first] - 1) @ (degree[some.second] - 1)
    chance *= degree @ (degree - 1) / degree.sum() ** 2
    many = shared.sum() > max(3 * chance + 3 * MANY_CYCLES, len(some) / 20)
    return bool(many and np.mean(shared == 0) > 0.02)


class _Graph:
    """Some of the pairs, with only their own rows and those rows' groups."""

    def __init__(self, pairs: Pairs, grouping: Factor | None, n_tests: int) -> None:
        pairs = pairs.at(slice(None, None, -(-len(pairs) // _MOST_PAIRS)))
        self.rows, ends = np.unique([pairs.first, pairs.second], return_inverse=True)
        self.first, self.second = ends.reshape(2, -1)
        self.degree, self.size = np.bincount(ends.ravel()).astype(float), len(pairs)
        codes = self.rows if grouping is None else grouping.codes[self.rows]
        self.groups = Factor(pd.factorize(codes)[0], np.ones(len(codes)))
        self.inside = self.groups.codes[self.first] == self.groups.codes[self.second]
        self.grouped = grouping is not None
        # The statistics are skewed like a chi-squared on the number of complete lists.
        df = max(len(self.rows) ** 2 / (2 * self.size), 1)
        self.critical = (special.chdtri(df, _LEVEL / n_tests) - df) / np.sqrt(2 * df)

    def kept_inside(self, levels: Array) -> tuple[float, float] | None:
        """Give the share of pairs inside levels and by chance, if the gap matters."""
        groups, degree = self.groups, self.degree
        cells = pd.factorize(groups.codes * (levels.max() + 1) + levels)[0]

        def squares(codes: Array) -> float:
            return float(np.sum(np.bincount(codes, degree) ** 2))

        across = degree.sum() ** 2 - squares(groups.codes)
        across = (squares(levels) - squares(cells)) / max(across, 1)
        fellows = np.bincount(groups.codes, np.bincount(cells)[cells] - 1)
        within = fellows / np.maximum(groups.counts * (groups.counts - 1), 1)
        chances = np.where(self.inside, within[groups.codes[self.first]], across)
        share = np.mean(levels[self.first] == levels[self.second])
        chance = chances.mean()
        noise = np.sqrt(chances @ (1 - chances)) / self.size
        matters = (1 - chance) * min(_ONE_ERROR / np.sqrt(self.size), 0.5)
        excess = share - chance > max(matters, self.critical * noise, 1e-9)
        return (share, chance) if excess else None

    def likeness(self, column: Array) -> tuple[float, float]:
        """Give the correlation of a column's ranks within pairs, and its z statistic.

        Rows that are compared more often may differ from the rest, which is harmless.
        So the statistic is the smaller of two, about all rows and about those.
        """
        groups, ranks = self.groups, np.full(len(self.rows), 0.5)
        known = ~np.isnan(values := column[self.rows])
        ranks[known] = mid_ranks(values[known])
        x = groups.demeaned(ranks) if self.grouped else ranks - ranks.mean()
        if (variance := x @ x / len(x)) < 1e-20:
            return 0.0, 0.0
        of_groups = groups.means(x**2) / np.maximum(groups.counts - 1, 1)
        expected = -of_groups[groups.codes[self.first]] * self.inside
        statistics = []
        for centred in (x, x - np.average(x, weights=self.degree)):
            terms = centred[self.first] * centred[self.second] - expected
            spread = max(terms @ terms, self.size * variance**2)
            statistics.append((terms.mean() / variance, terms.sum() / np.sqrt(spread)))
        if statistics[0][1] * statistics[1][1] < 0:
            return 0.0, 0.0
        return min(statistics, key=lambda both: abs(both[1]))


def _numbers(
    problem: Problem, columns: pd.DataFrame, features: list[str]
) -> Iterator[tuple[str, Array]]:
    """Give the design's columns, their fit to the answers, and other amounts."""
    basis, pairs = problem.basis, problem.pairs
    for name, column in zip(problem.column_names, basis.standard, strict=False):
        yield repr(name), column
    # With fewer pairs, the fit would set its own apart.
    if len(pairs) > 4 * len(basis.r) ** 2:
        net = pairs.row_totals(pairs.net, problem.n_rows, -1)
        yield "their fitted values", (basis.filled @ (net @ basis.filled)).round(7)
    for name, other in columns.items():
        is_id = other.dtype.kind in "iu" and other.is_unique
        if other.dtype.kind in "iuf" and not (is_id or name in features):
            yield repr(name), other.to_numpy(float, na_value=np.nan)


def _levels(
    problem: Problem, columns: pd.DataFrame, rows: Array
) -> Iterator[tuple[Any, Array]]:
    """Give the columns that put rows together, unless their levels are told."""
    told = problem.group_targets.factor if problem.group_targets else None
    told = problem.grouping if problem.between_share else told
    for name, column in columns.items():
        try:
            codes = pd.factorize(column.iloc[rows], use_na_sentinel=False)[0]
        except TypeError:  # Cells such as lists.
            continue
        if codes.max() + 1 == len(rows):
            continue
        if told is None or not Factor(told.codes[rows], rows).nested_in(codes):
            yield name, codes


def _faults(
    problem: Problem, columns: pd.DataFrame, features: list[str], designed: bool
) -> Iterator[str]:
    if not len(problem.pairs):
        return
    n_tests = 2 * (len(problem.basis.r) + 1) + 3 * columns.shape[1]
    asked = _Graph(problem.pairs, problem.grouping, n_tests)
    advice = _KNOWN_PEOPLE + _FINER * asked.grouped
    found = [
        (*shares, name)
        for name, levels in _levels(problem, columns, asked.rows)
        if (shares := asked.kept_inside(levels))
    ]
    if found:
        share, chance, name = max(found, key=lambda each: each[0] - each[1])
        yield (
            f"{share:.0%} of the pairs stay inside the groups of {name!r}, where "
            f"chance would give {chance:.0%}. {advice}"
        )
    if not designed and (n_sets := n_separate_sets(problem)):
        yield f"Pairs stay inside {n_sets:,} separate groups of rows. {advice}"
    if not designed and has_local_triangles(problem):
        yield f"Rows that are compared often share other partners. {_KNOWN_PEOPLE}"
    shown = asked
    if (seen := shown_pairs(problem)) is not problem.pairs:
        shown = _Graph(seen, problem.grouping, n_tests)
    within = ", even within groups" * asked.grouped
    for name, column in _numbers(problem, columns, features):
        for graph in {id(each): each for each in (asked, shown)}.values():
            correlation, z = graph.likeness(column)
            evidence = f"in {name} than chance (correlation {correlation:.2f}){within}."
            if z > graph.critical:
                yield f"The rows of a pair are more alike {evidence} {advice}"
            if -z > graph.critical and graph is shown:
                yield (
                    f"The rows of a pair are less alike {evidence} If ties or close "
                    "calls were left out, the slopes would be too steep: put them back "
                    "with tie=True. For a best-worst question, give all of its pairs."
                )


def doubts_of_pairing(
    problem: Problem,
    columns: pd.DataFrame,
    features: list[str],
    designed: bool,
    lacking: float,
) -> Iterator[tuple[str, str]]:
    """Give each doubt's code and message. `columns` has all that is known of rows."""
    if lacking > _LACKING:
        message = (
            f"{lacking:.0%} of the answers that chose a later round are not in pairs. "
            "Chosen lists would then look like noisy ones, and slopes can be far too "
            "small. Give every round's pairs, and keep all of their rows."
        )
        yield "missing-round", message
    if fault := next(_faults(problem.at_random, columns, features, designed), None):
        yield "nonrandom-pairs", fault
