"""Neighbours' rankings in Indonesia, against the linked fit of measured consumption."""

import warnings
from unittest import mock

import numpy as np
import pandas as pd

import ucreg
from ucreg._estimators.latent import posterior

from ..simulate import answer, linked, slope_error
from .common import arguments, show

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
def model_for(households, pairs, formula=FORMULA, **options):
    return ucreg.UncoupledOLS.from_formula(
        formula,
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
    solve = posterior.solve

    def once(problem, given):
        if key not in _SOLVED:
            _SOLVED[key] = solve(problem, given)
        return _SOLVED[key]

    with mock.patch.object(posterior, "solve", once):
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


def main():
    options = arguments(__doc__, 1, folder=True)
    warnings.simplefilter("ignore", ucreg.UcregWarning)
    households, pairs = read(options.folder)
    true = in_true_order(households, pairs)
    rows, slopes = (
        [],
        {
            "linked": linked(
                households.assign(y=np.log(households["consumption"])),
                f"y ~ {FEATURES}",
            )
        },
    )
    for order, answers in (("raters'", pairs), ("true", true)):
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
                    "slope error": slope_error(
                        fit.params, slopes["linked"], households
                    ),
                    "findings": ", ".join(f.code for f in fit.diagnostics.findings),
                }
            )
    show(rows, 2)
    show(pd.DataFrame(slopes).reset_index(names=""), 2)


if __name__ == "__main__":
    main()
