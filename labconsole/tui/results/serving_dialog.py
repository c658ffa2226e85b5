"""Shows what a prediction costs at each batch size, from the view `serving`."""

from collections.abc import Mapping, Sequence
from typing import Any

from textual.app import ComposeResult

from labconsole import text
from labconsole.power.identity import format_joules
from labconsole.tui import wording
from labconsole.tui.dialogs.base import Dialog
from labconsole.tui.widgets.grid import Grid, GridColumn, model_column
from labconsole.tui.widgets.lines import Span, Spans

Serving = Mapping[str, Any]


def _joules(row: Serving) -> str:
    return format_joules(row["joules_per_prediction"], row["energy_source"], row["energy_note"])


def _interval(row: Serving) -> str:
    low, high = row["joules_per_prediction_low"], row["joules_per_prediction_high"]
    return "" if low is None or high is None else f"{text.number(low)} to {text.number(high)}"


def _milliseconds(seconds: float | None) -> str:
    return text.UNKNOWN if seconds is None else f"{text.number(seconds * 1000)} ms"


_COLUMNS: list[GridColumn[Serving]] = [
    GridColumn("batch", lambda row: f"{row['batch']:,}", right=True),
    GridColumn("per prediction", _joules, right=True),
    GridColumn("95% interval", lambda row: Span(_interval(row), "muted"), right=True),
    GridColumn("median call", lambda row: _milliseconds(row["latency_median"]), right=True),
    GridColumn("99th percentile", lambda row: _milliseconds(row["latency_p99"]), right=True),
    GridColumn("dataset", lambda row: wording.or_blank(row["dataset"])),
    GridColumn("seed", lambda row: wording.or_blank(row["seed"]), right=True),
    GridColumn("flags", lambda row: wording.or_blank(row["energy_note"])),
]


class ServingDialog(Dialog[None]):
    def __init__(self, rows: Sequence[Serving]) -> None:
        super().__init__("Serving · billed to no run", "-large")
        self._rows = rows
        self.table: Grid[Serving] = Grid()

    def body(self) -> ComposeResult:
        yield self.table

    def on_mount(self) -> None:
        model = model_column(lambda row: row["variant"], self._rows, self.app.size.width // 3)
        self.table.show([model, *_COLUMNS], self._rows)


def serving_line(row: Serving) -> Spans:
    interval = f" ({_interval(row)})" if _interval(row) else ""
    median, p99 = _milliseconds(row["latency_median"]), _milliseconds(row["latency_p99"])
    return [
        Span(f"serving {row['batch']:,} at a time ", "muted"),
        Span(f"{_joules(row)}{interval} a prediction; a call takes {median}, 99% within {p99}"),
    ]
