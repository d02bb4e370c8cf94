"""Files of every format version open, with what their fits gave when saved."""

import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ucreg
from ucreg._diagnostics import CHECKS, Kind
from ucreg._diagnostics.study import Outcome
from ucreg._report.saved.migrations import VERSION

FILES = Path(__file__).parents[1] / "files"


def expected_of(version):
    return json.loads((FILES / f"format-{version}-expected.json").read_text())


KEPT = [
    (version, name)
    for version in range(1, VERSION + 1)
    for name in expected_of(version)
    if name != "rows"
]


def assert_as_saved(fit, version, name):
    expected, new = (
        expected_of(version)[name],
        pd.DataFrame(expected_of(version)["rows"]),
    )
    assert_allclose(fit.conf_int(), expected["conf_int"])
    assert_allclose(fit.get_prediction(new).summary_frame(), expected["prediction"])
    assert [finding.code for finding in fit.diagnostics.findings] == expected[
        "findings"
    ]
    assert fit.params.index[-1] in fit.summary().as_text()
    if "mean" in expected:
        assert_allclose(fit.predict(new, which="mean"), expected["mean"])


@pytest.mark.parametrize(("version", "name"), KEPT)
def test_kept_files_open_and_save_again(version, name, tmp_path):
    path = FILES / f"format-{version}-{name}.json"
    assert json.loads(path.read_text())["version"] == version
    assert_as_saved(ucreg.load(path), version, name)
    ucreg.load(path).save(tmp_path / "again")
    assert_as_saved(ucreg.load(tmp_path / "again"), version, name)


@pytest.mark.parametrize(("version", "name"), KEPT)
def test_a_new_check_reads_as_not_recorded(version, name, monkeypatch, tmp_path):
    finding = ucreg.Finding("dummy", "Never shown for an older file.")
    outcome = Outcome({"one": 1}, finding)
    monkeypatch.setitem(CHECKS, "dummy", (lambda study: outcome, Kind.PLAIN))
    ucreg.load(FILES / f"format-{version}-{name}.json").save(tmp_path / "again")
    fit = ucreg.load(tmp_path / "again")
    assert_as_saved(fit, version, name)
    assert any("not recorded" in n and "dummy" in n for n in fit.summary().notes)


def keys_of(saved, path=()):
    parts = saved.items() if isinstance(saved, dict) else ()
    return {path}.union(*(keys_of(value, (*path, key)) for key, value in parts))


@pytest.mark.parametrize("name", ["latent", "absorbed", "own", "anchors"])
def test_the_newest_format_writes_no_key_that_its_kept_file_lacks(name, tmp_path):
    path = FILES / f"format-{VERSION}-{name}.json"
    ucreg.load(path).save(tmp_path / "again")
    kept, again = (json.loads(p.read_text()) for p in (path, tmp_path / "again"))
    assert keys_of(again) <= keys_of(kept)
    lost = keys_of(kept) - keys_of(again)
    assert all({"probe", "own_dtypes", "engine"} & set(key) for key in lost), lost
