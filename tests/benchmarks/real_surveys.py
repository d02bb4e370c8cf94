"""Four surveys with real raters: uncorrected, and corrected by measured rows."""

import numpy as np
import pandas as pd
import patsy

import ucreg

from . import villages
from .common import headline, repeat, rms, show

REPEATS = 150


def ranked(lists, item, by, larger_rank_is):
    how = {"item": item, "rank": "rank", "by": by, "larger_rank_is": larger_rank_is}
    return ucreg.pairs_from_rankings(lists, **how)


def movies(folder):
    items = pd.read_csv(folder / "movies" / "items.csv", index_col="id")
    pairs = pd.read_csv(folder / "movies" / "answers.csv")
    pairs["higher_first"] = pairs["higher"] == pairs["first"]
    formula = "stars ~ vader + np.log(words) + negation + exclaim + but"
    return formula, items, items["stars"], pairs, {}


def beans(folder):
    plots = pd.read_csv(folder / "beans" / "items.csv", index_col="id")
    lists = pd.read_csv(folder / "beans" / "answers.csv").query("question == 'Yield'")
    means = plots.groupby("farm")["grain_yield"].mean()
    options = {"groups": "farm", "target_by": "farm", "group_means": means}
    formula = "grain_yield ~ hundred_seed_weight + percent_survival + length"
    return (
        formula,
        plots,
        plots["grain_yield"],
        ranked(lists, "id", "list", "lower"),
        options,
    )


def hamlets(folder):
    homes, pairs = villages.read(folder / "villages")
    options = {"groups": "hamlet", "unknown_ids": "drop"}
    return villages.FORMULA, homes, homes["consumption"], pairs, options


def burkina(folder):
    homes = pd.read_csv(folder / "burkina" / "households.csv")
    lists = homes.reset_index().melt(
        ["index", "village"], [f"informant{k}" for k in (1, 2, 3)], "informant", "rank"
    )
    pairs = ranked(lists, "index", ["village", "informant"], "lower")
    right = "hhsize + motorbike + tv + floor + literacy + radio + cart"
    options = {"groups": "village"}
    return f"np.log(consumption) ~ {right}", homes, homes["consumption"], pairs, options


#: Each survey, and the share of its rows that are measured.
SURVEYS = {movies: 0.1, beans: 0.3, hamlets: 0.05, burkina: 0.2}


def fits_of(name, survey, known):
    *parts, options = survey
    model = ucreg.UncoupledOLS.from_formula(
        *parts, same_units=True, known=known, **options
    )
    ways = ["full"] if known is None else ["full", "adaptive"]
    return [
        villages.fit_reusing(model, name, 0, cov_type="sandwich", correction=way)
        for way in ways
    ]


def error_of(params, x, linked):
    return float(np.std(x @ (params - linked)) / np.std(x @ linked))


def coverage_of(fit, linked):
    reach = np.ptp(fit.conf_int().to_numpy(), 1) / 2
    return (abs(fit.params - linked) < reach)[1:].mean()


def trial(rng, name, survey, share, y, x, linked):
    known = survey[2].sample(frac=share, random_state=rng)
    try:
        full, adaptive = fits_of(name, survey, known)
    except ucreg.InputError:  # The measured rows lack a level.
        return None
    alone = np.linalg.lstsq(x.loc[known.index], y[known.index], rcond=None)[0]
    errors = [error_of(p, x, linked) for p in (alone, full.params, adaptive.params)]
    covers = [coverage_of(fit, linked) for fit in (full, adaptive)]
    return *errors, *covers, adaptive.diagnostics.trust


def without_a_rater(folder):
    formula, items, target, pairs, _ = movies(folder)

    def noise(kept):
        model = ucreg.UncoupledOLS.from_formula(
            formula, items, target, kept, same_units=True
        )
        return model.fit("latent", cov_type="none", progress=False).diagnostics.noise

    busiest = pairs["rater"].value_counts().index[:10]
    found = [noise(pairs[pairs["rater"] != rater]) for rater in busiest]
    row = {"everyone": noise(pairs), "lowest": min(found), "highest": max(found)}
    show([row], 2, "The films' noise, without one of the ten busiest raters")


def run(options):
    rows, found = [], []
    for read, share in SURVEYS.items():
        name, survey = read.__name__, read(options.data)
        y, x = patsy.dmatrices(*survey[:2], return_type="dataframe")
        y = y.iloc[:, 0]
        linked = pd.Series(np.linalg.lstsq(x, y, rcond=None)[0], x.columns)
        with ucreg.confirm("nonrandom-pairs"):  # Two have pairs inside villages only.
            (fit,) = fits_of(f"{name}, alone", survey, None)
        runs = repeat(options, trial, name, survey, share, y, x, linked)
        runs = np.array([one for one in runs if one])
        names = (
            "measured alone",
            "full",
            "adaptive",
            "full covers",
            "adaptive covers",
            "trust",
        )
        rows.append(
            {"survey": name, "measured": share, "none": error_of(fit.params, x, linked)}
            | dict(
                zip(names, [*rms(runs[:, :3]), *runs[:, 3:].mean(axis=0)], strict=True)
            )
        )
        subject = "wealth" if name in ("hamlets", "burkina") else "films and crops"
        row = rows[-1]
        headline(f"Real raters of {subject}", row["none"], coverage_of(fit, linked))
        headline(
            "Real raters, and measured rows", row["adaptive"], row["adaptive covers"]
        )
        fitted, truth = x @ fit.params, x @ linked
        codes = [f.code for f in fit.diagnostics.findings if f.severity == "warning"]
        codes += ["refused"] * ("Confirmed" in fit.summary().as_text())
        size = np.cov(fitted, truth)[0, 1] / truth.var()
        found.append(
            {"survey": name, "size": size, "warnings": ", ".join(codes) or "none"}
        )
    show(rows, 3, "Slope errors, and coverage of the linked slopes")
    show(found, 2, "With no measured rows")
    without_a_rater(options.data)
