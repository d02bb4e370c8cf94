"""Remake the manual's tables, each by the command on its first line."""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
FIGURES = ROOT / "docs" / "figures"
#: What a table can depend on.
CODE = ("ucreg", "tests")


def git(*words):
    return subprocess.check_output(["git", *words], cwd=ROOT, text=True).strip()


def remake(table, data, commit):
    """Run a table's command, in which the word `data` stands for that folder."""
    command = table.read_text("utf-8").splitlines()[0]
    words = [
        data.joinpath(*Path(word).parts[1:]) if Path(word).parts[0] == "data" else word
        for word in shlex.split(command.removeprefix("$ python"))
    ]
    output = subprocess.check_output([sys.executable, *words], cwd=ROOT, text=True)
    table.write_text(f"{command}\n# commit {commit}\n{output.rstrip()}\n", "utf-8")


def main():
    tables = {path.stem: path for path in sorted(FIGURES.glob("*.txt"))}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the real data")
    parser.add_argument("tables", nargs="*", default=list(tables), help="all if none")
    options = parser.parse_args()
    if unknown := set(options.tables) - set(tables):
        parser.error(f"There is no table {min(unknown)!r}. Choose from {[*tables]}.")
    if git("status", "--porcelain", *CODE):
        parser.error("Commit the code first, as each table records its commit.")
    for name in options.tables:
        print(name, flush=True)
        remake(
            tables[name], options.data.resolve(), git("rev-parse", "--short", "HEAD")
        )


if __name__ == "__main__":
    main()
