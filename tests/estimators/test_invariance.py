import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import ucreg

from ..simulate import FORMULA, linked, model_of, people, point

pytestmark = [
    pytest.mark.parametrize("method", ["ra", "tt", "latent"]),
    pytest.mark.usefixtures("unwarned"),
]
seeds, shapes = (
    st.integers(0, 10_000),
    st.sampled_from(["normal", "lognormal", "count"]),
)
scales, shifts = st.floats(1e-6, 1e6), st.floats(-1e4, 1e4)


def study(seed, shape):
    return ucreg.uncouple(people(200, seed, shape), "y", 800, rng=seed)


def fitted(method, *parts, **options):
    model = ucreg.UncoupledOLS.from_formula(FORMULA, *parts)
    return point(model, method, **options).params.to_numpy()


@given(seeds, shapes)
def test_order_of_rows_target_and_pairs(method, seed, shape):
    parts = study(seed, shape)
    shuffled = [part.sample(frac=1, random_state=seed) for part in parts]
    assert_allclose(fitted(method, *shuffled), fitted(method, *parts), atol=1e-6)


@given(seeds, shapes)
def test_relabelled_ids(method, seed, shape):
    data, target, pairs = study(seed, shape)
    names = np.array(
        [f"p{k}" for k in np.random.default_rng(seed).permutation(len(data))]
    )
    renamed = pairs.assign(higher=names[pairs.higher], lower=names[pairs.lower])
    assert_allclose(
        fitted(method, data.set_axis(names), target, renamed),
        fitted(method, data, target, pairs),
    )


@given(seeds, shapes, scales, shifts)
@example(0, "lognormal", 1e-6, 1e4)
@example(0, "lognormal", 1e6, -3.7)
@example(0, "count", 1e-6, 1e4)
@example(0, "count", 1e6, -3.7)
def test_affine_target(method, seed, shape, scale, shift):
    data, target, pairs = study(seed, shape)
    moved = fitted(method, data, scale * (target + shift), pairs) / scale
    assert_allclose(
        moved - [shift, 0, 0, 0], fitted(method, data, target, pairs), atol=1e-6
    )


@given(seeds, shapes, scales, shifts, st.floats(-3, 3))
@example(0, "lognormal", 1e-6, 1e4, 2)
@example(0, "lognormal", 1e6, -3.7, 2)
@example(0, "count", 1e-6, 1e4, 2)
@example(0, "count", 1e6, -3.7, 2)
def test_affine_features(method, seed, shape, scale, shift, mix):
    data, target, pairs = study(seed, shape)
    # A curve in one feature is no curve in its mixture with another.
    options = {"index": "linear"} if mix and method == "latent" else {}
    mixed = data.assign(x1=-scale * (data.x1 + mix * data.x2 + shift))
    b = fitted(method, mixed, target, pairs, **options)
    slope = -scale * b[1]
    back = [b[0] + slope * shift, slope, b[2] + slope * mix, b[3]]
    assert_allclose(back, fitted(method, data, target, pairs, **options), atol=1e-6)


@given(seeds, st.sampled_from(["normal", "lognormal", "count", "binary", "even"]))
def test_bias_bound_holds_with_all_pairs(method, seed, shape):
    frame = people(80, seed, shape)
    fit = point(model_of(frame, None), method)
    assert (
        (fit.params - linked(frame)).abs() <= fit.diagnostics.table["bias_bound"] + 1e-7
    ).all()


def test_slopes_and_standard_errors_survive_a_huge_mean(method):
    data, target, pairs = study(0, "lognormal")
    far = data.assign(x1=data.x1 + 1e8)
    plain, moved = (
        ucreg.UncoupledOLS.from_formula(FORMULA, *parts, pairs).fit(
            method, n_boot=999, rng=0
        )
        for parts in ((data, target), (far, target + 1e8))
    )
    assert_allclose(moved.params.iloc[1:], plain.params.iloc[1:], rtol=1e-4)
    assert_allclose(moved.bse.iloc[1:], plain.bse.iloc[1:], rtol=1e-3)
    assert_allclose(
        moved.get_prediction(far).se_mean, plain.get_prediction(data).se_mean, rtol=1e-3
    )
