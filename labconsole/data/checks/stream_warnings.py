"""What a user should know about a stream before a model runs on it."""

from labconsole.data.checks import columns as checks
from labconsole.data.checks.target_signs import Signs
from labconsole.data.checks.time_hints import time_order_sign
from labconsole.data.columns.selection import Selection
from labconsole.data.encoding.preprocessing import Encoded
from labconsole.data.options import DataOptions
from labconsole.data.streams.segments import Arrangement
from labconsole.data.table import listed, quoted
from labconsole.text import plural

_FEW_FITTED_ROWS = 20
_NOTABLE_UNKNOWN_SHARE = 0.05


def about_columns(chosen: Selection, signs: Signs) -> list[str]:
    leaking = signs.leaking_columns(chosen.features)
    counting = [
        name
        for name, column in chosen.features.items()
        if name not in leaking and checks.is_row_number(column)
    ]
    warnings = signs.oddities()
    if leaking:
        subject = "Column {} gives" if len(leaking) == 1 else "Columns {} each give"
        warnings.append(
            f"{subject.format(listed(leaking))} the {signs.noun} away, so scores will flatter "
            "every model. If that is a leak, leave it out with --drop."
        )
    if counting:
        warnings.append(
            f"Column {listed(counting)} counts the rows, like an id. Leave it out with --drop."
        )
    return warnings


def about_time(chosen: Selection, signs: Signs, order: str, options: DataOptions) -> list[str]:
    if options.temporal:
        return [
            f"The file's order is taken as time, but column {quoted(column.name)} "
            f"{'runs newest first' if column.direction else 'is not in that order'}. "
            f"To sort by it, give {column.options}."
            for column in chosen.date_columns[:1]
            if not any(each.direction > 0 for each in chosen.date_columns)
        ]
    # Who shuffles has chosen to ignore the file's order, so only a column of times counts then.
    in_order = signs if order == "original" else None
    sign = time_order_sign(
        chosen.date_columns,
        chosen.features,
        in_order,
        options,
        segments_are_dates=chosen.segments_are_dates,
    )
    if sign is None:
        return []
    why, advice = sign
    return [
        f"The rows look ordered in time ({why}), so the test rows come partly from a model's "
        f"future and may flatter it. To predict each segment before it is learnt, give {advice}."
    ]


def about_encoding(encoded: Encoded, fitted_rows: int, options: DataOptions) -> list[str]:
    warnings = []
    if encoded.empty_columns:
        warnings.append(
            f"Left out {listed(encoded.empty_columns)}: no value in the rows that "
            f"--preprocess {options.preprocess} is fitted on."
        )
    if not options.temporal:
        return warnings
    longer = f"a {'longer --period' if options.period else 'larger --segment-size'}"
    if options.segment_by is not None:
        longer = "a coarser --segment-by"
    if fitted_rows < _FEW_FITTED_ROWS:
        warnings.append(
            f"Scales and categories are learnt from the first segment, which has only "
            f"{plural(fitted_rows, 'row')}. That may hold back models; {longer} gives more."
        )
    notable = _NOTABLE_UNKNOWN_SHARE * len(encoded.matrix)
    if unknown := [name for name, rows in encoded.unknown.items() if rows > notable]:
        most = max(encoded.unknown.values()) / len(encoded.matrix)
        warnings.append(
            f"In {listed(unknown)}, {'up to ' if len(unknown) > 1 else ''}{most:.0%} of the rows "
            "have a category that the first segment lacks. Models see it as the column's first."
        )
    return warnings


def about_segments(
    signs: Signs, arranged: Arrangement, order: str, options: DataOptions
) -> list[str]:
    segment_by = options.segment_by
    if order == "shuffled" and segment_by is None:
        return []
    cause = "in the original row order" if segment_by is None else f"by {quoted(segment_by)}"
    uneven = signs.uneven_segments(arranged.stream_rows, arranged.sizes, cause)
    if uneven is None:
        return []
    fix = "use --order shuffled" + ("" if segment_by is None else " without --segment-by")
    return [
        f"{uneven}, which incremental models will forget. "
        f"Unless that drift is what you study, {fix}."
    ]
