import csv
import io
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest

import ucreg
from ucreg._report import numbers

from ..simulate import model_of, people, point

NAMES = [
    "<b>a&b</b>",
    "100%_of #{x}~^\\",
    '=cmd|"x",y',
    "-$a$ " + "long name " * 9 + "end",
]


@pytest.fixture(scope="module")
def awkward():
    data, target, pairs = ucreg.uncouple(people(300, 0, "lognormal"), "y", 900, rng=0)
    exog = data.assign(const=1.0).mul([1e-9, 1e9, 1, 1]).set_axis(NAMES, axis=1)
    return (
        ucreg.UncoupledOLS(target.rename("@pay<i>"), exog, pairs)
        .fit(n_boot=99, rng=0)
        .summary()
    )


def test_it_fits_one_screen_and_says_what_intervals_cover(any_fit):
    text = any_fit.summary().as_text()
    assert max(map(len, text.splitlines())) <= 80
    assert len(text.splitlines()) <= 45
    assert (
        "cover the linked fit" if any_fit.method == "latent" else "approximation bias"
    ) in text
    assert "what raters ranked" in text
    assert ("log-odds" in text) == ("logistic" in text)


def test_its_numbers_are_the_results(any_fit):
    header, *rows = any_fit.summary(alpha=0.1).tables[1].data
    assert header[-2:] == ["[0.05", "0.95]"]
    shown = np.array([row[1:] for row in rows], dtype=float)
    exact = np.c_[any_fit.params, any_fit.bse, any_fit.conf_int(0.1)]
    sizes = np.maximum(np.abs(exact), exact[:, [1]])
    assert (np.abs(shown[:, [0, 1, 4, 5]] - exact) <= 0.005 * sizes).all()


@pytest.mark.parametrize("power", range(-12, 13))
def test_numbers_keep_their_digits(power):
    value = -1.23456 * 10.0**power
    (cell,) = numbers.column([value])
    assert float(cell) == pytest.approx(value, rel=0.004, abs=0)
    assert len(cell) <= 11


@pytest.mark.parametrize(
    ("values", "errors", "cells"),
    [
        ([-2500.26, 0.5], None, ["-2500.260", "0.500"]),
        ([3.0, 0.00123], None, ["3.00000", "0.00123"]),
        ([3.0, 2e-9], [1.0, 0.5], ["3.0000", "0.0000"]),
        ([3e8, 2e-9], None, ["3.000e+08", "2.000e-09"]),
        ([0.0, np.nan], None, ["0.0000", "nan"]),
    ],
)
def test_a_column_has_one_format(values, errors, cells):
    assert numbers.column(values, errors) == cells


def test_every_column_of_a_summary_has_one_format(any_fit, awkward):
    tables = [*any_fit.summary().tables, *awkward.tables]
    for table in (table for table in tables if table.header):
        for _, *cells in list(zip(*table.data, strict=True))[1:]:
            assert len({len(cell.partition(".")[2]) for cell in cells}) == 1


def test_statsmodels_arguments_relabel_it(fits):
    fit = fits["ra"]
    full = fit.summary()
    slim = fit.summary(yname="Pay", xname=list("abcdef"), title="Table 1", slim=True)
    assert (slim.title, slim.tables[0].data[0][1]) == ("Table 1", "Pay")
    assert [row[0] for row in slim.tables[1].data[1:]] == list("abcdef")
    assert (len(slim.tables), slim.notes) == (2, full.notes)
    assert "education" not in "".join(
        table.as_text() for table in fit.summary(xname={"education": "School"}).tables
    )
    slim.add_extra_txt(["Simulated data."])
    assert slim.as_text().endswith("\nSimulated data.")
    table = full.tables[1]
    assert table.as_latex_tabular(center=False) == table.as_latex()
    assert table.as_latex_tabular().startswith("\\begin{center}\n\\begin{tabular}")


def test_latex_leaves_other_letters_to_the_document():
    assert r"Café ≥65\%" in ucreg.Summary("Café ≥65%", [], []).as_latex()


def test_text_keeps_long_names_within_the_width(awkward):
    text = awkward.as_text()
    assert max(map(len, text.splitlines())) <= 80
    assert all(name in " ".join(text.split()) for name in NAMES)


def test_html_keeps_names_as_text(awkward):
    parser, text, tags = HTMLParser(), [], set()
    parser.handle_data, parser.handle_starttag = (
        text.append,
        lambda tag, _: tags.add(tag),
    )
    parser.feed(awkward._repr_html_())
    assert not tags & {"b", "i"}
    assert all(name in "".join(text) for name in NAMES)


def test_notebooks_get_bold_codes_and_latex():
    summary = ucreg.Summary("Title", [], ["Warning: [few-pairs] Ask more."])
    assert "<strong>Warning: [few-pairs]</strong> Ask" in summary._repr_html_()
    assert summary._repr_latex_() == summary.as_latex()


def test_csv_has_no_formulas(awkward):
    cells = [cell for row in csv.reader(io.StringIO(awkward.as_csv())) for cell in row]
    assert {NAMES[0], NAMES[1], "'" + NAMES[2], "'" + NAMES[3], "'@pay<i>"} <= set(
        cells
    )
    assert any(cell.startswith("-") and float(cell) < 0 for cell in cells)


def test_latex_escapes_names(awkward):
    assert (
        r"100\%\_of \#\{x\}\textasciitilde{}\textasciicircum{}\textbackslash{}"
        in awkward.as_latex()
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles(awkward, fits, tmp_path):
    body = "\n".join(
        s.as_latex() for s in [awkward, *(fit.summary() for fit in fits.values())]
    )
    names = ["65+", "Zürich", "a[1]*", "Łódź €", 'say "no"', "x|y"]
    body += fits["ra"].summary(xname=names).as_latex()
    (tmp_path / "a.tex").write_text(
        f"\\documentclass{{article}}\\begin{{document}}\n{body}\\end{{document}}",
        encoding="utf-8",
    )
    run = subprocess.run(
        ["pdflatex", "-halt-on-error", "a.tex"],
        cwd=tmp_path,
        capture_output=True,
        stdin=subprocess.DEVNULL,
    )
    assert run.returncode == 0, run.stdout[-800:]


def test_a_long_name_gets_its_own_line_in_latex():
    name = "years_of_schooling_completed_before_the_survey"
    frame = people(200).rename(columns={"x1": name})
    table = point(model_of(frame, 600, formula=f"y ~ {name}")).summary().tables[1]
    lines = table.as_latex().splitlines()
    assert lines[-4].startswith(r"\multicolumn{2}{l}{years\_of")
    assert lines[-3].startswith(" & 0.")


def test_a_carriage_return_starts_no_cell():
    frame = people(300).assign(g=["a", "b\r=1+1"] * 150)
    fit = model_of(frame, 900, formula="y ~ x1 + g").fit(cov_type="none")
    rows = csv.reader(io.StringIO(fit.summary().as_csv(), newline=""))
    assert not [cell for row in rows for cell in row if cell.startswith("=")]
