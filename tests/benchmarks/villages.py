"""Neighbours' rankings in Indonesia, alone and corrected by measured households."""

import itertools
from unittest import mock

import numpy as np
import pandas as pd
import statsmodels.api as sm

import ucreg
from ucreg._estimators.latent import posteriors

from ..simulate import answer, covers, linked, model_of, people, point, slope_error
from .common import repeat, rms, show

REPEATS = 200
FEATURES = (
    "size + head_high_school + head_male + hard_floor + toilet + tv + motorcycle + "
    "refrigerator"
)
FORMULA = f"np.log(consumption) ~ {FEATURES}"


def read(folder):
    households = pd.read_csv(folder / "households.csv", index_col="household")
    lists = pd.read_csv(folder / "rankings.csv")
    lists = lists.drop_duplicates(["hamlet", "rater", "household"], keep=False)
    pairs = ucreg.pairs_from_rankings(
        lists,
        item="household",
        rank="rank",
        by=["hamlet", "rater"],
        larger_rank_is="higher",
    )
    return households, pairs


@ucreg.confirm("nonrandom-pairs")  # The bias of pairs inside hamlets is measured here.
def model_for(households, pairs, **options):
    return ucreg.UncoupledOLS.from_formula(
        FORMULA,
        households,
        households["consumption"],
        pairs,
        groups="hamlet",
        same_units=True,
        unknown_ids="drop",
        **options,
    )


_SOLVED = {}


def fit_reusing(model, key, rng, **options):
    """Fit, solving the latent model once for each key: it never sees `known`."""
    solve = posteriors.solve

    def once(problem, given):
        if key not in _SOLVED:
            _SOLVED[key] = solve(problem, given)
        return _SOLVED[key]

    with mock.patch.object(posteriors, "solve", once):
        return model.fit("latent", rng=rng, **options)


def hamlet_means(households):
    return households.groupby("hamlet")["consumption"].mean()


def in_true_order(households, pairs):
    """Give the same lists, as raters who knew each consumption would order them."""
    ends = np.array(
        [households.index.get_indexer(pairs[side]) for side in ("higher", "lower")]
    )
    found = (ends >= 0).all(axis=0)
    true = answer(households["consumption"], *ends[:, found])
    return true.assign(list_id=pairs["list_id"].to_numpy()[found])


def uncorrected(households, orders, truth):
    rows, slopes = [], {"linked": truth}
    for order, answers in orders.items():
        model = model_for(households, answers)
        fits = {m: model.fit(m, cov_type="none") for m in ("ra", "tt", "latent")}
        means = hamlet_means(households)
        model = model_for(households, answers, target_by="hamlet", group_means=means)
        fits["means"] = model.fit("latent", cov_type="none")
        for method, fit in fits.items():
            slopes[f"{method}, {order}"] = fit.params
            rows.append(
                {
                    "order": order,
                    "method": method,
                    "slope error": slope_error(fit.params, truth, households),
                    "findings": ", ".join(f.code for f in fit.diagnostics.findings),
                }
            )
    show(rows, 2)
    show(pd.DataFrame(slopes).reset_index(names=""), 2)


def fires(fit):
    return "rater-bias" in [finding.code for finding in fit.diagnostics.findings]


def village_trial(rng, order, share, households, pairs, truth):
    known = households["consumption"].sample(frac=share, random_state=rng)
    means = {"target_by": "hamlet", "group_means": hamlet_means(households)}
    with_pairs, with_both = (
        fit_reusing(model_for(households, pairs, known=known, **options), key, rng)
        for options, key in (({}, order), (means, f"{order}, means"))
    )
    # The diagnostics are slow, so only some of the draws run them.
    checked = rng.random() < 0.06
    errors = {
        "alone": linked(households.loc[known.index], FORMULA),
        "with pairs": with_pairs.params,
        "with means": with_means_only(households, known),
        "with both": with_both.params,
    }
    return {name: slope_error(b, truth, households) for name, b in errors.items()} | {
        "cover, pairs": covers(with_pairs, truth).drop("Intercept").mean(),
        "cover, both": covers(with_both, truth).drop("Intercept").mean(),
        "rater-bias": fires(with_pairs) if checked else np.nan,
    }


def with_means_only(households, known):
    """Regress deviations from the hamlets' log means, and predict for everyone."""
    level = np.log(hamlet_means(households))[households["hamlet"]].to_numpy()
    features = households[FEATURES.split(" + ")]
    inside = features - features.groupby(households["hamlet"]).transform("mean")
    gaps = (np.log(known) - pd.Series(level, households.index)).dropna()
    fit = sm.OLS(gaps, sm.add_constant(inside.loc[gaps.index])).fit()
    predicted = level + fit.predict(sm.add_constant(inside))
    return sm.OLS(predicted, sm.add_constant(features)).fit().params


def fair_trial(rng, shape, n_known):
    frame = people(1000, rng, shape)
    known = frame.y.sample(n_known, random_state=rng)
    model = model_of(frame, 3000, rng, known=known, same_units=True)
    return {"rater-bias": fires(point(model, "latent"))}


def corrected(options, households, orders, truth):
    rows = []
    for order, share in itertools.product(orders, (0.05, 0.1)):
        answers = orders[order][["higher", "lower", "tie", "list_id"]]
        answers = answers.assign(list_id=pd.factorize(answers["list_id"])[0])
        runs = repeat(options, village_trial, order, share, households, answers, truth)
        runs = pd.DataFrame(runs).astype(float)
        errors = runs[["alone", "with pairs", "with means", "with both"]].apply(rms)
        rows.append(
            {"order": order, "measured": share}
            | runs.mean().to_dict()
            | errors.to_dict()
        )
    show(rows, title="Villages: slope error, coverage, and how often rater-bias fires")


def fair_raters(options):
    rows = []
    for shape in ("normal", "lognormal", "count"):
        for n_known in (20, 100):
            runs = pd.DataFrame(repeat(options, fair_trial, shape, n_known))
            rows.append({"target": shape, "measured": n_known} | runs.mean().to_dict())
    show(rows, title="Simulated: unbiased raters, 1,000 rows, 3,000 random pairs")


def run(options):
    households, pairs = read(options.data / "villages")
    orders = {"raters'": pairs, "true": in_true_order(households, pairs)}
    truth = linked(households, FORMULA)
    uncorrected(households, orders, truth)
    corrected(options, households, orders, truth)
    fair_raters(options.scaled(1 / 2))
