"""Collects what a user should know about a stream before a model runs on it."""

from labconsole.data.columns.selection import Selection
from labconsole.data.decisions.target_signs import Signs
from labconsole.data.encoding.preprocessing import Encoded
from labconsole.data.options import DataOptions
from labconsole.data.streams.segments import Arrangement
from labconsole.notices.base import Notice
from labconsole.notices.data import (
    EmptyWhereFitted,
    SmallFirstSegment,
    TargetLeaks,
    UnknownCategories,
)

_FEW_FITTED_ROWS = 20
_NOTABLE_UNKNOWN_SHARE = 0.05


def about_columns(chosen: Selection, signs: Signs) -> list[Notice]:
    leaking = signs.leaking_columns(chosen.features)
    warnings = signs.oddities()
    if leaking:
        warnings.append(TargetLeaks(tuple(leaking), signs.noun))
    return warnings


def about_encoding(encoded: Encoded, fitted_rows: int, options: DataOptions) -> list[Notice]:
    warnings: list[Notice] = []
    if encoded.empty_columns:
        warnings.append(EmptyWhereFitted(tuple(encoded.empty_columns), str(options.preprocess)))
    if not options.temporal:
        return warnings
    if fitted_rows < _FEW_FITTED_ROWS:
        option = "--period" if options.period else "--segment-size"
        option = option if options.segment_by is None else "--segment-by"
        warnings.append(SmallFirstSegment(fitted_rows, option))
    notable = _NOTABLE_UNKNOWN_SHARE * len(encoded.matrix)
    if unknown := [name for name, rows in encoded.unknown.items() if rows > notable]:
        most = max(encoded.unknown.values()) / len(encoded.matrix)
        warnings.append(UnknownCategories(tuple(unknown), most))
    return warnings


def about_segments(
    signs: Signs, arranged: Arrangement, order: str, options: DataOptions
) -> list[Notice]:
    segment_by = options.segment_by
    if options.scenario or (order == "shuffled" and segment_by is None):
        return []
    uneven = signs.uneven_segments(arranged.stream_rows, arranged.sizes, segment_by)
    return [uneven] if uneven else []
