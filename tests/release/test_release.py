"""A program written against the release still runs, and gets nearly its estimates."""

import json
from pathlib import Path

import pandas as pd
import pytest

from . import record

RELEASE = json.loads((Path(__file__).parents[1] / "files" / "release.json").read_text())


@pytest.mark.parametrize("study", record.STUDIES)
def test_estimates_are_within_half_a_standard_error_of_the_release_s(study):
    released, now = pd.DataFrame(RELEASE[study]), record.estimates(study)
    assert list(now.index) == list(released.index)
    gaps = (now.params - released.params) / released.bse
    # The curved study turns on a few rows in the far tail, whose prior differs.
    assert (gaps.abs() < (1 if study == "curved" else 0.5)).all(), gaps


def test_released_calls_still_bind():
    current = record.signatures()
    for name in RELEASE.keys() - record.STUDIES.keys():
        released, now = RELEASE[name] or [], current[name] or []
        positional = [p for p in released if p[1].startswith("POSITIONAL")]
        assert len(now) >= len(positional), name
        for old, new in zip(positional, now, strict=False):
            # A required argument may gain a default. The changelog has the new method.
            assert old[:2] == new[:2], name
            assert old[2] in (None, new[2]) or old[0] == "method", name
        for parameter in released:
            renamed = parameter[1] == "KEYWORD_ONLY" and parameter not in now
            assert not renamed, (name, parameter)
            assert parameter[1] in [p[1] for p in now], (name, parameter)
        added = [p for p in now if p not in released and not p[1].startswith("VAR")]
        assert all(default is not None for *_, default in added), name
