import csv
import gzip
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labconsole.data.options import DataOptions
from labconsole.data.readers import text_file
from labconsole.errors import LabError
from labconsole.experiment.plan.plan_file import read_plan
from tests.data.tables import (
    NAMES,
    as_text,
    assert_same,
    load,
    load_columns,
    raw_values,
    refusal,
    sample_rows,
    save,
    warned,
)

ROWS = sample_rows()
TEXT = as_text(ROWS)
HEADER, *LINES = TEXT.splitlines(keepends=True)
BODY = "".join(LINES)


def comma(value):
    return repr(value).replace(".", ",")


def german(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


def aligned(rows):
    return "".join("".join(f"{'?' if c is None else c!s:>14}" for c in row) + "\n" for row in rows)


SAVED_AS = {
    "semicolons": as_text(ROWS, delimiter=";"),
    "decimal commas": as_text(ROWS, delimiter=";", number=comma),
    "quoted decimal commas": as_text(ROWS, number=comma),
    "no header, decimal commas": as_text(ROWS, None, delimiter=";", number=comma),
    "spaces, decimal commas": as_text(ROWS, None, delimiter=" ", number=comma, missing="?"),
    "thousands": as_text(ROWS, number="{:,}".format),
    "German thousands": as_text(ROWS, delimiter=";", number=german),
    "money": as_text(ROWS, number=lambda value: f"(${-value})" if value < 0 else f"${value:,}"),
    "trailing minus": as_text(ROWS, number=lambda value: f"{-value}-" if value < 0 else value),
    "exponents": as_text(ROWS, number="{:.6E}".format),
    "tabs": as_text(ROWS, delimiter="\t"),
    "doubled tabs": as_text(ROWS, delimiter="\t", missing="?", quoting=csv.QUOTE_ALL).replace(
        '"True"\t', '"True"\t\t'
    ),
    "bars": as_text(ROWS, delimiter="|"),
    "single spaces": as_text(ROWS, delimiter=" ", missing="NA"),
    "aligned columns": aligned([NAMES, *ROWS]),
    "all quoted": as_text(ROWS, quoting=csv.QUOTE_ALL),
    "spaces before quotes": as_text(ROWS, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "spaces around cells": as_text(ROWS, delimiter=";").replace(";", " ; "),
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "UTF-16": TEXT.encode("utf-16"),
    "UTF-16 unmarked": TEXT.encode("utf-16-be"),
    "Windows-1252": TEXT.encode("cp1252"),
    "decomposed accents": HEADER + unicodedata.normalize("NFD", BODY[:300]) + BODY[300:],
    "CRLF": TEXT.replace("\n", "\r\n"),
    "CR": TEXT.replace("\n", "\r"),
    "no last line end": TEXT.rstrip(),
    "DOS end mark": TEXT + "\x1a",
    "blank rows": "\n" + HEADER + "\n".join(LINES) + ",,,,,\n  \n",
    "title": "Tree survey\nExported on 3 May, 2024\n\n" + TEXT,
    "padded title": "Tree survey,,,,,\nYear:,2024,,,,\n,,,,,\n" + TEXT,
    "wordy title": "Trees, by town, kind, size, and weight\n" + TEXT,
    "title as wide as the table": "Trees, by town, kind, size, weight, and all\n\n" + TEXT,
    "groups above the header": "Size,,Mass,Place,Club,\n" + TEXT,
    "units under the header": HEADER + "cm,1/ha,kg,,,\n" + BODY,
    "title and no header": "Tree survey\n" + BODY,
    "rule above the header": "%" * 70 + "\n" + TEXT,
    "comments": "# made by a script, version 2, today, here\n" + TEXT + "# the end, really\n",
    "notes and a total": TEXT + "Source: a survey,,,,,\nTotal,1,2,,,\n",
    "header again": TEXT.replace(LINES[60], HEADER + LINES[60]),
    "no header": BODY,
    "Excel's hint": "sep=;\n" + as_text(ROWS, delimiter=";"),
    "trailing delimiters": TEXT.replace("\n", ",\n"),
    "trailing delimiters but in the header": HEADER + BODY.replace("\n", ",\n"),
    "trailing delimiter in the header only": HEADER.replace("\n", ",\n") + BODY,
    "empty first column": "".join("," + line for line in [HEADER, *LINES]),
    "pandas index": "," + HEADER + "".join(f"{n},{line}" for n, line in enumerate(LINES)),
    "R row names": HEADER + "".join(f'"{n}",{line}' for n, line in enumerate(LINES, 1)),
    "numbered header": as_text(ROWS, list("012345")),
    "question marks": as_text(ROWS, missing="?"),
    "NA": as_text(ROWS, missing="NA"),
    "spreadsheet errors": as_text(ROWS, missing="#DIV/0!"),
    "upper-case booleans": TEXT.replace("True", "TRUE"),
    "gzip": gzip.compress(TEXT.encode()),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_result(clean, way):
    stream = load(save(SAVED_AS[way]))
    assert_same(stream, clean)
    assert stream.summary.class_names == ("ash", "elm", "oak")
    assert stream.encoding[3]["levels"] == ["São Paulo", "Zürich"]


def test_the_clean_file_is_read_rightly(clean):
    summary = clean.summary
    assert (summary.rows, summary.target, summary.warnings) == (120, "Kind", ())
    assert (summary.numeric_columns, summary.categorical_columns) == ((*NAMES[:3],), (*NAMES[3:5],))
    lengths = np.sort(np.concatenate(raw_values(clean, "length, cm")))
    np.testing.assert_allclose(lengths, sorted(row[0] for row in ROWS), atol=1e-5)


@given(
    seed=st.integers(0, 1000),
    places=st.permutations(range(5)).flatmap(lambda p: st.integers(1, 5).map(lambda n: p[:n])),
    delimiter=st.sampled_from(",;\t| "),
    number=st.sampled_from([repr, comma]),
    missing=st.sampled_from(["?", "NA", "NaN"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    header=st.booleans(),
    title=st.sampled_from(["", "Survey\n", "Survey\n\n"]),
    line_end=st.sampled_from(["\n", "\r\n", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_ways_of_saving_combine(seed, places, header, title, line_end, encoding, **spelling):
    rows = [[row[place] for place in (*places, 5)] for row in sample_rows(40, seed)]
    names = [NAMES[place] for place in (*places, 5)]
    text = title + as_text(rows, names if header else None, **spelling)
    saved = save(text.replace("\n", line_end).encode(encoding), "saved.txt")
    assert_same(load(saved), load(save(as_text(rows, names))))


@given(
    st.lists(
        st.text("ab ,;\"\n'#", max_size=6).map("x{}x".format), min_size=2, max_size=4, unique=True
    )
)
def test_any_text_survives_quoting(labels):
    rows = [[row + 0.5, row * 7 % 5, labels[row % len(labels)]] for row in range(48)]
    summary = load(save(as_text(rows, ["a", "b", "y"]))).summary
    assert (summary.rows, summary.class_names) == (48, tuple(sorted(labels)))


@given(st.integers(0, len(TEXT)), st.binary(max_size=4), st.integers(0, 60))
def test_a_damaged_file_loads_or_is_refused_in_one_line(place, inserted, removed):
    whole = TEXT.encode()
    try:
        rows = load(save(whole[:place] + inserted + whole[place + removed :])).summary.rows
    except LabError as error:
        assert "\n" not in str(error)
    else:
        assert 116 <= rows <= 121


@pytest.mark.parametrize("way", ["blank rows", "CRLF", "German thousands", "header again", "NA"])
def test_where_blocks_end_makes_no_difference(clean, monkeypatch, way):
    monkeypatch.setattr(text_file, "_BLOCK_BYTES", 500)
    assert_same(load(save(SAVED_AS[way])), clean)


def test_a_cell_may_run_across_blocks_and_a_column_turn_to_words_late(monkeypatch):
    monkeypatch.setattr(text_file, "_BLOCK_BYTES", 20)
    rows = [[row % 3 if row < 30 else "3+", f"line\nbreak {row % 2}"] for row in range(60)]
    stream = load(save(as_text(rows, ["children", "y"])))
    assert stream.encoding == ({"name": "children", "levels": ["1", "2", "3+"], "first": "0"},)
    assert stream.summary.class_counts == (30, 30)


def test_windows_1252_is_found_however_late_it_shows(clean, monkeypatch):
    monkeypatch.setattr(text_file, "_BLOCK_BYTES", 20)
    stream = load(save(TEXT.encode("cp1252")))
    assert_same(stream, clean)
    assert warned(stream, "Windows-1252", "--encoding")


@pytest.mark.parametrize("block", [700, 1 << 20])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1,2,3,Köln,True,ash,extra", "Line 100 has 7 fields where the table has 6"),
        ("1,2,3,Köln", "Line 100 has 4 fields where the table has 6"),
        ('1,2,3,Köln,True,"ash', "Line 100 has a quote that is never closed"),
        ("1,2,heavy,Köln,True,ash", "Line 100 has 'heavy' in column 'weight'"),
        ('1,2,"3,5",Köln,True,ash', "Line 100 has '3,5' in column 'weight'"),
    ],
)
def test_a_bad_line_is_named(monkeypatch, block, line, cause):
    monkeypatch.setattr(text_file, "_BLOCK_BYTES", block)
    assert cause in refusal(save("".join([HEADER, "\n", *LINES[:97], line + "\n", *LINES[97:]])))


def test_a_bad_first_row_or_header_is_not_taken_for_a_title():
    assert "Line 1 has 5 fields" in refusal(save("1.5,2,3,Köln,ash\n" + BODY))
    assert "Line 2 has 7 fields" in refusal(save(HEADER + "1,2,3,Köln,True,ash,x\n" + BODY))
    assert "header on line 1 has 5 names" in refusal(save("a,b,c,d,e\n" + BODY))


def test_drop_gets_past_a_bad_column():
    text = TEXT.replace(LINES[5], "1,2,heavy,Köln,True,ash\n")
    assert load(save(text), drop=("weight",)).summary.rows == 120


@pytest.mark.parametrize(("delimiter", "mark"), [(";", "."), (",", ","), ("\t", ",")])
def test_an_ambiguous_decimal_mark_is_asked_for(delimiter, mark):
    rows = [[f"{row % 9 + 1}{mark}{row + 100}", "ab"[row % 2]] for row in range(30)]
    file = save(as_text(rows, ["price", "y"], delimiter=delimiter))
    message = refusal(file)
    assert f"Line 2 has '1{mark}100' in column 'price'" in message
    assert "--decimal" in message
    means = {each: load(file, decimal=each).encoding[0]["mean"] for each in ".,"}
    assert means[".,".replace(mark, "")] == pytest.approx(1000 * means[mark])


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("labels", [("±", "à"), ("€", "–"), ("ÄÖ", "½"), ("δ", "✅")])
def test_symbols_do_not_mislead_about_the_encoding(encoding, labels):
    content = as_text([[row + 0.5, labels[row % 2]] for row in range(20)], ["a", "y"])
    content = content.encode(encoding, "xmlcharrefreplace")
    expected = sorted(x.encode(encoding, "xmlcharrefreplace").decode(encoding) for x in labels)
    assert list(load(save(content)).summary.class_names) == expected


def test_a_separator_has_one_name_but_stored_plans_keep_their_former_ones(labconsole, clean):
    path = save(SAVED_AS["single spaces"])
    assert "Give space." in labconsole("datasets", path, "--delimiter", "whitespace").err
    plan = save('datasets = ["table.csv"]\ndelimiter = "whitespace"\ndecimal = "dot"', "plan.toml")
    options = read_plan(plan).data
    assert options == DataOptions(delimiter="spaces", decimal="dot")  # as a saved model has them
    assert_same(load(path, delimiter=options.delimiter, decimal=options.decimal), clean)
    assert (options.delimiter, options.decimal) == ("space", "point")


def test_a_wrong_decimal_mark_is_refused():
    assert "no number with --decimal ','" in refusal(save(TEXT), decimal="comma")


def test_an_ambiguous_first_row_is_asked_about():
    file = save("2023,2024,kind\n" + "".join(f"{n % 7},{n % 5},{'ab'[n % 2]}\n" for n in range(30)))
    assert "Give --header or --no-header" in refusal(file)
    assert load(file, header=True).summary.numeric_columns == ("2023", "2024")
    assert load(file, header=False).summary.rows == 31


def test_options_settle_what_cannot_be_worked_out(clean):
    tildes = save(as_text(ROWS, None, delimiter="~").replace(" ", "_"))
    assert "--delimiter" in refusal(tildes)
    assert_same(load(tildes, delimiter="~"), clean)
    assert_same(load(save(SAVED_AS["tabs"]), delimiter="tab", target=" kIND"), clean)
    assert_same(load(save(LINES[0] * 3 + TEXT), skip_rows=3), clean)
    greek = save(TEXT.replace("oak", "δρυς").replace("ü", "u").encode("cp1253", "replace"))
    assert load(greek, encoding="cp1253").summary.class_names[-1] == "δρυς"
    assert "Give the file's --encoding" in refusal(greek, encoding="utf-8")


def test_words_for_missing_numbers_are_values_among_words():
    stream = load_columns({"pain": ["none", "unknown", "-"] * 10, "y": ["None", "Some"] * 15})
    assert stream.encoding == ({"name": "pain", "levels": ["none", "unknown"], "first": "-"},)
    assert stream.summary.class_names == ("None", "Some")


def test_categorical_keeps_a_word_among_numbered_classes():
    columns = {"a": range(30), "y": [1, 2, "none"] * 10}
    assert load_columns(columns).summary.dropped_rows == 10
    assert load_columns(columns, categorical=("y",)).summary.class_names == ("1", "2", "none")


def test_a_title_above_a_table_of_words():
    rows = [[row[3], row[5]] for row in ROWS]
    stream = load(save("Trees, by town\n\n" + as_text(rows, ["town", "kind"])))
    assert (stream.summary.rows, stream.summary.target) == (120, "kind")


def test_repeated_and_blank_names_are_told_apart():
    summary = load(save(as_text(ROWS, ["a", "a", "", "a (2)", "b", "y"]))).summary
    assert summary.numeric_columns == ("a", "a (3)", "column 3")
