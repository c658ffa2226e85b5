"""Guesses the options that stream a file in time order, for the user to confirm."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from labconsole.data.columns.times import read_times
from labconsole.data.decisions.deciding import decide
from labconsole.data.decisions.draft import present_rows
from labconsole.data.decisions.protocol import default_size
from labconsole.data.decisions.time_hints import advised_period
from labconsole.data.options import DATE_ORDERS, DataOptions
from labconsole.data.sources.names import naming_errors, open_table, resolve
from labconsole.errors import LabError
from labconsole.progress import no_progress


def in_time_order(source: str, options: DataOptions) -> DataOptions:
    """Guesses a time column, segments and a target. Without a time, the file's order is used."""
    resolved = resolve(source)
    options = replace(options, protocol="temporal")
    with naming_errors(resolved):
        draft = decide(open_table(resolved, options, no_progress), options)
    roles, time, order, period = draft.roles, draft.options.time, draft.options.date_order, None
    rows = len(draft.columns[roles.target])
    if time and roles.time is not None:
        column = draft.times()
        column = column.take(present_rows(column))
        readings = {}
        for tried in (order, *DATE_ORDERS):
            with suppress(LabError):  # Numbers need be no dates, and dates may fit one order.
                readings[tried] = read_times(time, column, tried, calendar=True)
            if order in readings:
                break
        if readings:  # Of ambiguous dates, those that lie closest together are the likeliest.
            order = min(readings, key=lambda tried: np.ptp(readings[tried].instants))
            period = advised_period(time, readings[order], rows)
    size = None if period or not rows else default_size(draft)
    guess = {"time": time, "date_order": order, "period": period, "segment_size": size}
    return replace(options, target=draft.names[roles.target], **guess)  # type: ignore[arg-type]
