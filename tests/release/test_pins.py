"""A program written against a release still runs, and gets its numbers."""

import json
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import ucreg
import ucreg.sklearn

from . import pins, second

FILES = Path(__file__).parents[1] / "files"
PINNED, SECOND = (json.loads((FILES / f"release-{k}.json").read_text()) for k in (1, 2))
#: Intervals may change as they become better calibrated, and the release's 199 draws
#: were noisy. The misfit test and the disclosure's simulated rows depended on rounding.
TOLERANCES = {"bse": 0.4, "misfit_pvalue": 0.025, "disclosure": 0.002}
#: The manual's step for getting the released model, and the findings added since.
RESTORING = {"noise": 0, "index": "linear"}
NEWER = {"noisy-answers", "extreme-values", "dominant-rows", "small-target"}


# A table's mean is now shared among its brackets, which moves its estimates.
@pytest.mark.parametrize(("model", "fit"), [c for c in pins.CASES if c[0] != "table"])
def test_seeded_fits_give_the_released_numbers(model, fit):
    expected, found = (
        dict(PINNED[f"{model}, {fit}"]),
        pins.numbers(model, fit, **RESTORING),
    )
    released = expected.pop("findings")
    newer = NEWER | (
        {"disclosure"} - {*released} if found["disclosure"][0] > 2 / 3 else set()
    )
    assert [code for code in found["findings"] if code not in newer] == released
    for name, values in expected.items():
        tolerance = TOLERANCES.get(name, 1e-6)
        assert_allclose(found[name], values, tolerance, 1e-8, err_msg=name)


@ucreg.confirm("nonrandom-pairs")
@pytest.mark.parametrize(("study", "fit"), second.CASES)
def test_each_model_and_option_gives_the_second_release_s_estimates(study, fit):
    found = second.estimates(
        study, fit, latent={"shape": "normal", "correction": "full"}
    )
    assert_allclose(found, SECOND[f"{study}, {fit}"], rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("release", [PINNED, SECOND], ids=["first", "second"])
def test_released_calls_still_bind(release):
    current = pins.signatures(ucreg.sklearn)
    for name in (name for name in release if name.startswith("ucreg.")):
        released, now = release[name] or [], current[name] or []
        positional = [p for p in released if p[1].startswith("POSITIONAL")]
        # The changelog gives the step for the new default method.
        assert [p for p in now[: len(positional)] if p[0] != "method"] == [
            p for p in positional if p[0] != "method"
        ], name
        for parameter in released:
            renamed = parameter[1] == "KEYWORD_ONLY" and parameter not in now
            assert not renamed, (name, parameter)
            assert parameter[1] in [p[1] for p in now], (name, parameter)
        added = [p for p in now if p not in released and not p[1].startswith("VAR")]
        assert all(default is not None for *_, default in added), name
