"""Missing features, trials of villages, logarithms of tables."""

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from scipy import special

import ucreg

from ..simulate import draw, linked, real, slope_error, trial_of_villages
from .common import arguments, repeat, rms, show

OLS = ucreg.UncoupledOLS.from_formula


def missing(rng, population, pairs_a_row):
    """Hide one feature, for most of the poorest third and few of the rest."""
    frame, formula, column = draw(population, 4000, rng)
    chance = special.expit(12 * (0.3 - frame[column].rank(pct=True)))
    frame[formula.split()[2]] = frame[formula.split()[2]].mask(
        rng.random(4000) < chance
    )
    parts = ucreg.uncouple(frame, column, 4000 * pairs_a_row, rng=rng)
    fit = OLS(formula, *parts, same_units=True).fit("latent", cov_type="sandwich")
    truth = linked(frame, formula)
    return fit.params, truth, slope_error(fit.params, truth, frame.dropna())


def placebo(rng, across, told, same_units):
    frame, pairs = trial_of_villages(100, 8, rng, across)
    arms = frame.groupby("treated")
    target = {
        k: ucreg.Marginal.from_sample(arm.y, groups=arm.village if told else None)
        for k, arm in arms
    }
    options = {"target_by": "treated", "groups": "village", "same_units": same_units}
    model = OLS(
        "np.log(y) ~ treated + x1", frame.drop(columns="y"), target, pairs, **options
    )
    fit = model.fit("latent", cov_type="sandwich")
    by_village = {"cov_type": "cluster", "cov_kwds": {"groups": frame.village}}
    logged = frame.assign(y=np.log(frame.y))
    own = smf.ols("y ~ treated + x1", logged).fit(use_t=True, **by_village)
    rejected = (each.pvalues["treated"] < 0.05 for each in (fit, own))
    return *rejected, "target-clustering in" in fit.summary().as_text()


def logarithm(rng, population, lowest):
    """Fit logarithms from a table of the whole population, with its mean."""
    everyone, formula, column = real(population)
    everyone = everyone[everyone[column] > 0]
    frame = everyone.sample(3000, replace=True, random_state=rng, ignore_index=True)
    inner = everyone[column].quantile(np.linspace(lowest, 0.92, 6)).to_numpy()
    edges = np.unique(np.r_[0, inner, np.inf])
    counts = np.histogram(everyone[column], edges)[0]
    table = ucreg.Marginal.from_brackets(edges, counts, mean=everyone[column].mean())
    formula = formula.replace(column, f"np.log({column})", 1)
    data, _, pairs = ucreg.uncouple(frame, column, 9000, rng=rng)
    fit = OLS(formula, data, table, pairs).fit("latent", cov_type="sandwich")
    hits = linked(everyone, formula).between(*fit.conf_int().to_numpy().T)
    return hits.iloc[1:].mean(), bool(fit._checks["tails"].finding)


def main():
    options, rows = arguments(__doc__, 100), []
    few = type(options)(seed=options.seed, repeats=max(options.repeats // 8, 2))
    for case in ("income", 3), ("income", 8), ("census", 3), ("census", 8):
        fits, truths, errors = zip(*repeat(few, missing, *case), strict=True)
        mean, truth = pd.DataFrame(fits).mean(), pd.DataFrame(truths).mean()
        rows.append(
            {"population": case[0], "pairs a row": case[1], "slope error": rms(errors)}
            | {"of the mean fit": slope_error(mean, truth, real(case[0])[0])}
        )
    show(rows, title="A feature that is missing mostly for the poor")
    rows = []
    for case in [
        (False, False, True),
        (False, True, True),
        (False, True, False),
        (True, False, True),
    ]:
        rejected, own, found = np.mean(repeat(options, placebo, *case), axis=0)
        names = "pairs across villages", "target has groups=", "same_units"
        rows.append(
            dict(zip(names, case, strict=True))
            | {"rejected": rejected, "linked": own, "refused": found}
        )
    show(rows, title="Trials of 100 villages with no effect")
    rows = []
    for population in "income", "family income", "wage1":
        for lowest in 0.1, 0.3:
            hits, found = np.mean(repeat(few, logarithm, population, lowest), axis=0)
            rows.append(
                {"population": population, "in lowest bracket": lowest}
                | {"coverage": hits, "finding": found}
            )
    show(rows, title="Logarithms from a table of about seven brackets")


if __name__ == "__main__":
    main()
