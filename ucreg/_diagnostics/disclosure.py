"""How much the comparisons give away about individual values."""

import numpy as np

from .._inputs.groups.levels import SMALLEST_CELL
from .._typing import Array
from .exposure import POINTS, Exposure, by_all_data, by_features
from .study import Finding, Outcome, Study

#: The summary counts those who are placed within this part of their value.
_TOLERANCE = 0.1
#: With this share placed, the data are close to linked, whatever the features show.
_HIGH = 2 / 3
#: So they are if the pairs place this part of those whom the features do not, and at
#: least this part of everyone.
_OF_THE_REST, _OF_ALL = 0.5, 0.25
#: The most exposed are picked with other points, or luck would pass for exposure.
_PICKING_POINTS = 3 * POINTS + 1

#: A label, its number of rows, and the shares placed by all data and by features alone.
Cell = tuple[str, int, float, float]


def _by_decile(exposure: Exposure) -> Array:
    placed = exposure.placed.ravel()[np.argsort(exposure.places, axis=None)]
    return np.array([part.mean() for part in np.array_split(placed, 10)])


def _publishable(codes: Array, names: list[str]) -> dict[str, Array]:
    """Pool the small groups, and enough others that the pool is not small either."""
    sizes = np.bincount(codes[codes >= 0], minlength=len(names))
    shown = sizes >= SMALLEST_CELL
    if 0 < len(codes) - sizes[shown].sum() < SMALLEST_CELL and shown.any():
        shown[np.argmin(np.where(shown, sizes, np.inf))] = False
    order = np.argsort(codes, kind="stable")[len(codes) - sizes.sum() :]
    members = np.split(order, np.cumsum(sizes)[:-1])
    cells = {names[k]: members[k] for k in np.flatnonzero(shown)}
    pooled = np.flatnonzero(~np.r_[shown, False][codes])
    return cells | ({"other groups": pooled} if len(pooled) >= SMALLEST_CELL else {})


def cells(study: Study, tolerance: float, codes: Array, names: list[str]) -> list[Cell]:
    """Break disclosure down. `codes` number the rows' groups, with -1 for none."""
    posterior, n_rows = study.posterior, study.problem.n_rows
    both = by_all_data(posterior, tolerance), by_features(posterior, tolerance)
    share, baseline = (exposure.placed.mean(axis=0) for exposure in both)

    def cell(name: str, rows: Array) -> Cell:
        return name, len(rows), share[rows].mean(), baseline[rows].mean()

    found = [cell("all", np.arange(n_rows))]
    if (tenth := n_rows // 10) >= SMALLEST_CELL:
        chance = by_all_data(posterior, tolerance, _PICKING_POINTS).placed.mean(0)
        found.append(cell("most exposed tenth", np.argsort(-chance)[:tenth]))
        own, plain = map(_by_decile, both)
        found += [(f"decile {k + 1}", tenth, own[k], plain[k]) for k in range(10)]
    if names:
        found += [cell(*group) for group in _publishable(codes, names).items()]
    return found


def check(study: Study) -> Outcome:
    problem, posterior = (study.whole or study).answered, study.posterior
    share = float(by_all_data(posterior, _TOLERANCE).placed[:, study.typical].mean())
    baseline = float(by_features(posterior, _TOLERANCE).placed[:, study.typical].mean())
    values = {"share": share, "baseline": baseline}
    if share < _HIGH and share - baseline < max(_OF_THE_REST * (1 - baseline), _OF_ALL):
        return Outcome(values)
    message = (
        f"Anyone with these data could guess {share:.0%} of people's values to within "
        f"{_TOLERANCE:.0%}, against {baseline:.0%} from the features "
        f"alone. Guard the {'answers' if problem.own else 'pairs'} as you would the "
        "values"
    )
    if share - baseline < _OF_ALL:
        message += ", though the features show most of that."
    elif problem.own is not None:
        message += ". Wider or randomised brackets would show less."
    else:
        n_ends = problem.pairs.count.sum() + problem.all_pairs.count.sum()
        each = n_ends / problem.n_rows
        message += f". Each row is in {each:,.1f} comparisons; fewer would show less."
    if problem.group_targets is not None:
        message += " The groups' targets or means add to that, most in small groups."
    return Outcome(values, Finding("disclosure", message, "note"))
