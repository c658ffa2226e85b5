"""LIBSVM, JSON lines, Feather, Parquet parts, KEEL, Orange, and labels in their own file."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from labconsole.data.readers import text_file
from labconsole.errors import LabError
from tests.data.tables import (
    FIXTURES,
    NAMES,
    as_text,
    assert_same,
    load,
    raw_values,
    refusal,
    sample_rows,
    save,
    warned,
)

ROWS = sample_rows()
FRAME = pd.DataFrame(ROWS, columns=NAMES)
LABELS = [row[-1] for row in ROWS]


@pytest.mark.parametrize(
    ("name", "classes"),
    [
        ("onehot.libsvm", ("0", "1")),
        ("sparse.libsvm", ("0", "1")),
        ("orange.tab", ("down", "up")),
        ("keel.dat", ("down", "up")),
    ],
)
def test_small_files_have_their_rows_and_classes(name, classes):
    summary = load(FIXTURES / name).summary
    assert (summary.rows, summary.class_names, summary.warnings) == (24, classes, ())


@pytest.mark.parametrize("first", [0, 1])
def test_libsvm_equals_the_dense_table(first):
    random = np.random.default_rng(0)
    x, y = random.integers(0, 3, (40, 5)) / 2, random.choice([-1, 1], 40)
    lines = [
        f"{label:+d} qid:1 " + " ".join(f"{at}:{v}" for at, v in enumerate(row, first) if v)
        for row, label in zip(x, y, strict=True)
    ]
    dense = load(save(as_text(np.column_stack([x, y]).tolist(), list("abcdey"))))
    assert_same(load(save("# synthetic\n" + " # note\n".join(lines), "a.txt")), dense)
    lines[30] = "1 2:1 x"
    assert "Line 31 " in refusal(save("\n".join(lines), "a.txt"))


def test_a_number_and_a_time_of_day_are_not_libsvm():
    text = "".join(f"{row} {row % 2 + 10}:30\n" for row in range(20))
    assert load(save(text)).summary.class_names == ("10:30", "11:30")


def test_json_lines_equal_csv_with_absent_keys_as_gaps(clean):
    objects = [{k: v for k, v in zip(NAMES, row, strict=True) if v is not None} for row in ROWS]
    assert_same(load(save("\n".join(map(json.dumps, objects)), "a.jsonl")), clean)


def test_long_json_lines_keep_their_zones_and_take_new_types_late(monkeypatch):
    monkeypatch.setattr(text_file, "_BLOCK_BYTES", 20_000)
    times = pd.date_range("2024-01-01", periods=900, freq="h", tz="Asia/Tokyo")
    rows = [[t.isoformat(), n if n < 700 else n / 8, "ab"[n % 2]] for n, t in enumerate(times)]
    lines = "".join(json.dumps({"t": t, "at": {"x": x}, "y": y}) + "\n" for t, x, y in rows)
    options = {"time": "t", "period": "day"}
    stream = load(save(lines, "a.jsonl"), **options)
    assert_same(stream, load(save(as_text(rows, ["t", "x", "y"])), **options))
    assert stream.summary.segment_sizes[0] == 24
    assert "Line 901 has 'n/a'" in refusal(save(lines + '{"at": {"x": "n/a"}, "y": "a"}'))


def test_json_lines_flatten_objects_and_keep_their_target_when_a_key_comes_late():
    objects = [{"at": {"x": row}, "code": "007", "y": row % 2} for row in range(20)]
    objects[10:] = [each | {"late": 1.5} for each in objects[10:]]
    summary = load(save("\n".join(map(json.dumps, objects)))).summary
    assert (summary.target, summary.categorical_columns) == ("y", ("code",))
    assert summary.numeric_columns == ("at.x", "late")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"a": 1, "y"', "Line 21 is not one whole JSON object"),
        ('{"a": "n/a", "y": 1}', "Line 21 has 'n/a' in column 'a', which elsewhere holds numbers"),
        ('{"a": [1], "y": 1}', "not a single value"),
    ],
)
def test_a_bad_json_line_is_named(line, cause):
    assert cause in refusal(save('{"a": 1, "y": 0}\n{"a": 2, "y": 1}\n' * 10 + line))


@pytest.mark.parametrize("compression", ["uncompressed", "lz4", "zstd"])
def test_feather_equals_csv(clean, compression):
    FRAME.astype({"town": "category"}).to_feather("a.feather", compression=compression)
    assert_same(load("a.feather"), clean)
    assert "cut off" in refusal(save(Path("a.feather").read_bytes()[:-50]))


def test_a_folder_of_parts_is_one_table_in_their_numbers_order(clean):
    Path("parts").mkdir()
    save("", "parts/_SUCCESS")
    for part in range(12):
        FRAME[10 * part : 10 * part + 10].to_parquet(f"parts/part.{part}.parquet")
    assert_same(load("parts"), clean)
    FRAME.drop(columns="town").to_parquet("parts/zother.parquet")
    assert "lacks 'town'" in refusal("parts")


def test_a_dictionary_index_beyond_its_dictionary_is_damage():
    pd.DataFrame({"a": ["p", "q", "r"] * 8, "y": [0, 1] * 12}).to_parquet("a", compression=None)
    packed_indices = bytes([0b00100100, 0b01001001, 0b10010010])
    content = Path("a").read_bytes()
    assert packed_indices in content
    assert "damaged" in refusal(save(content.replace(packed_indices, b"\xff" * 3)))


def test_partition_folders_give_columns():
    FRAME.assign(year=[2023, 2024] * 60).to_parquet("parts", partition_cols=["year", "town"])
    stream = load("parts")
    assert (stream.summary.rows, stream.summary.target) == (120, "Kind")
    assert stream.summary.categorical_columns == ("town", "member")
    assert set(np.concatenate(raw_values(stream, "year")).round()) == {2023, 2024}


BODY = [[f"n{row % 2}", row % 3, ["up", "down"][row % 2], row / 4] for row in range(30)]


@pytest.mark.parametrize(
    "header",
    [
        "who\tzone\tway\tsize\nstring\t0 1 2\td\tc\nmeta\t\tclass\t\n",
        "mS#who\tD#zone\tcD#way\tC#size\n",
    ],
)
def test_oranges_types_and_roles_hold(header):
    summary = load(save(header + as_text(BODY, None, delimiter="\t"))).summary
    assert (summary.rows, summary.target, summary.left_out_columns) == (30, "way", ("who",))
    assert (summary.numeric_columns, summary.categorical_columns) == (("size",), ("zone",))


def test_keels_output_need_not_be_last():
    header = (
        "@relation r\n@attribute who {n0, n1}\n@attribute zone integer[0,2]\n"
        "@attribute way{up,down}\n@attribute size real [0, 9]\n@inputs zone, size\n@output way\n"
    )
    summary = load(save(f"{header}@data\n{as_text(BODY, None)}n0,<null>,up,1\n")).summary
    assert (summary.rows, summary.target, summary.left_out_columns) == (31, "way", ("who",))


@pytest.mark.parametrize(
    "labels",
    [
        "\n".join(LABELS) + "\n",
        "Kind\r\n" + "\r\n".join(f'"{label}"' for label in LABELS),
        " ".join(LABELS),
        as_text([[row[1], row[-1]] for row in ROWS], ["count", "Kind"]),
        FRAME[["Kind"]].to_parquet(),
        json.dumps(LABELS),
        FRAME["Kind"].to_csv(),
        "\n\n" + "\n".join(LABELS) + "\n\n",
    ],
    ids=["lines", "header", "one line", "shared column", "parquet", "list", "index", "blanks"],
)
def test_labels_in_their_own_file(clean, labels):
    data = save(as_text([row[:-1] for row in ROWS], NAMES[:-1]), "x.csv")
    assert_same(load(data, labels=str(save(labels, "y"))), clean)


def test_labels_that_do_not_fit_the_rows_are_refused():
    summary = load(FIXTURES / "apart.data", labels=str(FIXTURES / "apart.labels")).summary
    assert (summary.rows, summary.features, summary.class_names) == (24, 2, ("0", "1"))
    data = save(as_text([row[:-1] for row in ROWS], NAMES[:-1]), "x.csv")
    for labels, cause in [
        ("\n".join(LABELS[1:]), "119 labels for 120 rows"),
        ("\n".join(["oak", *LABELS]), "121 labels for 120 rows"),
        (as_text([[row[1], row[-1]] for row in ROWS[::-1]], ["count", "y"]), "another order"),
    ]:
        assert cause in refusal(data, labels=str(save(labels, "y")))
    assert "no file" in refusal(data, labels="absent")


FEATURES = FRAME.iloc[:, :-1]
CODES = pd.Series(np.arange(len(ROWS)) % 3)


def labelled(labels, table=FEATURES, index=False, **options):
    return load(save(table.to_csv(index=index), "x.csv"), labels=str(save(labels, "y")), **options)


def test_saved_row_indexes_must_agree():
    shuffled = FRAME.sample(frac=1, random_state=0)
    labels = shuffled["Kind"].to_csv()
    stream = labelled(labels, shuffled.iloc[:, :-1], index=True)
    assert_same(stream, load(save(shuffled.to_csv(index=False))))
    with pytest.raises(LabError, match="ids are not in order"):
        labelled(labels)
    for table, other in ((FEATURES, shuffled), (shuffled.iloc[:, :-1], FRAME)):
        data = save(table.to_csv(), "x.csv")
        for columns in (["Kind"], ["Kind", "Kind"]):
            path = save(other[columns].to_csv(), "y")
            assert "row index differs" in refusal(data, labels=str(path))


def test_an_id_is_compared_in_any_letter_case():
    data = save(FEATURES.to_csv(index_label="id"), "x.csv")
    labels = save(FRAME["Kind"][::-1].to_csv(index_label="ID"), "y")
    assert "'ID' differs" in refusal(data, labels=str(labels))


@pytest.mark.parametrize("index", [False, True])
def test_the_name_that_pandas_gives_a_series_is_no_label(index):
    stream = labelled(CODES.to_csv(index=index))
    assert_same(stream, labelled(CODES.to_csv(index=False, header=False)))
    assert warned(stream, "one too many") != index


def test_a_blank_first_or_last_label_is_missing():
    expected = load(save(FRAME[1:-1].to_csv(index=False))).summary.fingerprint
    summary = labelled("\n".join(["", *LABELS[1:-1], ""]) + "\n").summary
    assert (summary.dropped_rows, summary.fingerprint) == (2, expected)


def test_labels_in_several_columns_are_not_taken_in_silence():
    one_hot = pd.get_dummies(CODES, dtype=int).to_csv(index=False, header=False)
    with pytest.raises(LabError, match="'column 2' and 'column 3' could be the labels"):
        labelled(one_hot)
    assert labelled(one_hot, target="1").summary.class_names == ("0", "1")
    amounts = "".join(f"{row // 4},{row % 4 * 25:02}\n" for row in range(len(ROWS)))
    with pytest.raises(LabError, match="--decimal comma"):
        labelled(amounts)
    whole = FEATURES.iloc[:, [1, 3]]
    assert labelled(amounts, whole, decimal="comma").summary.target_range == (0, 29.75)


def test_libsvm_that_starts_with_rows_of_zeros():
    rows = [f"{row % 2}" + (f" {1 + row % 3}:1" if row >= 40 else "") for row in range(60)]
    summary = load(save("\n".join(rows))).summary
    assert (summary.rows, summary.class_names) == (60, ("0", "1"))


def test_json_lines_whose_first_row_lacks_the_last_key():
    rows = [{"size": n, "zone": "ab"[n % 2], "way": "ud"[n % 3 > 0]} for n in range(30)]
    del rows[0]["way"]
    assert load(save("\n".join(map(json.dumps, rows))), study=False).summary.target == "way"
