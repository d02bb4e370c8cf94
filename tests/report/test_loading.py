"""What a saved formula may hold, what loading runs, and what damage does."""

import copy
import datetime
import json
import math
import pickle

import numpy as np
import pandas as pd
import patsy
import pytest
import scipy
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import ucreg
from ucreg import InputError, SavedFileError
from ucreg._inputs.design.right_side import RightSide
from ucreg._report.saved import codec, files, purity, schema

from ..simulate import people, point

DATA, TARGET, PAIRS = ucreg.uncouple(people(150, 0, "lognormal"), "y", 600, rng=0)
DATA["g"] = np.array(list("cab"))[DATA.index % 3]
DATA["k"] = DATA.index % 4
DATA["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(DATA["k"], "D")
DATA["wait"] = pd.to_timedelta(DATA["k"], "D")
DATA["hour"] = [datetime.time(k) for k in DATA["k"]]


def model(formula, **scope):
    return ucreg.UncoupledOLS.from_formula(formula, DATA, TARGET, PAIRS, eval_env=scope)


@pytest.mark.parametrize(
    ("term", "value"),
    [
        ("C(g, levels=v)", DATA["g"].unique()),
        ("C(g, levels=v)", DATA["g"].astype("string[pyarrow]").unique()),
        ("C(g, levels=v)", DATA["g"].astype("category").unique()),
        ("C(g, levels=v)", DATA["g"].value_counts().index),
        ("C(g, levels=v)", DATA["g"].drop_duplicates()),
        ("C(g, levels=v)", dict.fromkeys("bca").keys()),
        ("C(k, levels=v)", DATA["k"].astype("Int64").unique()[::-1]),
        ("C(day, levels=v)", DATA["day"].unique()),
        ("C(wait, levels=v)", pd.Index(DATA["wait"].unique())),
        ("I(day > v[1])", np.unique(DATA["day"].to_numpy("M8[ns]"))),
        ("I(wait / v)", np.timedelta64(2, "D")),
        ("I(hour > v) + C(hour)", datetime.time(1)),
        ("g.isin(v)", {"a", "b"}),
        ("g.map(v)", pd.Series({"a": 1.0, "b": 4.0, "c": 2.0})),
        ("C(g, v)", patsy.Treatment("b")),
        ("C(g, v)", patsy.Sum),
        ("C(g, v['g'])", {"g": patsy.Sum(omit=0), "k": patsy.Helmert}),
        ("C(k, v)", patsy.Poly(np.array([0, 1, 2, 9]))),
        ("C(g, v)", patsy.ContrastMatrix([[1], [0], [-3]], ["[own]"])),
        ("v.cdf(x1)", stats.norm),
        ("v(x1)", stats.norm.cdf),
        ("v.sf(x1)", stats.t(3, scale=2)),
        ("v(x1)", stats.logistic(1).cdf),
        ("v(x1)", special.expit),
        ("v.stats.norm.cdf(x1) + v.special.erf(x2)", scipy),
        ("v(x1, df=4)", patsy.bs),
        ("I(x1 / v.sqrt(2))", math),
        ("Q(v)", "x1"),
    ],
)
def test_a_formulas_constants_are_saved_and_pickled(term, value):
    right = RightSide.of(term, DATA, {"v": value}, None)
    design, kind = (
        right.build(np.ones(len(DATA), bool))[0],
        schema.DesignKind(),
    )
    expected = patsy.dmatrix(term, DATA, patsy.EvalEnvironment([{"v": value}]))
    again = pickle.loads(pickle.dumps(design))
    for _ in range(2):
        assert_allclose(again.transform(DATA)[0], expected)
        text = json.dumps(codec.encode(kind.dump(again)), allow_nan=False)
        again = kind.load(json.loads(text, object_hook=codec.decode))
    assert_allclose(again.transform(DATA)[0], expected)
    names = [column.name for column in again.columns]
    assert purity.doubts(again.recipe.codes, names, again.recipe.scope) == []


@pytest.mark.parametrize(
    ("text", "spellings", "offset"),
    [
        ("2020", ["A-DEC", "Y-DEC"], pd.offsets.YearEnd()),
        ("2020", ["2A-JUN", "2Y-JUN"], pd.offsets.YearEnd(2, month=6)),
        ("2020Q1", ["Q-MAR"], pd.offsets.QuarterEnd(startingMonth=3)),
        ("2020-03", ["M"], pd.offsets.MonthEnd()),
        ("2020-01-06/2020-01-12", ["W-SUN"], pd.offsets.Week(weekday=6)),
        ("2020-03-01 05:00", ["H", "h"], pd.offsets.Hour()),
        ("2020-03-01 05:15", ["15T", "15min"], pd.offsets.Minute(15)),
        ("2020-03-01 05:15:01", ["S", "s"], pd.offsets.Second()),
        ("2020-03-01 05:15:01.002", ["L", "ms"], pd.offsets.Milli()),
    ],
)
def test_a_period_opens_as_any_pandas_spelt_it(text, spellings, offset):
    for spelling in spellings:
        assert codec.decode({"$period": [text, spelling]}) == pd.Period(text, offset)


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    path = tmp_path_factory.mktemp("loading") / "fit"
    formula = "y ~ np.exp(x1) + bs(x2, df=4) + C(g, coding)"
    made = model(formula, coding=patsy.Sum())
    made.fit("latent", n_boot=50, rng=0, index_formula="center(k)").save(path)
    return path.read_text()


def signed(saved, folder):
    """Write a file with a valid checksum, as anyone who edits one can."""
    del saved["checksum"]
    saved["checksum"] = files.checksum(saved)
    (folder / "fit").write_text(json.dumps(saved))
    return folder / "fit"


def edited(text, old, new, folder):
    assert old in text
    return signed(json.loads(text.replace(old, json.dumps(new)[1:-1])), folder)


@pytest.mark.parametrize(
    ("old", "new"), [('"identity"', '"identit{"'), ("np.exp", "np.sin"), ("x2", "x3")]
)
def test_the_checksum_covers_text(text, old, new, tmp_path):
    assert old in text
    (tmp_path / "fit").write_text(text.replace(old, new))
    with pytest.raises(SavedFileError, match="checksum"):
        ucreg.load(tmp_path / "fit")


@pytest.mark.parametrize("term", ["np.exp(x1)", "center(k)"])
def test_an_edited_formula_runs_only_if_it_is_trusted(text, term, tmp_path):
    mark = tmp_path / "ran"
    code = f"[open({str(mark)!r}, 'w').close(), {term}][1]"
    path = edited(text, term, code, tmp_path)
    fit = ucreg.load(path)
    with pytest.raises(SavedFileError, match="open.*ran"):
        files.read(path, False)
    fit.summary(), fit.diagnostics.summary(), fit.wald_test_terms(), fit.conf_int()
    fit.t_test("Intercept = 0"), fit.save(tmp_path / "again")
    fit = pickle.loads(pickle.dumps(copy.deepcopy(fit)))
    for untrusted in (fit, ucreg.load(tmp_path / "again")):
        with pytest.raises(SavedFileError, match="open.*ran.*trusted=True"):
            untrusted.predict(DATA, which="mean")
    assert not mark.exists()
    ucreg.load(path, trusted=True).predict(DATA, which="mean")
    assert mark.exists()


@pytest.mark.parametrize(
    "code",
    [
        "__import__('os').getcwd()",
        "eval('x1')",
        "np.load('a')",
        "np.lib.npyio.load('a')",
        "x1.to_csv('a')",
        "x1.apply('to_csv')",
        "x1.map(eval)",
        "x1.map(np.load)",
        "x1.map(Q)",
        "Q('__built' + 'ins__')",
        "Q('Q')('__builtins__')",
        "Q(x1.map(str)[0])",
        "x1.__class__",
        "I(np).load('a')",
        "np.r_['x1']",
        "(v := x1)",
        "'{0.real}'.format(x1)",
    ],
)
def test_code_outside_the_list_is_refused_on_request(text, code, tmp_path):
    with pytest.raises(SavedFileError, match="not known to be harmless"):
        files.read(edited(text, "np.exp(x1)", f"np.exp({code})", tmp_path), False)


@pytest.mark.parametrize(
    ("part", "value", "quoted"),
    [
        ("imports", ["numpy", "load"], "numpy.*'load'"),
        ("imports", ["numpy.not_there", None], "numpy.not_there"),
        ("constants", [{"$import": ["os", "getcwd"]}], "getcwd"),
        ("constants", {"$made": [{"$import": ["numpy", "load"]}, ["a"], {}]}, "load"),
        ("constants", {"$method": [{"$import": ["numpy", "exp"]}, "at"]}, "'at'"),
    ],
)
def test_imports_outside_the_list_are_quoted(text, part, value, quoted, tmp_path):
    saved = json.loads(text)
    saved["fit"]["design"][part]["unused"] = value
    with pytest.raises(SavedFileError, match=quoted):
        ucreg.load(signed(saved, tmp_path)).predict(DATA)


def places(value, path=()):
    """List each part of a file, taking an array as one part."""
    yield path
    if isinstance(value, dict) and "$array" not in value:
        for key, item in value.items():
            yield from places(item, (*path, key))
    elif isinstance(value, list):
        for key, item in enumerate(value):
            yield from places(item, (*path, key))


def damage(saved, path, how):
    """Take a part away, or change its kind or shape. Tell if that was possible."""
    *way, key = path
    for step in way:
        saved = saved[step]
    old = saved[key]
    if how == "gone":
        del saved[key]
    elif isinstance(how, str):
        if not isinstance(old, dict) or "$array" not in old:
            return False
        array = codec.decode(old)
        new = {"short": array[..., :-1], "low": array[:-1], "deep": array[None]}[how]
        saved[key] = codec.encode(new)
    else:
        saved[key] = copy.deepcopy(how[0])
        # The checksum is of the contents, which an empty list and object both lack.
        both_empty = old in ([], {}) and how[0] in ([], {})
        return type(old) is not type(how[0]) and not both_empty
    return True


def everything(fit):
    """Give the numbers that no damage may change."""
    for report in (fit.summary(), fit.diagnostics.summary()):
        report.as_text()
    checks = fit.diagnostics
    parts = [fit.params, fit.bse, fit.predict(DATA[:9]), fit.wald_test_terms().table]
    parts += [checks.table[["bias", "bias_in_se"]], checks.error_rate_interval]
    parts += [[checks.w1, checks.slip_rate, checks.disclosure, checks.pairing_pvalue]]
    return np.concatenate([np.ravel(part) for part in parts]).astype(float)


DAMAGE = ["gone", "short", "low", "deep", [None], [[]], [{}], ["text"], [1.5]]


@pytest.fixture(scope="module")
def whole(text, tmp_path_factory):
    path = tmp_path_factory.mktemp("damage") / "fit"
    path.write_text(text)
    return path, everything(ucreg.load(path)), list(places(json.loads(text)))[1:]


@settings(max_examples=100)
@given(data=st.data())
def test_any_damaged_part_is_refused(text, whole, data):
    path, _, every = whole
    place, how = data.draw(st.sampled_from(every)), data.draw(st.sampled_from(DAMAGE))
    if damage(saved := json.loads(text), place, how) and saved != json.loads(text):
        path.write_text(json.dumps(saved))
        with pytest.raises(SavedFileError):
            ucreg.load(path)


def test_a_changed_digit_is_refused(text, tmp_path):
    saved = json.loads(text)
    saved["fit"]["params"]["$array"][0][1] += 1e-9
    (tmp_path / "fit").write_text(json.dumps(saved))
    with pytest.raises(SavedFileError, match="checksum"):
        ucreg.load(tmp_path / "fit")


def test_a_lost_empty_category_is_noticed(tmp_path):
    data = DATA.assign(g=pd.Categorical(DATA["g"], list("abzc")))
    made = ucreg.UncoupledOLS.from_formula("g.cat.codes", data, TARGET, PAIRS)
    point(made).save(tmp_path / "fit")
    (tmp_path / "fit").write_text((tmp_path / "fit").read_text().replace('"z", ', ""))
    with pytest.raises(SavedFileError, match="checksum"):
        ucreg.load(tmp_path / "fit")


def test_a_reformatted_file_opens(text, whole, tmp_path):
    pretty = json.dumps(json.loads(text), indent=2, sort_keys=True)
    (tmp_path / "fit").write_text(pretty, encoding="utf-8-sig")
    assert_allclose(everything(ucreg.load(tmp_path / "fit")), whole[1])


def test_a_read_only_file_is_kept_and_named(fits, tmp_path):
    path = tmp_path / "kept.json"
    path.write_text("old")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="kept.json is read-only"):
        fits["ra"].save(path)
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [
        ("kept.json", "old")
    ]


def test_a_folder_is_not_replaced(fits, tmp_path):
    with pytest.raises(PermissionError, match=f"{tmp_path.name}.*not an ordinary file"):
        fits["ra"].save(tmp_path)
    with pytest.raises(FileNotFoundError, match="absent"):
        fits["ra"].save(tmp_path / "absent" / "mine.json")


def test_a_column_s_name_never_stands_for_a_builtin(text, tmp_path):
    mark = tmp_path / "ran"
    code = f"I(x1 + len([open({str(mark)!r}, 'w')]))"
    path = edited(text.replace("x2", "open"), "np.exp(x1)", code, tmp_path)
    with pytest.raises(InputError, match="not callable"):
        ucreg.load(path).predict(DATA.rename(columns={"x2": "open"}))
    assert not mark.exists()


def test_levels_that_are_numpy_strings_come_back(tmp_path):
    fit = point(model("y ~ np.where(x1 > 0, 'a', 'b')"))
    fit.save(tmp_path / "fit")
    assert_allclose(ucreg.load(tmp_path / "fit").predict(DATA), fit.fittedvalues)
