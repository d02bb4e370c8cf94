"""Remake the manual's tables. With --repeats or --seed, print a trial run instead."""

import argparse
import contextlib
import importlib
import io
import re
import subprocess
import time
import warnings
from pathlib import Path

import ucreg

from .common import HEADLINES, Options, overview_cells

ROOT = Path(__file__).parents[2]
FIGURES = ROOT / "docs" / "figures"
PAGE = ROOT / "docs" / "benchmarks.md"
#: What a table can depend on.
CODE = ("ucreg", "tests")
#: Each is a module with `REPEATS` and `run(options)`. They run in this order, so that
#: speed is measured before any other has filled the memory.
BENCHMARKS = (
    "speed",
    "slope_error",
    "paper_table",
    "calibration",
    "large",
    "very_large",
    "brackets",
    "own_calibration",
    "complex_samples",
    "tables",
    "gaps",
    "piles",
    "order",
    "regions",
    "inside_villages",
    "real_surveys",
    "villages",
    "real_brackets",
    "rounds",
    "planner",
    "privacy",
    "false_alarms",
)


def git(*words):
    return subprocess.check_output(["git", *words], cwd=ROOT, text=True).strip()


def run(name, data, repeats=None, seed=None):
    module = importlib.import_module(f".{name}", __package__)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ucreg.UcregWarning)
        module.run(Options(data, repeats or module.REPEATS, seed or 0))


def with_headlines(page):
    """Fill in the rows of the overview for which there are new figures."""
    for setting, cases in HEADLINES.items():
        row, cells = rf"^(\| \[{re.escape(setting)}\]\S+).*", overview_cells(cases)
        page, count = re.subn(row, rf"\1 | {' | '.join(cells)} |", page, flags=re.M)
        if count != 1:
            raise LookupError(f"The overview has no one row for {setting!r}.")
    return page


def remake(name, data, commit):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        run(name, data)
    heading = f"$ python -m tests.benchmarks data {name}\n# commit {commit}"
    text = f"{heading}\n{output.getvalue().rstrip()}\n"
    (FIGURES / f"{name}.txt").write_text(text, "utf-8")
    PAGE.write_text(with_headlines(PAGE.read_text("utf-8")), "utf-8")


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the real data")
    parser.add_argument(
        "names", nargs="*", default=BENCHMARKS, help=f"any of {', '.join(BENCHMARKS)}"
    )
    parser.add_argument("--repeats", type=int, help="the studies behind each row")
    parser.add_argument("--seed", type=int, help="the manual's tables have seed 0")
    given = parser.parse_args()
    if unknown := set(given.names) - set(BENCHMARKS):
        parser.error(f"There is no {min(unknown)!r}. Choose from {BENCHMARKS}.")
    if given.repeats is not None and given.repeats < 2:
        parser.error("A spread takes at least 2 repeats.")
    trial = given.repeats is not None or given.seed is not None
    if not trial and git("status", "--porcelain", *CODE):
        parser.error("Commit the code first, as each table records its commit.")
    commit = None if trial else git("rev-parse", "--short", "HEAD")
    for name in sorted(set(given.names), key=BENCHMARKS.index):
        print(name, flush=True)
        start = time.perf_counter()
        if trial:
            run(name, given.data, given.repeats, given.seed)
        else:
            remake(name, given.data, commit)
        print(f"{name} took {time.perf_counter() - start:,.0f} s.\n", flush=True)


if __name__ == "__main__":
    main()
