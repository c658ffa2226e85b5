"""Anything but a stream or a `LabError` is a fault. fuzzing.py tells how to search longer."""

import io
import json
from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from labconsole.errors import LabError
from tests.data.fuzzing import fuzz, mutations
from tests.data.tables import NAMES, as_text, load, sample_rows, save

ROWS = sample_rows(14)
ARFF = (
    "% trees\n@relation 'r -C 1'\n@attribute 'a b' numeric\n@attribute kind {ash, 'e lm'}\n"
    "@attribute day date\n@attribute y {0,1}\n@inputs kind, 'a b'\n@outputs y\n@data\n"
    + "1.5,ash,'2024-01-01',0\n?,'e lm',?,1,{2}\n{0 2, 3 1}\n"
    * 4
)
TIMED = [[f"{row + 10}/10/2024 0{row % 4}:30+02:00", row, "pq"[row % 2]] for row in range(14)]
TABLES = [
    as_text(ROWS),
    as_text(ROWS, None, delimiter=" ", missing="?"),
    "Title\n\n" + as_text(ROWS, delimiter=";", number=lambda x: repr(x).replace(".", ",")),
    as_text(TIMED, ["t", "a", "y"], quotechar="'", quoting=1),
    as_text(
        [[1_700_000_000 + row * 40_000, *TIMED[row][1:]] for row in range(14)], ["t", "a", "y"]
    ),
    "t\ta\ty\nt\tc\td\nmeta\t\tclass\n" + as_text(TIMED, None, delimiter="\t"),
    "0,1,2\n" + "1.5,2,0\n3,4,1\n" * 6,
]
OPTIONS = st.sampled_from(
    [
        *[{}] * 4,
        {"header": True},
        {"header": False, "skip_rows": 1},
        {"delimiter": "space", "decimal": "comma"},
        {"encoding": "utf-16"},
        {"segment_by": "1", "categorical": ("2",)},
        {"time": "1", "period": "day"},
        {"time": "1", "segment_size": 1},
    ]
)


def loads_or_is_refused(content, name="table", **options):
    for study in (True, False):
        with suppress(LabError):
            stream = load(save(content, name), study=study, **options)
            assert not study or np.isfinite(stream.x).all()
            assert len(stream.y) + len(stream.y_test) == stream.summary.rows


@fuzz(mutations(TABLES), OPTIONS)
def test_delimited_text(content, options):
    loads_or_is_refused(content, **options)


@fuzz(mutations([ARFF]))
def test_arff(content):
    loads_or_is_refused(content)


@fuzz(
    mutations(
        [
            "1 1:2.5 3:1\n-1 qid:2 2:1e3 # note\n" * 6,
            "".join(json.dumps({"a": {"b": a}, "t": t, "y": y}) + "\n" for t, a, y in TIMED),
        ]
    )
)
def test_libsvm_and_json_lines(content):
    loads_or_is_refused(content)


@fuzz(mutations(["p\nq\n" * 7, "id,y\n" + "1,p\n2,q\n" * 7]))
def test_labels(content):
    loads_or_is_refused(TABLES[0], labels=str(save(content, "labels")))


@cache
def binary_tables():
    frame = pd.DataFrame(ROWS, columns=NAMES)
    files = [io.BytesIO() for _ in range(6)]
    frame.to_parquet(files[0], compression=None)
    frame.to_feather(files[1], compression="uncompressed")
    frame.to_excel(files[2])
    for file, method in zip(files[3:], ("zip", "tar", "xz"), strict=True):
        frame.to_csv(file, compression=method)
    return [file.getvalue() for file in files]


@fuzz(st.deferred(lambda: mutations(binary_tables(), keep_length=True)))
def test_binary_formats_and_archives(content):
    loads_or_is_refused(content)
