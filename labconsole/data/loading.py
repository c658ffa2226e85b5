"""From a dataset's name to its stream."""

import numpy as np
from numpy.typing import NDArray

from labconsole.data import checks
from labconsole.data.options import DataOptions, check_options
from labconsole.data.preprocessing import encode
from labconsole.data.segments import arrange
from labconsole.data.selection import Selection, select
from labconsole.data.sources import Source, naming_errors, open_table, resolve
from labconsole.data.stream import Stream, Summary
from labconsole.data.table import Categories, Numbers, Progress, listed, quoted

_MANY_CELLS = 5_000_000


def load_stream(
    source: str, options: DataOptions, progress: Progress | None = None, split: int = 0
) -> Stream:
    """Reads, checks, splits and preprocesses a dataset. `progress` may raise to stop it."""
    check_options(options)
    found = resolve(source)
    with naming_errors(found):
        stream = _load(found, options, progress or (lambda message, fraction: None), split)
    if stream.x.size > _MANY_CELLS:
        import pyarrow

        pyarrow.default_memory_pool().release_unused()  # or it keeps the table's size in reserve
    return stream


def _load(source: Source, options: DataOptions, progress: Progress, split: int) -> Stream:
    progress(f"Reading {source.name}", None)
    table = open_table(source, options, progress)
    chosen = select(table, options)
    progress(f"Preparing {source.name}", None)

    labels = chosen.labels.codes.astype(np.int64)
    order = options.order or source.default_order
    layout = arrange(labels, order, options.segment_size, chosen.groups, split)
    stream_rows = len(layout.stream_rows)
    fitted_rows = stream_rows if options.preprocess == "stream" else layout.sizes[0]
    rows = np.concatenate([layout.stream_rows, layout.test_rows])
    encoded = encode(chosen.features, rows, fitted_rows)
    y = labels[layout.stream_rows]

    warnings = [*table.warnings, *_column_warnings(chosen, labels)]
    if encoded.empty_columns:
        warnings.append(
            f"Left out {listed(encoded.empty_columns)}: no value in the rows that "
            f"--preprocess {options.preprocess} is fitted on."
        )
    warnings += _segment_warnings(y, layout.sizes, order, options.segment_by)
    empty = set(encoded.empty_columns)
    used = {name: column for name, column in chosen.features.items() if name not in empty}
    summary = Summary(
        name=table.title or source.name,
        source=source.address,
        fingerprint=chosen.fingerprint(),
        task_id=source.task_id,
        generated=source.address == "drift",
        target=chosen.target,
        rows=len(labels),
        dropped_rows=chosen.dropped_rows,
        numeric_columns=tuple(name for name in used if isinstance(used[name], Numbers)),
        categorical_columns=tuple(name for name in used if isinstance(used[name], Categories)),
        left_out_columns=(*chosen.left_out, *encoded.empty_columns),
        features=encoded.matrix.shape[1],
        class_names=tuple(chosen.labels.levels),
        class_counts=tuple(np.bincount(labels).tolist()),
        test_rows=len(layout.test_rows),
        segment_sizes=layout.sizes,
        order=order,
        preprocess=options.preprocess,
        warnings=tuple(warnings),
        notes=tuple(table.notes),
        split=split,
    )
    x, x_test = encoded.matrix[:stream_rows], encoded.matrix[stream_rows:]
    y_test = labels[layout.test_rows]
    return Stream(summary, x, y, x_test, y_test, layout.test_segments, encoded.steps)


def _column_warnings(chosen: Selection, labels: NDArray[np.int64]) -> list[str]:
    leaking = checks.leaking_columns(chosen.features, labels)
    counting = [
        name
        for name, column in chosen.features.items()
        if name not in leaking and checks.is_row_number(column)
    ]
    warnings = []
    if leaking:
        subject = "Column {} gives" if len(leaking) == 1 else "Columns {} each give"
        warnings.append(
            f"{subject.format(listed(leaking))} the class away, so scores will flatter every "
            "model. If that is a leak, leave it out with --drop."
        )
    if counting:
        warnings.append(
            f"Column {listed(counting)} counts the rows, like an id. Leave it out with --drop."
        )
    return warnings


def _segment_warnings(
    labels: NDArray[np.int64], sizes: tuple[int, ...], order: str, segment_by: str | None
) -> list[str]:
    if order == "shuffled" and segment_by is None:
        return []
    lacking = checks.segments_lacking_classes(labels, sizes)
    if not lacking:
        return []
    cause = "in the original row order" if segment_by is None else f"by {quoted(segment_by)}"
    fix = "use --order shuffled" + ("" if segment_by is None else " without --segment-by")
    return [
        f"{lacking:,} of {len(sizes):,} segments {cause} lack some classes, which incremental "
        f"models will forget. Unless that drift is what you study, {fix}."
    ]
