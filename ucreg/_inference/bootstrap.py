"""Draw random weights in batches, and collect the replicates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .._checks.progress import progress_of
from .._data.problem import Problem
from .._estimators.base import Draws, Replicator, redrawn_masses
from .._typing import Array
from ..exceptions import InputError
from .sandwich import design_effect
from .settings import InferenceSettings

#: The size of one working array of a batch. A dozen or so are alive at once.
_BATCH_BYTES = 2**20

Batch = tuple[np.random.SeedSequence, int]


@dataclass(frozen=True, eq=False)  # Dask hashes the function of each task.
class _Worker:
    replicator: Replicator
    n_nodes: int
    mass: Array
    noise: Array
    design_effect: float

    def _draw(self, rng: np.random.Generator, size: int) -> Draws:
        nodes = rng.standard_exponential((size, self.n_nodes))
        mass = redrawn_masses(self.mass, self.noise * self.design_effect, size, rng)
        return Draws(nodes, mass, self.design_effect, rng)

    def __call__(self, batches: Sequence[Batch]) -> Array:
        draws = (
            self._draw(np.random.default_rng(seed), size) for seed, size in batches
        )
        return np.vstack([self.replicator(draw) for draw in draws])


def _in_parallel(worker: _Worker, batches: list[Batch], n_jobs: int) -> Iterator[Array]:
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


def replicate(
    problem: Problem, replicator: Replicator, settings: InferenceSettings
) -> Array:
    """Give each replicate's deviation from the estimate, NaN where it failed.

    Batches depend only on the problem's size, and each has its own seed, so the
    numbers do not depend on where a batch runs.
    """
    target, (_, n_boot, rng, progress, n_jobs) = problem.target.merged, settings
    worker = _Worker(
        replicator, problem.n_nodes, target.mass, target.noise, design_effect(problem)
    )
    width = max(problem.n_rows, len(worker.mass), len(problem.basis.r) ** 2)
    size = int(np.clip(_BATCH_BYTES // (8 * width), 4, 128))
    sizes = [min(size, n_boot - start) for start in range(0, n_boot, size)]
    seeds = np.random.SeedSequence(rng.integers(2**63, size=2)).spawn(len(sizes))
    batches = list(zip(seeds, sizes, strict=True))
    results = (
        (worker([batch]) for batch in batches)
        if n_jobs == 1
        else _in_parallel(worker, batches, n_jobs)
    )

    # After freeing one large block, glibc reuses a batch's arrays instead of returning
    # them to the system each time, which would double the cost of a replicate.
    np.empty(2**21)
    deviations, done = np.empty((n_boot, len(problem.basis.r))), 0
    with progress_of("bootstrap", n_boot, progress) as advance:
        for result in results:
            deviations[done : done + len(result)] = result
            done += len(result)
            advance(len(result))
    return deviations
