from pathlib import Path

from setuptools import setup
from setuptools.command.sdist import sdist


class SdistWithTests(sdist):
    """Also ship the tests, and the manual whose example they run."""

    def make_release_tree(self, base_dir, files):
        made = {"__pycache__", "_build", "jupyter_execute", ".ipynb_checkpoints"}
        paths = [*Path("tests").rglob("*"), *Path("docs").rglob("*")]
        extra = [str(p) for p in paths if p.is_file() and not made & set(p.parts)]
        super().make_release_tree(base_dir, sorted({*files, *extra}))


setup(cmdclass={"sdist": SdistWithTests})
