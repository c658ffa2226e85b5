"""These functions load and store the dataset of a user's run."""

import hashlib
from dataclasses import fields

import numpy as np
from numpy.typing import NDArray

from labconsole.data.options import DataOptions
from labconsole.data.streams.stream import Stream, Summary
from labconsole.errors import LabError
from labconsole.session.writing.recorder import Recorder
from labconsole.tasks import Targets

_NO_PLAN = 0


class Dataset:
    """`recording.dataset(...)` returns this. It holds the rows as the study's matrix.

    Attributes
    ----------
    name : str
    classes : tuple of str
        A label is an index into these. There are none for regression.
    segments : list of (x, y)
        The preprocessed training rows, in stream order.
    x_test, y_test : numpy.ndarray
        The test set. It is empty under the temporal protocol.
    """

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.name = stream.summary.name
        self.classes = stream.summary.class_names
        self.x_test, self.y_test = stream.x_test.copy(), stream.y_test.copy()
        self.segments: list[tuple[NDArray[np.float32], Targets]] = [
            (stream.x[rows], stream.y[rows].copy())
            for rows in map(stream.rows_of, range(stream.segments))
        ]


def load_dataset(source: str, split: int, options: dict[str, object]) -> Dataset:
    from labconsole.data.loading import load_stream  # imports pandas

    known = [field.name for field in fields(DataOptions)]
    if unknown := [name for name in options if name not in known]:
        raise LabError(f"A dataset has no option {unknown[0]!r}. Use {', '.join(known)} or split.")
    if not isinstance(split, int) or split < 0:
        raise LabError(f"split is {split!r}. Give a whole number, 0 or more.")
    given = {name: tuple(v) if isinstance(v, list) else v for name, v in options.items()}
    chosen = DataOptions(**{"preprocess": "stream"} | given)  # type: ignore[arg-type]
    if chosen.preprocess in (None, "running"):
        raise LabError(
            "preprocess='running' belongs to a model, and a dataset here is one matrix. "
            "Give 'stream' or 'first-segment'."
        )
    return Dataset(load_stream(source, chosen, split=split))


def store_dataset(recorder: Recorder, dataset: Dataset | str) -> int:
    """Return the new `dataset_id`. A bare name stands for rows that labconsole has not seen."""
    from labconsole.experiment.runner.prepared import add_dataset  # imports the models

    if isinstance(dataset, Dataset):
        return add_dataset(recorder, _NO_PLAN, dataset.stream)
    summary = Summary(
        name=dataset,
        source="",
        fingerprint=hashlib.sha256(f"named {dataset}".encode(errors="replace")).hexdigest(),
        task_id=None,
        generated=False,
        target="",
        rows=0,
        dropped_rows=0,
        numeric_columns=(),
        categorical_columns=(),
        left_out_columns=(),
        features=0,
        class_names=(),
        class_counts=(),
        test_rows=0,
        segment_sizes=(),
        order="own",
        preprocess="own",
        warnings=(),
    )
    x, y = np.empty((0, 0), np.float32), np.empty(0, np.int64)
    return add_dataset(recorder, _NO_PLAN, Stream(summary, x, y, x, y, y))
