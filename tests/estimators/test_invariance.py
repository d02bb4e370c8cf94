from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ucreg

from ..simulate import FORMULA, linked, model_of, people, point

pytestmark = pytest.mark.parametrize("method", ["ra", "tt", "latent"])
#: A continuous target and a tied one, which have different latent engines.
shapes = pytest.mark.parametrize("shape", ["lognormal", "count"])
#: A scale and a shift.
UNITS = [(1e-6, 1e4), (1e6, -3.7)]


def study(shape):
    return ucreg.uncouple(people(200, 0, shape), "y", 800, rng=0)


def fitted(method, *parts):
    model = ucreg.UncoupledOLS.from_formula(FORMULA, *parts)
    return point(model, method).params.to_numpy()


@cache
def expected(method, shape):
    return fitted(method, *study(shape))


@shapes
def test_order_of_rows_target_and_pairs(method, shape):
    shuffled = [part.sample(frac=1, random_state=0) for part in study(shape)]
    assert_allclose(fitted(method, *shuffled), expected(method, shape), atol=1e-6)


@shapes
def test_relabelled_ids(method, shape):
    data, target, pairs = study(shape)
    names = np.array([f"p{k}" for k in np.random.default_rng(0).permutation(len(data))])
    renamed = pairs.assign(higher=names[pairs.higher], lower=names[pairs.lower])
    found = fitted(method, data.set_axis(names), target, renamed)
    assert_allclose(found, expected(method, shape))


@shapes
def test_affine_target(method, shape):
    data, target, pairs = study(shape)
    for scale, shift in UNITS:
        moved = fitted(method, data, scale * (target + shift), pairs) / scale
        assert_allclose(moved - [shift, 0, 0, 0], expected(method, shape), atol=1e-6)


@shapes
def test_affine_features(method, shape):
    data, target, pairs = study(shape)
    for scale, shift in UNITS:
        mixed = data.assign(x1=-scale * (data.x1 + 2 * data.x2 + shift))
        b = fitted(method, mixed, target, pairs)
        slope = -scale * b[1]
        back = [b[0] + slope * shift, slope, b[2] + 2 * slope, b[3]]
        assert_allclose(back, expected(method, shape), atol=1e-6)


@pytest.mark.parametrize("shape", ["lognormal", "count", "binary", "even"])
def test_bias_bound_holds_with_all_pairs(method, shape):
    frame = people(60, 0, shape)
    fit = point(model_of(frame, None), method)
    bound = fit.diagnostics.table["bias_bound"]
    assert ((fit.params - linked(frame)).abs() <= bound + 1e-7).all()


def test_slopes_and_standard_errors_survive_a_huge_mean(method):
    data, target, pairs = study("lognormal")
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
