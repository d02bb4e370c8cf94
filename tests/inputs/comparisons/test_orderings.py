import io
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import ucreg
from ucreg import AmbiguousInputError, DroppedDataWarning, InputError

ORDERS = [[17, 13, 15], [15, 18], [13, 18, 17]]
WIDE = pd.DataFrame({"p1": [17, 15, 13], "p2": [13, 18, 18], "p3": [15, None, 17]})
IMPLIED = [list(pair) for order in ORDERS for pair in combinations(order, 2)]


def pairs(frame=WIDE, columns=("p1", "p2", "p3"), **options):
    return ucreg.pairs_from_orderings(
        frame, columns, **{"first_is": "higher"} | options
    )


def sides(found):
    return found[["higher", "lower"]].to_numpy().tolist()


@pytest.mark.parametrize(
    "frame",
    [
        WIDE,
        WIDE.convert_dtypes(),
        WIDE.convert_dtypes(dtype_backend="pyarrow"),
        WIDE.astype("category"),
        WIDE.astype(object),
        WIDE.set_axis([4, 4, 1]),
        WIDE.set_axis(pd.MultiIndex.from_tuples([(1, "a"), (1, "b"), (2, "a")])),
        WIDE.assign(p2=[13, None, 18], p3=[15, 18, 17]),
        pd.read_csv(io.StringIO("p1,p2,p3\n17,13,15\n15,18, \n13,18,17")),
    ],
)
def test_a_column_for_each_place(frame):
    before = frame.copy()
    found = pairs(frame, frame.columns)
    assert sides(found) == IMPLIED and not found["tie"].any()
    assert list(pd.factorize(found["list_id"])[0]) == [0, 0, 0, 1, 2, 2, 2]
    assert_frame_equal(frame, before)


def test_the_first_place_can_be_the_lowest():
    found = sides(pairs(first_is="lower"))
    assert sorted(found) == sorted(pair[::-1] for pair in IMPLIED)


@pytest.mark.parametrize("label", [int, "{:04}".format, "p {}".format])
@pytest.mark.parametrize(
    ("joint", "sep"), [(">", ">"), (" | ", "|"), (", ", ","), (".", "."), ("->", "->")]
)
def test_one_string_for_each_list(label, joint, sep):
    text = [joint.join(str(label(i)) for i in order) + joint for order in ORDERS]
    found = pairs({"order": text}, "order", sep=sep)
    assert sides(found) == [[label(a), label(b)] for a, b in IMPLIED]


@pytest.mark.parametrize("form", [list, tuple, np.array])
def test_one_python_list_for_each_list(form):
    frame = pd.DataFrame({"order": [form(order) for order in ORDERS]})
    assert sides(pairs(frame, ["order"])) == IMPLIED


def test_a_stray_cell_leaves_its_columns_other_ids_as_numbers():
    frame = pd.read_csv(io.StringIO("a,b\n17,13\n#REF!,15"))
    assert sides(pairs(frame, ["a", "b"])) == [[17, 13], ["#REF!", 15]]


def test_long_ids_stay_exact():
    found = pairs({"order": [f"{2**58 + 1} {2**58}"]}, "order", sep=" ")
    assert sides(found) == [[2**58 + 1, 2**58]]


def test_rows_with_one_name_stay_separate_lists():
    found = pairs(WIDE.assign(rater=["ann", "bo", "ann"]), by="rater")
    assert list(found["list_id"].unique()) == ["ann|1", "bo|1", "ann|2"]
    assert list(found["rater"]) == ["ann"] * 3 + ["bo"] + ["ann"] * 3


def test_short_rows_are_counted():
    with pytest.warns(DroppedDataWarning, match="3 orderings"):
        found = pairs({"order": ["7", None, "1>2", " "]}, "order", sep=">")
    assert sides(found) == [[1, 2]] and found.attrs["n_skipped"] == 3


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (pd.read_csv(io.StringIO("a,b,c\n7,8,9,\n8,7,9,")), {}, "index_col=False"),
        ({"o": ["1>2=3"]}, {"sep": ">"}, "'2=3'.*ties"),
        ({"o": ["[1, 2]"]}, {"sep": ","}, r"'\[1'"),
        ({"Q_ann": [1, 2] * 3, "Q_bo": [2, 1] * 3}, {}, "look like ranks"),
        (WIDE.set_axis(["c1", "c10", "c2"], axis=1), {}, "not that of their numbers"),
    ],
)
def test_suspicious_layouts(frame, options, message):
    with pytest.raises(AmbiguousInputError, match=message):
        pairs(frame, list(frame), **options)


def test_small_ids_in_columns_named_as_places_are_no_ranks():
    frame = {"first": [1, 2] * 3, "second": [2, 1] * 3}
    assert sides(pairs(frame, list(frame))) == [[1, 2], [2, 1]] * 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"first_is": "best"}, "'higher', 'lower'"),
        ({"columns": {"p1", "p2"}}, "no order"),
        ({"columns": ["p1", "p1"]}, "different columns"),
        ({"columns": []}, "different columns"),
        ({"columns": ["p1", "P2"]}, "It has .*'p2'"),
        ({"by": "p1"}, "different columns"),
        ({"columns": "p1"}, "Without sep="),
        ({"columns": "p1", "sep": ""}, "sep must be"),
        ({"sep": ">"}, "splits one column"),
        ({"frame": WIDE.assign(p2=[-9, 1, 2], p3=-9)}, "only once; found -9 in row 0"),
        ({"frame": WIDE.assign(r=[1, None, 2]), "by": "r"}, "'r'.*nan in row 1"),
        ({"max_pairs": 6}, "7 pairs, over max_pairs=6"),
        ({"frame": WIDE.assign(n=1e15), "count": "n"}, "7,000,000,000,000,000 pairs"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(InputError, match=message):
        pairs(**options)


@pytest.mark.filterwarnings("ignore::ucreg.DroppedDataWarning")
@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        ({"o": ["1;2;3"]}, {"sep": ">"}, "no pairs"),
        (pd.DataFrame({"o": []}), {"sep": ">"}, "no pairs"),
        (WIDE[:0], {}, "no pairs"),
        (WIDE * np.nan, {}, "no pairs"),
    ],
)
def test_an_empty_result_is_pointed_out(frame, options, message):
    with pytest.warns(ucreg.InputWarning, match=message):
        assert pairs(frame, list(frame), **options).empty
