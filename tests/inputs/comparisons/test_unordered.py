"""Best-worst and top-few questions, on simulated answers."""

import numpy as np
import pandas as pd
import pytest

import ucreg

from ...simulate import FORMULA, SD_Y, linked, people, ranked, slope_ratio


def study(seed, n=400, noise=0.5):
    """Give people, and each one's place in lists of five."""
    rng, frame = np.random.default_rng([seed, 1]), people(n, seed)
    shown = rng.random((n, n)).argsort(axis=1)[:, :5]
    seen = frame["y"].to_numpy()[shown] + noise * SD_Y * rng.normal(size=shown.shape)
    place = (-seen).argsort(axis=1).argsort(axis=1).ravel() + 1
    return frame, pd.DataFrame(
        {"task": np.repeat(np.arange(n), 5), "id": shown.ravel(), "place": place}
    )


def read(lists, ranks):
    lists = lists.assign(rank=np.array(ranks)[lists["place"] - 1])
    how = {"item": "id", "rank": "rank", "by": "task", "larger_rank_is": "lower"}
    return ucreg.pairs_from_rankings(lists, **how)


def model(frame, pairs):
    return ucreg.UncoupledOLS.from_formula(
        FORMULA, frame, frame["y"], pairs, same_units=True
    )


@pytest.mark.usefixtures("unwarned")
@pytest.mark.parametrize(
    ("ranks", "keep_ties"),
    [([1, 2, 2, 2, 3], False), ([1, 2, 2, 2, 3], True), ([1, 2, 3, 3, 3], True)],
)
def test_the_linked_slopes_and_honest_errors(ranks, keep_ties):
    ratios, z = [], []
    for seed in range(10):
        frame, lists = study(seed)
        pairs = read(lists, ranks)
        fit = model(frame, pairs[keep_ties | ~pairs["tie"]]).fit(
            "latent", n_boot=99, rng=0
        )
        ratios.append(slope_ratio(fit.params, linked(frame), frame))
        z.extend((fit.params[1:] - [0.8, -0.4, 0.6]) / fit.bse[1:])
    assert np.mean(ratios) == pytest.approx(1, abs=0.04)
    assert 0.65 < np.sqrt(np.mean(np.square(z))) < 1.35


@pytest.mark.parametrize("shape", ["binary", "rare", "count", "ratings"])
@pytest.mark.parametrize("size", [3, 8])
def test_real_ties_are_not_taken_for_piles(shape, size):
    frame = people(200, 0, shape)
    pairs = ranked(frame["y"] + 1, 40, size, 0, 0)
    assert pairs["tie"].any() and not model(frame, pairs)._inputs.problem.piled
