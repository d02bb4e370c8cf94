"""The paper's experiment: test MSE on nine data sets, as ratios to the linked fit."""

import numpy as np
import pandas as pd

import ucreg

from ..simulate import point
from .common import repeat, show

REPEATS = 6
#: Test MSE of the linked fit, RA and TT in Xu, Honda, Niu and Sugiyama (2019).
PAPER = {
    "housing": (24.5, 29.5, 22.5),
    "diabetes": (3041.9, 3087.3, 3127.3),
    "airfoil": (23.3, 23.7, 22.7),
    "concrete": (109.5, 111.7, 139.1),
    "powerplant": (20.6, 21.8, 22.0),
    "mpg": (12.1, 12.8, 10.3),
    "redwine": (0.412, 0.442, 0.466),
    "whitewine": (0.574, 0.597, 0.644),
    "abalone": (5.05, 5.26, 5.54),
}


def trial(rng, frame):
    """Give each method's test MSE on one random 80/20 split."""
    column = frame.columns[-1]
    frame = pd.get_dummies(frame, drop_first=True, dtype=float).assign(const=1.0)
    train = frame.sample(frac=0.8, random_state=rng)
    test = frame.drop(train.index)
    exog, target, pairs = ucreg.uncouple(train, column, 5000, rng=rng)
    pairs = pairs.drop(columns="tie")  # As in the paper, ties are broken at random.
    model = ucreg.UncoupledOLS(target, exog, pairs)
    latent = point(model, "latent")
    predictions = {
        "linked": test[exog.columns]
        @ np.linalg.lstsq(exog, train[column], rcond=None)[0],
        "ra": point(model).predict(test),
        "tt": point(model, "tt", link="logistic").predict(test),
        "svmrank": ucreg.baselines.SVMRank(target, exog, pairs).fit().predict(test),
        "latent": latent.predict(test),
        "latent mean": latent.predict(test, which="mean"),
    }
    return {name: ((p - test[column]) ** 2).mean() for name, p in predictions.items()}


def run(options):
    rows = []
    for name, (linked, ra, tt) in PAPER.items():
        frame = pd.read_csv(options.data / "uci" / f"{name}.csv")
        mse = pd.DataFrame(repeat(options, trial, frame)).mean()
        ratio = mse / mse["linked"]
        rows.append(
            {"data": name, "linked MSE": mse["linked"]}
            | {"ra": ratio["ra"], "paper ra": ra / linked}
            | {"tt": ratio["tt"], "paper tt": tt / linked}
            | ratio[["svmrank", "latent", "latent mean"]].to_dict()
        )
    ratios = show(rows)["latent mean"]
    print(f"Geometric mean of latent mean: {np.exp(np.log(ratios).mean()):.3f}")
