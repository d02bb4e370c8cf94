"""Each method's distance from the linked slopes, on real wages, assets and arrests."""

from ..simulate import linked, model_of, point, real, slope_error
from .common import headline, repeat, rms, show

REPEATS = 16
CASES = [
    ("wage1", 526, 2000, 0.0),
    ("401ksubs", 2000, 10_000, 0.0),
    ("401ksubs", 2000, 10_000, 0.1),
    ("nettfa", 2000, 10_000, 0.0),
    ("crime1", 1000, 15_000, 0.0),
]
METHODS = ("ra", "tt", "latent")


def trial(rng, name, n_rows, n_pairs, flipped):
    frame, formula, _ = real(name)
    frame = frame.sample(n_rows, random_state=rng)
    model = model_of(frame, n_pairs, rng, formula, flipped)
    truth = linked(frame, formula)
    return [slope_error(point(model, m).params, truth, frame) for m in METHODS]


def run(options):
    rows = []
    for case in CASES:
        errors = 100 * rms(repeat(options, trial, *case))
        rows.append(
            {"data": case[0], "rows": case[1], "pairs": case[2], "flipped": case[3]}
            | {f"{m} %": error for m, error in zip(METHODS, errors, strict=True)}
        )
    table = show(rows, 1)
    for method in METHODS:
        headline(f'Small studies of pairs, by `"{method}"`', table[f"{method} %"] / 100)
