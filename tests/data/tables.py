"""A small table of every kind of column, and ways to save and load it."""

import csv
import io
import random
from pathlib import Path

import numpy as np
import pytest

from labconsole.data.loading import load_stream
from labconsole.data.options import DataOptions
from labconsole.errors import LabError

FIXTURES = Path(__file__).parent / "fixtures"
NAMES = ["length, cm", "count", "weight", "town", "member", "Kind"]


def sample_rows(count=120, seed=0):
    draw = random.Random(seed)
    return [
        [
            round(draw.uniform(-5, 5), 2),
            draw.randrange(100_000),
            None if row % 11 == 5 else round(draw.uniform(0, 9000), 1),
            draw.choice(["Zürich", "São Paulo", "Köln"]),
            draw.random() < 0.5,
            draw.choice(["ash", "elm", "oak"]),
        ]
        for row in range(count)
    ]


def as_text(rows, names=NAMES, *, delimiter=",", number=repr, missing="", **dialect):
    def spelled(cell):
        if cell is None:
            return missing
        return number(cell) if type(cell) in (int, float) else cell

    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n", **dialect)
    writer.writerows([[*map(spelled, row)] for row in ([names] if names else []) + rows])
    return text.getvalue()


def save(content, name="table.csv"):
    path = Path(name)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def load(path, **options):
    """As the study's matrix, in which the values that were read are easy to compare."""
    return load_stream(str(path), DataOptions(**{"study": True} | options))


def load_columns(columns, **options):
    """Through a CSV file, from a dict of columns."""
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return load(save(as_text(rows, list(columns))), **options)


def refusal(path, **options):
    with pytest.raises(LabError) as caught:
        load(path, **options)
    message = str(caught.value)
    assert "\n" not in message
    return message


def assert_same(stream, clean):
    assert stream.summary.fingerprint == clean.summary.fingerprint
    assert stream.summary.segment_sizes == clean.summary.segment_sizes
    assert stream.summary.dropped_rows == clean.summary.dropped_rows
    for part in ("x", "y", "x_test", "y_test", "test_segments"):
        np.testing.assert_allclose(getattr(stream, part), getattr(clean, part), atol=1e-6)


def raw_values(stream, name):
    """A numeric column's values as they were read, for the stream and for the test set."""
    place, step = next(each for each in enumerate(stream.encoding) if each[1]["name"] == name)
    return tuple(
        part[:, place].astype(float) * step["scale"] + step["mean"]
        for part in (stream.x, stream.x_test)
    )


def warned(stream, *words):
    return any(all(word in str(warning) for word in words) for warning in stream.summary.warnings)
