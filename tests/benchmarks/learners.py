"""Gradient boosting on the paper's nine data sets, from 5,000 pairs and from links."""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

import ucreg
from ucreg.sklearn import UncoupledRegressor

from .common import arguments, repeat, show
from .paper_table import PAPER


def trial(rng, frame):
    """Give each fit's test MSE on one random 80/20 split."""
    column = frame.columns[-1]
    frame = pd.get_dummies(frame, drop_first=True, dtype=float)
    train = frame.sample(frac=0.8, random_state=rng)
    test = frame.drop(train.index)
    exog, target, pairs = ucreg.uncouple(train, column, 5000, rng=rng)
    pairs = pairs.drop(columns="tie")  # As in the paper, ties are broken at random.
    learner = HistGradientBoostingRegressor(random_state=0)
    fits = {
        method: UncoupledRegressor(learner, method).fit(exog, target, pairs=pairs)
        for method in ("latent", "ra")
    } | {"linked": learner.fit(exog, train.loc[exog.index, column])}
    return {
        name: ((fit.predict(test[exog.columns]) - test[column]) ** 2).mean()
        for name, fit in fits.items()
    }


def main():
    options, rows = arguments(__doc__, 10, folder=True), []
    for name, (_, ra, tt) in PAPER.items():
        frame = pd.read_csv(options.folder / f"{name}.csv")
        mse = pd.DataFrame(repeat(options, trial, frame)).mean()
        rows.append(
            {"data": name}
            | mse[["linked", "latent", "ra"]].to_dict()
            | {"paper ra": ra, "paper tt": tt}
            | {f"{k} / linked": mse[k] / mse["linked"] for k in ("latent", "ra")}
        )
    table = show(rows)
    for method in ("latent", "ra"):
        ratio = np.exp(np.log(table[f"{method} / linked"]).mean())
        wins = (table[method] < table[["paper ra", "paper tt"]].min(axis=1)).sum()
        print(
            f"{method}: geometric mean {ratio:.3f} of linked; "
            f"below both of the paper's figures on {wins} of {len(table)}"
        )


if __name__ == "__main__":
    main()
