"""Run a bootstrap on a local Dask cluster, and compare it with a serial run."""

import joblib
from dask.distributed import Client

import ucreg

from .common import show


def main():
    survey = ucreg.datasets.salary_survey(rng=0)
    model = ucreg.UncoupledOLS.from_formula(
        survey.formula, survey.data, survey.target, survey.pairs
    )
    rows = []
    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as client:
        for method in ("ra", "tt", "latent"):
            serial = model.fit(method, rng=0).bootstrap_params
            before = sum(
                client.run(
                    lambda dask_worker: dask_worker.state.executed_count
                ).values()
            )
            with joblib.parallel_config(backend="dask"):
                spread = model.fit(
                    method, rng=0, n_jobs=-1, progress=False
                ).bootstrap_params
            after = sum(
                client.run(
                    lambda dask_worker: dask_worker.state.executed_count
                ).values()
            )
            gap = (serial - spread).abs().to_numpy().max()
            rows.append(
                {
                    "method": method,
                    "tasks on workers": after - before,
                    "largest difference": f"{gap:g}",
                }
            )
    show(rows)


if __name__ == "__main__":
    main()
