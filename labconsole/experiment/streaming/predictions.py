"""`--save-predictions` writes each scored row of each run to one Parquet file.

A run writes a part beside that file, and the parts are merged a batch at a time once the queue is
empty. So memory holds one run at most, and a resume finds what a killed process left.
"""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from labconsole.data.columns.times import TimeKind
from labconsole.data.streams.stream import Stream
from labconsole.errors import LabError
from labconsole.experiment.streaming.objective import Objective
from labconsole.files import check_writable, drafted, made_from
from labconsole.session.events import RunQueued
from labconsole.tasks import Answer, Targets

_BATCH_ROWS = 65_536
_MARK = {b"labconsole": b"predictions 1"}


def check_destination(path: Path) -> None:
    """Refuse a place that cannot be written, or a file that holds anything but predictions."""
    if path.suffix.lower() != ".parquet":
        raise LabError(f"--save-predictions writes Parquet, and {path} must end in .parquet.")
    check_writable(path.parent, "--save-predictions")
    with suppress(OSError, pa.ArrowException):
        if not path.exists() or pq.read_schema(path).metadata == _MARK:
            return
    raise LabError(f"{path} holds something other than predictions. Choose another name.")


def part_of(path: Path, run: RunQueued) -> Path:
    return path.with_name(f".{path.name}.{run.uid.encode().hex()}.part")


def write_part(
    path: Path,
    run: RunQueued,
    stream: Stream,
    objective: Objective,
    rows: tuple[Targets, Answer, Targets],
) -> None:
    """The rows are the test set, or the last ones of a temporal stream."""
    truth, answer, chosen = rows
    count, summary = len(truth), stream.summary
    columns = {"row": pa.array(stream.file_rows[-count:]), "time": _times(stream, count)}
    labels = {"dataset": summary.name, "run_id": run.run_id, "variant": run.variant}
    labels |= {"seed": run.seed, "split": summary.split, "uid": run.uid}
    columns |= {name: pa.repeat(value, count) for name, value in labels.items()}
    if summary.class_names:
        names = pa.array(summary.class_names)
        columns |= {"truth": names.take(truth), "answer": names.take(chosen)}
        sought = objective.positive_label
        probability = answer[np.arange(count), chosen] if sought is None else answer[:, sought]
        columns["probability"] = pa.array(probability)
    else:
        columns |= {"truth": pa.array(truth), "answer": pa.array(answer)}
    with drafted(part_of(path, run)) as file:
        pq.write_table(pa.table(columns), file, row_group_size=_BATCH_ROWS)


def merge_parts(path: Path, runs: Collection[RunQueued]) -> None:
    """Add these runs' parts to the file. It keeps their earlier rows, and no other session's."""
    parts = {run.uid: part for run in runs if (part := part_of(path, run)).exists()}
    if not parts:
        return
    check_destination(path)
    earlier = pa.array([run.uid for run in runs if run.uid not in parts], pa.string())
    kept = path.exists() and any(
        pc.any(pc.is_in(batch["uid"], earlier)).as_py()
        for batch in pq.ParquetFile(path).iter_batches(_BATCH_ROWS, columns=["uid"])
    )
    files = [path, *parts.values()] if kept else list(parts.values())
    schema = _shared_schema([pq.read_schema(file) for file in files])
    with made_from(*files), drafted(path) as merged, pq.ParquetWriter(merged, schema) as writer:
        for file in files:
            for batch in pq.ParquetFile(file).iter_batches(_BATCH_ROWS):
                wanted = batch.filter(pc.is_in(batch["uid"], earlier)) if file is path else batch
                blank, names = pa.nulls(len(wanted)), wanted.schema.names
                cells = [
                    (wanted[f.name] if f.name in names else blank).cast(f.type) for f in schema
                ]
                writer.write_batch(pa.record_batch(cells, schema=schema))
    for part in parts.values():
        part.unlink()


def _times(stream: Stream, count: int) -> pa.Array:
    if not (times := stream.timetable and stream.timetable.times):
        return pa.nulls(count)
    if times.kind is TimeKind.NUMBERS:
        return pa.array(times.instants[-count:])
    stamps = pa.array(times.local[-count:], pa.timestamp("us"))
    return stamps if times.kind is TimeKind.DATES else stamps.cast(pa.time64("us"))


def _shared_schema(schemas: list[pa.Schema]) -> pa.Schema:
    """A column becomes text where datasets give it different types, as classes and numbers do."""
    types: dict[str, set[pa.DataType]] = {}
    for field in (field for schema in schemas for field in schema):
        types.setdefault(field.name, set()).update({field.type} - {pa.null()})
    fields = {
        name: kinds.pop() if len(kinds) == 1 else pa.string() for name, kinds in types.items()
    }
    return pa.schema(fields, _MARK)
