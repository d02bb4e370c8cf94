"""Cut a scipy distribution into cells, and check them against its mass and mean."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import interpolate, special

from ..._typing import Array
from ...exceptions import InputError
from .cells import Cells

#: Continuous cells reach this many normal scores out, which leaves 2e-8 at each end.
_REACH = 5.5
#: Where a quantile takes a search, only this many are found, half a score apart. The
#: CDF at this many points between each two then gives the rest to about six digits.
_SEARCHES, _BETWEEN = 23, 40
#: A lattice is listed until it lacks only this mass, or spans this many values each
#: way.
_NEGLIGIBLE, _WIDEST = 1e-12, 2**16
#: The most mass that a lattice's far tail may hold, and still be one cell.
_FAR_TAIL = 1e-4
#: How far the total mass may be from 1, and the mean from the stated one in mean
#: deviations. The second allows for a cell that spans a gap in the support.
_MASS_ERROR, _MEAN_ERROR = 1e-6, 0.01
#: Quantiles that grow as 1 / p have no mean. This power allows for their rounding.
_NO_MEAN_POWER = 0.9999
#: An end cell may hold this many times the excess that the trend before it implies.
_END_SLACK = 10
_NO_MEAN = (
    "The distribution has no finite mean, so it has no least-squares fit. "
    "Check its parameters, or give the distribution of the log target."
)


def is_distribution(value: Any) -> bool:
    """Tell whether its class, and not a column or label of it, gives quantiles."""
    kind = value if isinstance(value, type) else type(value)
    is_table = hasattr(value, "index")
    return any(hasattr(kind if is_table else value, name) for name in ("ppf", "icdf"))


def _family(distribution: Any) -> Any:
    return getattr(distribution, "dist", distribution)


def _is_a(distribution: Any, name: str) -> bool:
    return any(base.__name__ == name for base in type(_family(distribution)).__mro__)


def _by_search(distribution: Any, method: str) -> bool:
    """Tell whether a subclass leaves this to scipy's general, slow, version."""
    owner = getattr(getattr(_family(distribution), method, None), "__qualname__", "")
    return owner.partition(".")[0] in ("rv_generic", "rv_discrete")


def _mismatch(what: str, found: float, stated: float) -> InputError:
    return InputError(
        f"The distribution's values have a {what} of {found:.6g}, not {stated:.6g}, so "
        "it is not valid, or scipy cannot evaluate it accurately. Check its "
        "parameters, or pass a large sample from it."
    )


def _unshifted(distribution: Any) -> tuple[Any, float]:
    """Take loc off a discrete distribution, whose pmf needs exact whole numbers."""
    family = _family(distribution)
    if family is distribution:
        return family, 0.0
    args, options = distribution.args, dict(distribution.kwds)
    loc = options.pop("loc", args[family.numargs] if args[family.numargs :] else 0)
    if hasattr(family, "xk"):
        return family, float(loc)
    return family(*args[: family.numargs], **options), float(loc)


def _lattice(distribution: Any, mean: float) -> Cells | None:
    """List whole numbers outwards from the mean, unless there are too many."""
    least, most = (float(end) for end in distribution.support())
    before = 0.0
    for reach in (float(2**k) for k in range(6, _WIDEST.bit_length())):
        low, high = max(least, round(mean) - reach), min(most, round(mean) + reach)
        values = np.arange(low, high + 1, dtype=float)
        mass = np.asarray(distribution.pmf(values), dtype=float)
        total = mass.sum()
        settled = abs(total - 1) < _MASS_ERROR and total - before < _NEGLIGIBLE
        if settled or (low, high) == (least, most):
            beyond = np.minimum(mass.cumsum(), mass[::-1].cumsum()[::-1])
            return Cells.points(values, mass).select(beyond >= _NEGLIGIBLE)
        before = total
    cells, rest = Cells.points(values, mass), 1 - total
    if rest < _MASS_ERROR and low > least or rest < _NEGLIGIBLE:
        return cells
    if rest > _FAR_TAIL or low > least:
        return None
    far = max((mean - cells.total) / rest, high + 1)
    return Cells.join([cells, Cells(*np.array([[high + 1], [most], [rest], [far]]))])


def _discrete(distribution: Any, mean: float) -> Cells | None:
    base, loc = _unshifted(distribution)
    if hasattr(base, "xk"):
        cells = Cells.points(np.asarray(base.xk, float), np.asarray(base.pk, float))
    elif (listed := _lattice(base, mean - loc)) is not None:
        cells = listed
    elif _by_search(base, "_cdf") or not hasattr(base, "ppf"):
        raise InputError(
            f"The distribution has too many values to list, or its probabilities do "
            f"not add up to 1 over the {2 * _WIDEST:,} nearest its mean. Pass a "
            "continuous distribution, or a large sample."
        )
    else:
        return None
    total = cells.mass.sum()
    if not abs(total - 1) < _MASS_ERROR:
        raise _mismatch("total mass", total, 1)
    low, high, centre = cells.low + loc, cells.high + loc, cells.mean + loc
    return Cells.join([Cells(low, high, cells.mass / total, centre)])


def _quantile_function(distribution: Any) -> Callable[[Array], Array]:
    """Give scipy's own, or where each value is a search, one through a few of them."""
    ppf = distribution.ppf if hasattr(distribution, "ppf") else distribution.icdf
    if not (_is_a(distribution, "rv_continuous") and _by_search(distribution, "_ppf")):
        return ppf
    anchors = ppf(special.ndtr(np.linspace(-_REACH, _REACH, _SEARCHES)))
    ends = ppf([0, 1])
    # The von Mises CDF goes on round the circle.
    past = (
        np.nextafter(ends[1], -np.inf)
        if ends[1] < np.inf
        else 2 * anchors[-1] - anchors[0]
    )
    total = 1 if _family(distribution).name == "vonmises" else distribution.cdf(past)
    if not abs(total - 1) < _FAR_TAIL:
        raise _mismatch("total mass", total, 1)
    x = np.linspace(anchors[:-1], anchors[1:], _BETWEEN, axis=1).ravel()
    scores = special.ndtri(distribution.cdf(x))
    scores, first = np.unique(np.maximum.accumulate(scores), return_index=True)
    curve = interpolate.PchipInterpolator(scores, x[first])

    def interpolated(levels: Array) -> Array:
        values = curve(np.clip(special.ndtri(levels), scores[0], scores[-1]))
        return np.select([levels == 0, levels == 1], ends, values)

    return interpolated


def _excess(quantiles: Array) -> float:
    """Give the mean excess over the last of those 100p, 10p and p from an end."""
    inner, outer = np.abs(np.diff(quantiles))
    power = np.log10(outer / inner) if min(inner, outer) > 0 else 0.0
    if power > _NO_MEAN_POWER:
        raise InputError(_NO_MEAN)
    return float(outer / (1 - max(power, 0)))


def _continuous(distribution: Any, mean: float) -> Cells:
    ppf = _quantile_function(distribution)
    cuts = np.r_[0, special.ndtr(np.linspace(-_REACH, _REACH, 4001)), 1]
    bounds, mass = np.asarray(ppf(cuts), dtype=float), np.diff(cuts)
    means = np.array(ppf((cuts[:-1] + cuts[1:]) / 2), dtype=float)
    if not np.isfinite(np.r_[means, bounds[1:-1]]).all():
        raise _mismatch("mean", np.nan, mean)
    bends = np.r_[0, bounds[1:-2] - 2 * means[1:-1] + bounds[2:-1], 0]
    means += bends / 6  # Simpson
    far = cuts[1] * np.array([100, 10, 1])
    room = [
        _END_SLACK * _excess(ppf(levels)) if np.isinf(bounds[end]) else 0.0
        for end, levels in ((0, far), (-1, 1 - far))
    ]
    lacking = mean - mass @ means
    if abs(lacking) > 1e-9 * (mass @ np.abs(means)):
        # It belongs to the far end of a heavy tail, or else to cells that span a gap.
        end = -1 if lacking > 0 else 0
        means[end] += np.clip(lacking / mass[end], -room[0], room[1])
        if (doubt := mass @ np.abs(bends)) > 0:
            means += (mean - mass @ means) * np.abs(bends) / doubt
            means = np.clip(means, bounds[:-1], bounds[1:])
    return Cells.join([Cells(bounds[:-1], bounds[1:], mass, means)])


def _cells(distribution: Any) -> Cells:
    mean = distribution.mean()
    if np.ndim(mean):
        raise InputError(
            "distribution has arrays as parameters; give it one number for each."
        )
    if not np.isfinite(mean := float(mean)):
        raise InputError(_NO_MEAN)
    kinds = ("rv_discrete", "DiscreteDistribution")
    discrete = any(_is_a(distribution, kind) for kind in kinds)
    cells = _discrete(distribution, mean) if discrete else None
    cells = cells or _continuous(distribution, mean)
    deviation = cells.mass @ np.abs(cells.mean - cells.total)
    if deviation and not abs(cells.total - mean) <= _MEAN_ERROR * deviation:
        raise _mismatch("mean", cells.total, mean)
    return cells


def fill_distribution(distribution: Any) -> tuple[Cells, str]:
    """Give the cells of a distribution, and its name."""
    unfrozen = getattr(distribution, "numargs", 0) or isinstance(distribution, type)
    if unfrozen or not is_distribution(distribution):
        raise InputError(
            "distribution must be a frozen scipy distribution, such as "
            f"scipy.stats.lognorm(0.6, scale=30); got {distribution!r:.60}."
        )
    try:
        with np.errstate(all="ignore"):
            cells = _cells(distribution)
    except InputError:
        raise
    except (ArithmeticError, RuntimeError, ValueError) as error:
        raise InputError(
            f"scipy could not evaluate the distribution: {str(error).rstrip('.')}. "
            "Check its parameters, or pass a large sample from it."
        ) from error
    if hasattr(distribution, "ppf"):
        name = getattr(_family(distribution), "name", "given")
    else:
        name = type(distribution).__name__
    return cells, "given" if name.endswith("Distribution") else name
