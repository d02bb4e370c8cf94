"""Make up rows on which a saved formula can be checked."""

from typing import Any

import pandas as pd


def probe_rows(
    values: dict[str, pd.Series], in_factor: set[str]
) -> list[dict[str, Any]]:
    """Give rows that are nobody's: each column's rounded mean, or a common label.

    A mean may be no valid level, so the rows differ in what they take as labels. A
    value stands in for a label only if several rows share it.
    """
    means, labels = {}, {}
    for name, column in values.items():
        if column.dtype.kind in "if":
            means[name] = float(f"{column.to_numpy().mean():.6g}")
        counts = column.head(1000).value_counts()
        if counts.iloc[0] >= 3:
            labels[name] = counts.index.tolist()[0]
    factors = {name: label for name, label in labels.items() if name in in_factor}
    rows = [labels | means, labels | means | factors, means | labels]
    return [row for row in rows if len(row) == len(values)]
