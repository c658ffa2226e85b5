"""Compressed files and archives, and files that swell when they are unpacked."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from labconsole.data import limits
from tests.data.tables import NAMES, as_text, assert_same, load, refusal, sample_rows, save

CSV = as_text(sample_rows()).encode()
FRAME = pd.DataFrame(sample_rows(), columns=NAMES)


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def tarred(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def workbook():
    book = io.BytesIO()
    FRAME.to_excel(book, index=False)
    return book.getvalue()


BESIDE = {"README.txt": b"About", "trees.names": b"Names", "__MACOSX/._trees.csv": b"\0"}
PACKINGS = {
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda content: pa.compress(content, "zstd", asbytes=True),
    "lz4": lambda content: pa.compress(content, "lz4", asbytes=True),
    "zip": lambda content: zipped(BESIDE | {"data/trees.csv": content}),
    "tar": lambda content: tarred(BESIDE | {"data/trees.csv": content}),
    "tar.gz": lambda content: gzip.compress(tarred({"trees": content})),
    "gz.zip": lambda content: zipped({"trees.csv.gz": gzip.compress(content)}),
}


@pytest.mark.parametrize("suffix", PACKINGS)
def test_a_packed_table_is_read_and_a_cut_one_refused(clean, suffix):
    packed = PACKINGS[suffix](CSV)
    assert_same(load(save(packed, f"trees.csv.{suffix}")), clean)
    assert_same(load(save(PACKINGS[suffix](FRAME.to_parquet()), "nameless")), clean)
    assert "cut off" in refusal(save(packed[: len(packed) // 2], "cut"))


def test_a_workbook_in_an_archive_is_read_and_named_without_its_suffixes(clean):
    stream = load(save(gzip.compress(tarred({"a.xlsx": workbook()})), "trees.xlsx.tar.gz"))
    assert_same(stream, clean)
    assert stream.summary.name == "trees"


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_an_archive_of_several_tables_names_them(clean, pack):
    path = save(pack({"d/train.csv": CSV, "d/test.csv": b"a,b\n1,2\n"}), "both")
    assert "'d/train.csv' and 'd/test.csv'. Name one with --sheet" in refusal(path)
    assert_same(load(path, sheet="train.csv"), clean)
    assert "holds no table" in refusal(save(pack({"README.md": b"Nothing"}), "none"))


@pytest.mark.parametrize(("name", "other"), [("citations.csv", "papers.csv"), ("a9a", "notes.txt")])
def test_no_table_of_an_archive_is_passed_over_for_its_name(clean, name, other):
    path = save(zipped({name: CSV, other: b"a,b\n1,2\n", "LICENSE": b"Free"}), "both")
    assert f"several tables: {name!r} and {other!r}." in refusal(path)
    assert_same(load(path, sheet=name), clean)


def test_sheet_names_any_file_of_an_archive_or_else_a_sheet_of_its_workbook(clean):
    path = save(zipped({"other.csv": b"a,b\n1,2\n", "trees.trn": CSV}), "both")
    assert_same(load(path, sheet="trees.trn"), clean)
    path = save(zipped({"a.xlsx": workbook(), "sheet1.names": b"Names"}), "book")
    assert_same(load(path, sheet="Sheet1"), clean)


def test_packing_within_packing_has_a_limit():
    content = CSV
    for _ in range(limits.MAX_PACKINGS + 1):
        content = gzip.compress(content)
    assert "packed more than the limit" in refusal(save(content))


def as_file(write, table, **options):
    sink = io.BytesIO()
    write(table, sink, **options)
    return sink.getvalue()


def with_part(name, change):
    with zipfile.ZipFile(io.BytesIO(workbook())) as book:
        parts = {each: book.read(each) for each in book.namelist()}
    return zipped(parts | {name: change(parts[name])})


def long_cells():
    texts = pa.DictionaryArray.from_arrays([0] * 500, ["x" * 100_000])
    return pa.table({"text": texts, "y": [0, 1] * 250})


def zeros():
    return pa.table({"a": np.zeros(2_000_000), "y": np.zeros(2_000_000)})


SWELLING = {
    "blank lines": lambda: gzip.compress(CSV + b"\n" * 4_000_000, 1),
    "one line": lambda: gzip.compress(b"a" * 40_000_000, 1),
    "rows": lambda: bz2.compress(b"1,a\n" * 5_000) * 100,
    "parquet text": lambda: as_file(pq.write_table, long_cells(), compression="zstd"),
    "parquet rows": lambda: as_file(pq.write_table, zeros()),
    "feather": lambda: as_file(pyarrow.feather.write_feather, zeros(), compression="zstd"),
    "styles": lambda: with_part("xl/styles.xml", lambda xml: xml + b"<xf/>" * 600_000),
    "sheet": lambda: with_part("xl/worksheets/sheet1.xml", lambda xml: xml + b" " * 20_000_000),
    "libsvm": lambda: b"0 99999:1\n1 1:1\n" * 20,
    "json": lambda: b'{"a":' * 50 + b"1" + b"}" * 50 + b"\n{}\n",
}


@pytest.mark.parametrize("kind", SWELLING)
def test_a_file_that_swells_meets_a_limit(monkeypatch, kind):
    monkeypatch.setattr(limits, "SMALL_BYTES", 1_000_000)
    monkeypatch.setattr(limits, "SMALL_CELLS", 1_000_000)
    monkeypatch.setattr(limits, "MAX_SWELLING", 50)
    assert "the limit of" in refusal(save(SWELLING[kind](), "swells"))


@pytest.mark.parametrize("name", ["swells.csv.gz", "swells.parquet", "swells.xlsx"])
def test_the_reference_files_that_swell_meet_the_real_limits(shared, name):
    assert "the limit of" in refusal(shared / "faults" / name)
