"""Strata, sampling fractions and replicate weights."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

import ucreg
from ucreg import AmbiguousInputError, InputError, Marginal

from ..simulate import FORMULA, people, text_of


def sample(n_strata=15, per_stratum=2, size=12, seed=0):
    """Draw a weighted sample whose strata and clusters both differ in the target."""
    rng, n_clusters = np.random.default_rng(seed), n_strata * per_stratum
    frame, cluster = people(n_clusters * size, rng), np.arange(n_clusters).repeat(size)
    stratum = cluster // per_stratum
    effects = 2 * stratum / n_strata + 0.4 * rng.standard_normal(n_clusters)[cluster]
    return frame.assign(
        y=np.exp(0.3 * (frame.y + effects)),
        stratum=stratum,
        psu=cluster % per_stratum,
        cluster=cluster,
        w=10 + 5.0 * (stratum % 3) + 5 * frame.x3,
        units=per_stratum * (2.0 + stratum % 4),
        young=frame.x2 < 0.3,
    )


FRAME = sample()
SIGNS = linalg.hadamard(16)[1:]


def replicates(kind, frame=FRAME):
    """Give replicate weights for two clusters a stratum, and their scale."""
    half = SIGNS[frame.stratum] * (1 - 2 * frame.psu.to_numpy())[:, None]
    if kind == "jackknife":
        factors, scale = (
            30 / 29 * (frame.cluster.to_numpy()[:, None] != range(30)),
            29 / 30,
        )
    elif kind == "sdr":
        own, following = (SIGNS[(frame.cluster + k) % 15] for k in (0, 1))
        factors, scale = 1 + (own - following) / 2**1.5, 4 / 16
    else:
        fay = {"brr": 0, "fay": 0.5, "negative": -0.2}[kind]
        factors, scale = 1 + (1 - fay) * half, 1 / (16 * (1 - fay) ** 2)
    columns = pd.DataFrame(factors * frame.w.to_numpy()[:, None], frame.index)
    return columns.rename(columns=lambda k: f"r{k + 1}"), scale


def model(frame=FRAME, formula=FORMULA, kind=ucreg.UncoupledOLS, each=2, **options):
    pairs = ucreg.uncouple(frame, "y", each * len(frame), rng=0)[2]
    target = options.pop("target", Marginal.from_sample(frame.y, weights=frame.w))
    options = {"weights": "w", "same_units": True} | options
    return kind.from_formula(formula, frame.drop(columns="y"), target, pairs, **options)


def fit(*args, method="latent", **options):
    stated = {"noise": 0} if method == "latent" else {}
    return model(*args, **options).fit(method=method, cov_type="sandwich", **stated)


def by_svy(design, subset, frame=FRAME, method="taylor", family="gaussian"):
    svy, polars = pytest.importorskip("svy"), pytest.importorskip("polars")
    peer = svy.Sample(polars.from_pandas(frame), svy.Design(wgt="w", **design))
    where = polars.col("young") if subset else None
    terms = ["x1", "x2", "x3"]
    found = peer.glm.fit("y", x=terms, where=where, method=method, family=family)
    return np.array([[c.est, c.se] for c in found.coefs]).T


LINEARISED = [
    ({}, {}),
    ({"groups": "cluster"}, {"psu": "cluster"}),
    ({"strata": "stratum"}, {"stratum": "stratum"}),
    ({"strata": "stratum", "groups": "psu"}, {"stratum": "stratum", "psu": "cluster"}),
    (
        {"strata": "stratum", "groups": "psu", "fpc": "units"},
        {"stratum": "stratum", "psu": "cluster", "pop_size": "units"},
    ),
]


@pytest.mark.parametrize("subset", [None, "young"])
@pytest.mark.parametrize(("ours", "theirs"), LINEARISED)
def test_with_every_row_measured_it_is_svy(ours, theirs, subset):
    found = fit(method="ra", known=FRAME.y, subset=subset, **ours)
    assert_allclose([found.params, found.bse], by_svy(theirs, subset), rtol=1e-7)


def test_so_are_a_glm_and_latent():
    ours, theirs = LINEARISED[-1]
    options = {"kind": ucreg.UncoupledGLM, "family": "poisson", "subset": "young"}
    found = fit(known=FRAME.y, **options, **ours)
    expected = by_svy(theirs, "young", family="poisson")
    assert_allclose([found.params, found.bse], expected, rtol=1e-6)


@pytest.mark.parametrize("subset", [None, "young"])
@pytest.mark.parametrize("kind", ["jackknife", "brr", "fay", "sdr", "negative"])
def test_replicate_weights_give_what_refitting_would(kind, subset):
    columns, scale = replicates(kind)
    design = {"replicate_weights": columns, "replicate_scale": scale}
    found = fit(method="ra", known=FRAME.y, subset=subset, **design)
    rows = FRAME.young if subset else FRAME.w > 0
    x, y = np.c_[np.ones(rows.sum()), FRAME[rows][["x1", "x2", "x3"]]], FRAME.y[rows]
    weights = np.c_[FRAME.w, columns][rows].T
    full, *others = (np.linalg.solve(x.T * w @ x, w * y @ x) for w in weights)
    assert_allclose(found.params, full)
    assert_allclose(found.bse**2, scale * np.sum((others - full) ** 2, axis=0))


@pytest.mark.parametrize("kind", ["jackknife", "fay", "sdr"])
def test_a_replicated_mean_of_a_subset_is_svy_s(kind):
    svy, polars = pytest.importorskip("svy"), pytest.importorskip("polars")
    columns, scale = replicates(kind)
    how = {"jackknife": svy.JackknifeWgts, "fay": svy.BrrWgts, "sdr": svy.SdrWgts}[kind]
    own = {"fay_coef": 0.5} if kind == "fay" else {}
    design = svy.Design(
        wgt="w", rep_wgts=how(prefix="r", n_reps=columns.shape[1], **own)
    )
    peer = svy.Sample(polars.from_pandas(FRAME.join(columns)), design).estimation.mean(
        "y", where=polars.col("young"), method="replication", variance_center="estimate"
    )
    ours = {"replicate_weights": columns, "replicate_scale": scale, "subset": "young"}
    found = fit(FRAME, "y ~ 1", method="ra", known=FRAME.y, **ours)
    expected = peer.estimates[0].est, peer.estimates[0].se
    assert_allclose([*found.params, *found.bse], expected)


STRATIFIED = {"strata": "stratum", "groups": "psu"}


@pytest.mark.usefixtures("unwarned")
@pytest.mark.parametrize("formula", ["I(y < 1.1) ~ 1", FORMULA])
def test_latent_s_errors_approach_the_linked_design_s(formula):
    frame = sample(20, 4, 10)
    hidden = fit(frame, formula, each=20, **STRATIFIED)
    measured = fit(frame, formula, known=frame.y, **STRATIFIED)
    assert (hidden.bse / measured.bse).between(1, 1.12).all()


@pytest.mark.parametrize("method", ["latent", "ra", "tt"])
def test_balanced_replicates_agree_with_the_design_that_they_come_from(method):
    columns, scale = replicates("fay")
    replicated = fit(method=method, replicate_weights=columns, replicate_scale=scale)
    stated = fit(method=method, **STRATIFIED)
    assert_allclose(replicated.params, stated.params)
    assert_allclose(replicated.bse, stated.bse, rtol=0.12)
    assert "t on 15 df" in replicated.summary().as_text()


def test_the_degrees_of_freedom_are_the_design_s_and_the_summary_shows_them():
    whole = fit(method="ra", fpc="units", **STRATIFIED)
    text = text_of(whole)
    assert "15 strata, finite-population correction, 15 df" in text
    assert "t on 15 df" in text
    frame = sample(20, 3, 5)
    part = fit(frame, method="ra", subset=frame.stratum < 12, **STRATIFIED)
    assert "t on 24 df" in part.summary().as_text()


@pytest.mark.usefixtures("unwarned")
@pytest.mark.parametrize("method", ["latent", "ra"])
def test_a_census_keeps_the_error_of_the_answers(method):
    frame, errors, reported = people(400, 0), [], []
    stated = {"noise": 0, "error_rate": 0, "index": "linear", "shape": "normal"}
    stated = stated if method == "latent" else {}
    for seed in range(50):
        parts = ucreg.uncouple(frame, "y", 600, rng=seed)
        made = ucreg.UncoupledOLS.from_formula(FORMULA, *parts, same_units=True, fpc=1)
        found = made.fit(method, cov_type="sandwich", **stated)
        errors.append(found.params.iloc[1:])
        reported.append(found.bse.iloc[1:])
    ratio = np.mean(reported, axis=0) / np.std(errors, axis=0, ddof=1)
    monte_carlo_error = 1 / np.sqrt(2 * 49 * len(ratio))
    assert ratio.mean() == pytest.approx(1, abs=3 * monte_carlo_error)


@ucreg.confirm("fpc-against-weights")
@pytest.mark.parametrize(("method", "most"), [("latent", 1.03), ("ra", 1.15)])
def test_a_take_all_stratum_keeps_the_error_of_its_answers(method, most):
    """It gains a little, as the rows that it is compared with were sampled."""
    frame = people(600, 0).assign(all=lambda f: f.index < 200)
    frame["w"] = np.where(frame["all"], 1.0, 10)
    mixed, census = (
        fit(frame, method=method, strata="all", subset="all", fpc=fractions).bse
        for fractions in (1 / frame.w, np.int64(1))
    )
    assert (mixed / census).iloc[1:].between(0.99, most).all()


@pytest.mark.parametrize("method", ["latent", "ra"])
def test_a_correction_that_replicates_have_built_in_counts_once(method):
    columns, scale = replicates("fay")
    built_in = {"replicate_weights": columns, "replicate_scale": 0.6 * scale}
    found = fit(FRAME, "y ~ 1", method=method, **built_in)
    stated = fit(FRAME, "y ~ 1", method=method, fpc=0.4, **STRATIFIED)
    assert_allclose(found.bse, stated.bse, rtol=0.05)


@ucreg.confirm("fpc-against-weights")
def test_the_conditional_mean_keeps_its_error_in_a_census():
    plain, census = (
        fit(fpc=fpc).get_prediction(FRAME[:5], which="mean").summary_frame().mean_se
        for fpc in (None, 1)
    )
    assert_allclose(census, plain, rtol=0.02)


def test_a_stratum_with_one_cluster_is_named_unless_it_was_certain():
    frame = (
        sample(20, 2, 5).query("cluster != 7").assign(stratum=lambda f: f.stratum + 100)
    )
    with pytest.raises(InputError, match="one cluster in 103.*Merge.*fpc=1"):
        model(frame, **STRATIFIED)
    certain = fit(frame, fpc=1.0 * (frame.stratum == 103), **STRATIFIED)
    assert np.isfinite(certain.bse).all()


COLUMNS, SCALE = replicates("fay")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"strata": FRAME.stratum.mask(FRAME.index == 5)},
            "strata.*nan in row 5",
        ),
        ({"fpc": FRAME.w, "strata": "stratum"}, "fpc varies within"),
        ({"fpc": 1.5 + 0 * FRAME.w, **STRATIFIED}, "counts.*2.*were sampled"),
        ({"fpc": -0.1}, "fpc.*not negative"),
        ({"subset": FRAME.psu == 0, **STRATIFIED}, "no degrees of freedom"),
        ({"replicate_weights": COLUMNS}, "go together"),
        ({"replicate_scale": 0.25}, "go together"),
        ({"replicate_weights": "w", "replicate_scale": 1}, "two or more"),
        (
            {"replicate_weights": COLUMNS, "replicate_scale": [1, 2]},
            "got 16 and 1.0, 2.0",
        ),
        ({"replicate_weights": COLUMNS / 15, "replicate_scale": SCALE}, "its scale"),
        ({"replicate_weights": COLUMNS[1:], "replicate_scale": SCALE}, "to data.index"),
        (
            {"replicate_weights": COLUMNS.mask(COLUMNS < 6), "replicate_scale": SCALE},
            "missing or infinite",
        ),
        (
            {"replicate_weights": COLUMNS, "replicate_scale": SCALE, "groups": "psu"},
            "already carry the design",
        ),
    ],
)
def test_bad_designs_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        model(**options)


def test_a_scale_that_forgets_fay_s_factor_gets_a_warning():
    with pytest.raises(AmbiguousInputError, match="0.25 times the variance"):
        model(replicate_weights=COLUMNS, replicate_scale=1 / 16)


def test_replicates_may_be_names_a_shuffled_frame_or_an_array():
    given = list(COLUMNS), COLUMNS.sample(frac=1, random_state=0), COLUMNS.to_numpy()
    frame, scale = FRAME.join(COLUMNS), [SCALE] * 16
    first, *others = (
        fit(frame, method="ra", replicate_weights=form, replicate_scale=scale).bse
        for form in given
    )
    assert_allclose(others, [first] * 2)


@pytest.mark.parametrize("method", ["ra", "latent"])
@pytest.mark.parametrize("top_code", [None, 2.4])
def test_a_target_s_own_design_gives_its_mean_the_design_s_error(method, top_code):
    other = sample(20, 3, 20, seed=1)
    design = {"weights": other.w, "groups": other.psu, "strata": other.stratum}
    mean = np.average(other.y, weights=other.w) if top_code else None
    target = Marginal.from_sample(other.y, top_code=top_code, mean=mean, **design)
    found = fit(FRAME, "y ~ 1", method=method, target=target, same_units=False)
    expected = fit(other, "y ~ 1", method="ra", known=other.y, **STRATIFIED)
    assert_allclose(found.bse, expected.bse, rtol=0.08)
    assert "t on 40 df" in found.summary().as_text()


def test_a_stated_size_sets_the_target_s_error():
    values, counts = np.arange(5.0), np.array([100, 300, 300, 200, 100])
    frame = people(300, 0, "ratings").assign(w=1.0)
    options = {"method": "ra", "same_units": False, "weights": None}
    table = Marginal.from_sample(values, weights=counts, n=1000)
    found = fit(frame, "y ~ 1", target=table, **options)
    assert_allclose(found.bse, values.repeat(counts).std() / 1000**0.5, rtol=0.01)
    with pytest.raises(InputError, match="n= cannot be combined"):
        Marginal.from_sample(FRAME.y, groups=FRAME.cluster, n=100)
    with pytest.raises(InputError, match="a cluster for every value"):
        Marginal.from_sample(FRAME.y, groups=FRAME.cluster.mask(FRAME.cluster == 3))
    effective = Marginal.from_sample(FRAME.y, weights=FRAME.w, n=FRAME.young.sum())
    assert "of 360 ranked" in fit(target=effective, subset="young").summary().as_text()
    with pytest.raises(InputError, match="groups .* must have the length"):
        Marginal.from_sample(FRAME.y, groups=FRAME.cluster[1:])
