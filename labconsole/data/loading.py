"""Loads the stream that a dataset's name refers to."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from labconsole.data import stream_warnings
from labconsole.data.columns.dates import remembered_dates
from labconsole.data.columns.roles import find_column
from labconsole.data.columns.selection import Selection, select
from labconsole.data.columns.targets import Target
from labconsole.data.conflicts import check_options
from labconsole.data.decisions.deciding import decide
from labconsole.data.decisions.draft import Draft
from labconsole.data.decisions.target_signs import signs_of
from labconsole.data.decisions.twins import twin_groups
from labconsole.data.encoding.encoder import Encoder
from labconsole.data.encoding.preprocessing import encode
from labconsole.data.encoding.raw_rows import RawRows, Schema
from labconsole.data.encoding.schema import sized
from labconsole.data.options import READING_OPTIONS, DataOptions
from labconsole.data.sources import catalogue
from labconsole.data.sources.names import Source, naming_errors, open_table, resolve
from labconsole.data.streams import scenarios
from labconsole.data.streams.segments import Arrangement, arrange
from labconsole.data.streams.splitting import HELD_OUT_SHARE
from labconsole.data.streams.stream import Stream, Summary
from labconsole.data.table import Numbers, Table
from labconsole.notices.base import Notice
from labconsole.progress import Progress, no_progress
from labconsole.tasks import Indices, column_types
from labconsole.text import quoted_list

_MANY_BYTES = 20_000_000
_BINS = 8
_TWINS = "Some rows have equal features, so those stay on one side of the split."


def load_stream(
    source: str, options: DataOptions, progress: Progress | None = None, split: int = 0
) -> Stream:
    """Reads, checks, splits and preprocesses a dataset. `progress` may raise to stop it."""
    return load_streams(source, options, progress, [split])[0]


def load_streams(
    source: str,
    options: DataOptions,
    progress: Progress | None = None,
    splits: Sequence[int] = (0,),
) -> list[Stream]:
    """Returns a stream for each of the `splits`, from one reading of the source."""
    check_options(options, max(splits) + 1)
    resolved = resolve(source)
    with naming_errors(resolved):
        streams = _load(resolved, options, progress or no_progress, splits)
    remembered_dates.cache_clear()  # It would keep the texts of the dates in memory.
    if streams[0].x.nbytes > _MANY_BYTES:
        import pyarrow

        pyarrow.default_memory_pool().release_unused()  # or it keeps the table's size in reserve
    return streams


def _load(
    source: Source, options: DataOptions, progress: Progress, splits: Sequence[int]
) -> list[Stream]:
    progress(f"Reading {source.name}", None)
    table = open_table(source, options, progress)
    if options.scenario:
        options = _settled_by_scenario(options, table)
    given, is_open = options, source.path is not None and not options.study
    if is_open:
        if max(splits) and options.protocol is None:
            options = replace(options, protocol="holdout")
        table = decide(table, options)
        options = table.options
    check_options(options, final=True)
    preprocess = options.preprocess or ("running" if is_open else "stream")
    looks_ahead = preprocess == "stream" and options.temporal
    options = replace(options, preprocess="first-segment" if looks_ahead else preprocess)
    dataset = _SharedRows(source, table, select(table, options), options, given)
    streams: list[Stream] = []
    for split in splits:
        progress(f"Preparing {source.name}", len(streams) / len(splits) if streams else None)
        streams.append(dataset.stream(split))
    return streams


def _settled_by_scenario(options: DataOptions, table: Table) -> DataOptions:
    """Makes the choices that a scenario implies, and gives it one spelling."""
    kind, count, column = options.parsed_scenario
    value = table.names[find_column(table.names, column, "--scenario")] if column else count
    return replace(
        options,
        scenario=f"{kind}:{value}",
        protocol="holdout",
        order=options.order or "shuffled",
        preprocess=options.preprocess or ("stream" if kind == "permuted" else None),
    )


class _Features(NamedTuple):
    x: Any
    width: int
    kinds: dict[str, str]  # Each column that is used is a "number", a "category" or a "date".
    warnings: Sequence[Notice] = ()
    encoding: tuple[dict[str, Any], ...] = ()
    schema: Schema = ()


class _SharedRows:
    """What all splits of a dataset share."""

    def __init__(
        self,
        source: Source,
        table: Table,
        chosen: Selection,
        options: DataOptions,
        given: DataOptions,
    ) -> None:
        self._source, self._table, self._chosen, self._options = source, table, chosen, options
        self._signs = signs_of(chosen.target)
        self._fingerprint = chosen.fingerprint()
        temporal = options.temporal
        self._order = "original" if temporal else options.order or source.default_order
        self._test_size = options.test_size or HELD_OUT_SHARE
        self._warnings = [*table.warnings, *stream_warnings.about_columns(chosen, self._signs)]
        self._twins: Indices | None = None
        self._facts = _about(chosen.target)
        if isinstance(table, Draft):
            self._add_decisions(table, given)

    def _add_decisions(self, draft: Draft, given: DataOptions) -> None:
        chosen, options, lines = self._chosen, self._options, list(filter(None, draft.lines))
        decided = {key: v for key, v in vars(options).items() if v != getattr(given, key)}
        decided["task"] = chosen.target.task.name
        if options.labels is None:
            decided["target"] = chosen.target.name
        if not options.temporal:
            decided |= {"protocol": "holdout", "order": self._order}
            self._twins = twin_groups(chosen.features.values())
        if self._twins is not None:  # Its split is not the study's, so it is another dataset.
            self._fingerprint = hashlib.sha256(self._fingerprint.encode()).hexdigest()[:16]
            lines.append(_TWINS)
        self._facts |= {"decided": decided, "decisions": tuple(lines)}
        self._facts["task_reason"] = draft.task_reason or chosen.target.reason

    def stream(self, split: int) -> Stream:
        chosen, labels, options = self._chosen, self._chosen.target.values, self._options
        time_order, arranged = chosen.time_order, self._arrange(split)
        stream_rows = len(arranged.stream_rows)
        rows = np.concatenate([arranged.stream_rows, arranged.test_rows])
        if chosen.typed:
            features = self._raw(rows, arranged.sizes[0])
        else:
            whole = options.preprocess == "stream"
            features = self._matrix(rows, stream_rows if whole else arranged.sizes[0])
        if options.parsed_scenario.kind == "permuted":
            scenarios.permute(features.x, column_types(features.encoding), arranged, split)
        y = labels[arranged.stream_rows]

        warnings = [*self._warnings, *features.warnings]
        if not options.temporal:
            warnings += stream_warnings.about_segments(self._signs, arranged, self._order, options)
        notes = list(self._table.notes)
        if ticks := [step["name"] for step in features.encoding if step.get("tick")]:
            notes.append(f"{quoted_list(ticks)} as yes or no, from one value and blanks")
        kinds = features.kinds
        derived = [c.derived_name(part) for c in features.schema for part in c.derived]
        summary = Summary(
            name=self._table.title or self._source.name,
            source=self._source.address,
            fingerprint=self._fingerprint,
            task_id=self._source.task_id,
            generated=self._source.address in catalogue.GENERATED,
            target=chosen.target.name,
            rows=len(labels),
            dropped_rows=chosen.dropped_rows,
            numeric_columns=tuple(name for name in kinds if kinds[name] == "number"),
            categorical_columns=tuple(name for name in kinds if kinds[name] == "category"),
            derived_columns=tuple(derived),
            left_out_columns=(*chosen.left_out, *(n for n in chosen.features if n not in kinds)),
            features=features.width,
            test_rows=len(arranged.test_rows),
            segment_sizes=arranged.sizes,
            order=self._order,
            preprocess=str(options.preprocess),
            warnings=tuple(warnings),
            notes=tuple(notes),
            protocol="temporal" if time_order else "holdout",
            split=split,
            test_size=None if time_order else self._test_size,
            time=time_order.column if time_order else None,
            period=options.period,
            labelled_at=time_order.labelled_at if time_order else None,
            time_span=time_order.span if time_order else (),
            segment_names=time_order.segment_names if time_order else (),
            scenario=options.scenario,
            time_rules=int(options.time_rules),
            **self._facts,
        )
        x, x_test = features.x[:stream_rows], features.x[stream_rows:]
        given = {name: getattr(options, name) for name in READING_OPTIONS}
        reading = {name: value for name, value in given.items() if value is not None}
        if chosen.target.decimal != ".":  # no feature need show it
            reading.setdefault("decimal", chosen.target.decimal)
        y_test = labels[arranged.test_rows]
        parts = summary, x, y, x_test, y_test, arranged.test_segments
        return Stream(
            *parts,
            features.encoding,
            reading,
            features.schema,
            time_order.timetable if time_order else None,
            file_rows=chosen.file_rows[rows],
            replaced=self._table.replaced if isinstance(self._table, Draft) else {},
        )

    def _raw(self, rows: Indices, first_rows: int) -> _Features:
        chosen = self._chosen
        schema = sized(chosen.typed, rows[:first_rows], chosen.dropped_parts)
        columns = {name: column for name, (_, column) in chosen.typed.items()}
        x = RawRows.from_columns(schema, columns, None if chosen.time_order else rows)
        width = Encoder(schema, "matrix", len(chosen.target.class_names)).features
        return _Features(x, width, {c.name: c.kind for c in schema if c.used}, schema=schema)

    def _matrix(self, rows: Indices, fitted_rows: int) -> _Features:
        columns, options = self._chosen.features, self._options
        encoded = encode(columns, rows, fitted_rows, temporal=options.temporal)
        kinds = {
            name: "number" if isinstance(column, Numbers) else "category"
            for name, column in columns.items()
            if name not in encoded.empty_columns
        }
        warnings = stream_warnings.about_encoding(encoded, fitted_rows, options)
        return _Features(encoded.matrix, encoded.matrix.shape[1], kinds, warnings, encoded.steps)

    def _arrange(self, split: int) -> Arrangement:
        chosen, labels = self._chosen, self._chosen.target.values
        if chosen.time_order:
            none = np.arange(0)
            return Arrangement(np.arange(len(labels)), none, chosen.time_order.sizes, none)
        size, task = self._options.segment_size, chosen.target.task
        kind, count, _ = self._options.parsed_scenario
        groups = scenarios.class_tasks(labels, count, split) if kind == "class" else chosen.groups
        arranged = arrange(
            labels, self._order, size, groups, split, self._test_size, task, self._twins
        )
        return scenarios.equal_tasks(arranged, count) if kind == "permuted" else arranged


def _about(target: Target) -> dict[str, Any]:
    """Returns the summary's fields that depend on the task."""
    values = target.values
    facts = {"task": target.task.name, "task_reason": target.reason}
    if target.class_names:
        counts = tuple(np.bincount(values).tolist())
        return facts | {"class_names": target.class_names, "class_counts": counts}
    least, most = float(values.min()), float(values.max())
    bins = np.minimum((values - least) / (most - least) * _BINS, _BINS - 1).astype(np.intp)
    return facts | {
        "class_names": (),
        "class_counts": (),
        "target_range": (least, most),
        "target_mean": float(values.mean()),
        "target_sd": float(values.std()),
        "target_histogram": tuple(np.bincount(bins).tolist()),
    }
