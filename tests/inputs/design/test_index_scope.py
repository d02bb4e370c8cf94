"""Where an index formula finds its names."""

import gc
import pickle
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ucreg

from ...simulate import people, point

PARTS = ucreg.uncouple(people(200), "y", 600, rng=0)


def made_elsewhere(**options):
    def sq(x):
        return x**2

    return ucreg.UncoupledOLS.from_formula("y ~ x1", *PARTS, **options)


@pytest.mark.parametrize("options", [{}, {"eval_env": {"sq": np.square}}])
def test_it_has_the_model_s_scope(options):
    model = made_elsewhere(**options)
    plain, named = (
        point(model, "latent", index_formula=f) for f in ("I(x2**2)", "sq(x2)")
    )
    assert_allclose(named.params, plain.params)


def test_after_pickling_only_the_formulas_columns_are_left():
    model = pickle.loads(pickle.dumps(made_elsewhere()))
    with pytest.raises(ucreg.InputError, match="no column 'x2'. It has 'x1'"):
        point(model, "latent", index_formula="x2")


def test_a_model_does_not_keep_the_one_before_it_alive():
    model = ucreg.UncoupledOLS.from_formula("y ~ x1", *PARTS)
    first = weakref.ref(model)
    model = ucreg.UncoupledOLS.from_formula("y ~ x2", *PARTS)
    locals()  # Before Python 3.13, this refreshes the frame's copy of its names.
    gc.collect()
    assert first() is None
