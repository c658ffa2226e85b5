"""The columns of the results table: how each is written, sorted and exported."""

from collections.abc import Callable
from dataclasses import dataclass

from labconsole import text
from labconsole.power.identity import format_joules
from labconsole.tui import wording
from labconsole.tui.state.standings import ResultRow

Value = str | float | None


@dataclass(frozen=True)
class ResultColumn:
    name: str  # as in the view `results`
    title: str
    value: Callable[[ResultRow], Value]
    write: Callable[[ResultRow], str]
    right: bool = False


def _fact(
    name: str, title: str, value: Callable[[ResultRow], Value], *, right: bool = False
) -> ResultColumn:
    return ResultColumn(name, title, value, lambda row: wording.or_blank(value(row)), right)


def _figure(name: str, title: str, write: Callable[[float | None], str]) -> ResultColumn:
    return ResultColumn(
        name,
        title,
        lambda row: row.figures.get(name),
        lambda row: write(row.figures.get(name)),
        True,
    )


def _energy(name: str, title: str, unit: str) -> ResultColumn:
    def write(row: ResultRow) -> str:
        figure = format_joules(row.figures.get(name), row.first.energy_source, row.energy_note)
        return figure.replace(" J", unit)

    return ResultColumn(name, title, lambda row: row.figures.get(name), write, True)


_MODEL = _fact("variant", "model", lambda row: row.first.run.queued.variant)
_HEADLINE = (
    _figure("balanced_accuracy", "bal.acc", text.score),
    _energy("joules", "energy", " J"),
    _figure("seconds", "time", text.duration),
)
_THE_REST = (
    _figure("log_loss", "log loss", text.score),
    _figure("f1_macro", "F1", text.score),
    _figure("auc_roc", "AUC", text.score),
    _energy("netscore_ba", "NetScore acc.", ""),
    _energy("netscore_ll", "NetScore loss", ""),
    _energy("net_joules", "net energy", " J"),
    _figure("prequential_accuracy", "prequential", text.score),
    _figure("backward_transfer", "backward transfer", text.score),
    _figure("forgetting", "forgetting", text.score),
    _figure("state_bytes", "kept state", text.size),
    _fact(
        "row_order",
        "order",
        lambda row: data.row_order if (data := row.first.run.dataset) else None,
    ),
    _fact(
        "preprocess",
        "preprocess",
        lambda row: data.preprocess if (data := row.first.run.dataset) else None,
    ),
    _fact("decision", "decision", lambda row: row.first.run.queued.decision),
    _fact("device", "device", lambda row: row.first.device),
    _fact("threads", "threads", lambda row: row.first.run.queued.threads, right=True),
    _fact("energy_source", "meter", lambda row: row.first.energy_source),
    _fact("energy_note", "doubt", lambda row: row.energy_note),
)

PER_RUN = (
    _MODEL,
    ResultColumn(
        "dataset",
        "dataset",
        lambda row: row.first.run.dataset_name,
        lambda row: wording.dataset_name(row.first.run),
    ),
    *_HEADLINE,
    _fact("status", "state", lambda row: row.first.status),
    _fact("seed", "seed", lambda row: row.first.run.queued.seed, right=True),
    *_THE_REST,
)
PER_MODEL = (
    _MODEL,
    *_HEADLINE,
    _fact("datasets", "datasets", lambda row: len(row.datasets), right=True),
    _fact("runs", "runs", lambda row: len(row.results), right=True),
    *_THE_REST,
)
