"""The multiplier bootstrap, which reweights the terms of a sandwich.

Each cluster's total influence gets a random sign, as in the wild cluster bootstrap, and
the rest of the covariance gets a normal draw. Nothing is refitted.
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .._checks.progress import progress_of
from .._numerics.chunks import chunks
from .._numerics.matrices import root
from .._typing import Array
from ..exceptions import InputError
from .sandwich import Sandwich
from .settings import InferenceSettings

#: A batch has so many replicates. Their signs for so many clusters fit the cache.
_BATCH, _CLUSTERS = 64, 1024

Batch = tuple[np.random.SeedSequence, int]


@dataclass(frozen=True, eq=False)  # Dask hashes the function of each task.
class _Worker:
    clusters: Array
    root_of_rest: Array

    def _draw(self, rng: np.random.Generator, size: int) -> Array:
        draws = rng.standard_normal((size, len(self.root_of_rest))) @ self.root_of_rest
        for rows in chunks(len(self.clusters), _CLUSTERS):
            own = self.clusters[rows]
            octets = rng.integers(256, size=(size, -(-len(own) // 8)), dtype=np.uint8)
            bits = np.unpackbits(octets, axis=1, count=len(own))
            draws += (2 * bits.view(np.int8) - 1).astype(float) @ own
        return draws

    def __call__(self, batches: Sequence[Batch]) -> Array:
        return np.vstack(
            [self._draw(np.random.default_rng(seed), size) for seed, size in batches]
        )


def _in_parallel(
    worker: _Worker, batches: list[Batch], n_jobs: int | None
) -> Iterator[Array]:
    try:
        import joblib
    except ImportError:
        raise InputError(
            "n_jobs other than 1 needs joblib: install it, or ucreg's 'parallel' extra."
        ) from None
    per_task = min(-(-len(batches) // (4 * joblib.effective_n_jobs(n_jobs))), 32)
    tasks = (
        joblib.delayed(worker)(batches[start : start + per_task])
        for start in range(0, len(batches), per_task)
    )
    try:
        parallel = joblib.Parallel(n_jobs, return_as="generator")
    except ValueError:  # Some backends can only return everything at once.
        parallel = joblib.Parallel(n_jobs)
    return iter(parallel(tasks))


def replicate(sandwich: Sandwich, settings: InferenceSettings) -> Array:
    """Return each replicate's deviation from the estimate.

    Each batch has its own seed, so the numbers do not depend on where it runs.
    """
    n_boot, rng, n_jobs = settings.n_boot, settings.rng, settings.n_jobs
    worker = _Worker(sandwich.clusters, root(sandwich.rest))
    sizes = [min(_BATCH, n_boot - start) for start in range(0, n_boot, _BATCH)]
    seeds = np.random.SeedSequence(rng.integers(2**63, size=2)).spawn(len(sizes))
    batches = list(zip(seeds, sizes, strict=True))
    if n_jobs is None and "joblib" not in sys.modules:  # Nothing can have set it.
        n_jobs = 1
    results = (
        (worker([batch]) for batch in batches)
        if n_jobs == 1
        else _in_parallel(worker, batches, n_jobs)
    )
    deviations, done = np.empty((n_boot, len(sandwich.rest))), 0
    with progress_of("bootstrap", n_boot, settings.progress) as advance:
        for result in results:
            deviations[done : done + len(result)] = result
            done += len(result)
            advance(len(result))
    return deviations
