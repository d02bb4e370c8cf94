"""Findings on whom the target describes, and on its own sampling error."""

import numpy as np

import ucreg
from ucreg import Marginal

from ..simulate import FORMULA, linked, people, point, trial_of_villages

FRAME = people(1000, 0, "lognormal")
DATA, TARGET, PAIRS = ucreg.uncouple(FRAME, "y", 3000, rng=0)


def finding(check, data=DATA, target=TARGET, formula=FORMULA, **options):
    model = ucreg.UncoupledOLS.from_formula(formula, data, target, PAIRS, **options)
    found = point(model)._checks[check].finding
    return found and found.code


def test_a_small_target_is_a_finding_however_it_is_small():
    few_clusters = Marginal.from_sample(FRAME.y, groups=FRAME.index % 8)
    for target in (TARGET[:30], Marginal.from_sample(TARGET, n=50), few_clusters):
        assert finding("target_size", target=target) == "small-target"
    assert not finding("target_size", target=TARGET[:150])


@ucreg.confirm("nonrandom-pairs")
def test_the_intercept_of_clustered_rows_needs_the_target_s_clusters():
    frame, pairs = trial_of_villages(40, 8, 0)

    def found(target):
        options = {"groups": "village", "same_units": True}
        model = ucreg.UncoupledOLS.from_formula(
            "y ~ x1", frame, target, pairs, **options
        )
        return bool(point(model, "latent", noise=0)._checks["target_clusters"].finding)

    assert found(frame.y)
    assert not found(Marginal.from_sample(frame.y, groups=frame.village))


def test_a_logarithm_s_intervals_allow_for_the_lowest_bracket():
    frame = FRAME.assign(y=FRAME.y + 0.5)
    edges = [0, 1.5, 1.8, 2.2, 3, np.inf]
    counts = np.histogram(frame.y, edges)[0]
    table = Marginal.from_brackets(edges, counts, mean=frame.y.mean())
    logged = f"np.log(y) ~{FORMULA.split('~')[1]}"
    fit = ucreg.UncoupledOLS.from_formula(logged, DATA, table, PAIRS).fit(
        "latent", rng=0
    )
    assert linked(frame, logged).between(*fit.conf_int().to_numpy().T).all()
    assert "lowest bracket" in fit._checks["tails"].finding.message
    assert not finding("tails", target=table)


def test_a_left_side_need_not_be_defined_beyond_a_guessed_bottom():
    table = Marginal.from_quantiles({0.1: -1, 0.3: 0, 0.5: 0.6, 0.9: 2})
    shift = 0.5 - table._distribution.values[0]
    formula = f"np.log(y + {shift}) ~ x1"
    assert finding("tails", target=table, formula=formula) == "assumed-tail"
