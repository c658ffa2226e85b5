"""Every event passes through `outgoing` on its way into a file, and `incoming` on its way back.

Listeners get events as they were emitted, so the terminal shows what the file does not keep.
"""

import json
import os
import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import tomli_w

from labconsole.conditions import TAG_PREFIX
from labconsole.privacy.masking import MASK, masked_setting, masked_text, shown_setting
from labconsole.session import events as ev

Event = TypeVar("Event", bound=ev.Stored)
Move = Callable[[str], str]

# A setting or a folder may be relative to the user's folder, so those that were absolute get this.
_FROM_SESSION = "$SESSION/"
_FREE_TEXT = ("error", "traceback", "message", "reason", "description", "note")
_OF_EACH_SEGMENT = (ev.PhaseStarted, ev.PhaseEnded, ev.PhaseMeasured, ev.SegmentFinished)
# The warnings of 0.1.0 quoted cells in these places.
_OLD_QUOTES = re.compile(
    r"(?<= values such as ).*?(?=\. --categorical|$)|(?<=' has ).*(?=, which are kept apart\.)"
    r"|(?<= goes back to ).*(?=, as when summer)|(?<=text, since its numbers end in ).*(?=\. Rem)"
)


def outgoing(event: Event, folder: Path) -> Event:
    """Mask an event's secrets, and make its paths relative to the session's folder."""
    if isinstance(event, _OF_EACH_SEGMENT) and not getattr(event, "note", None):
        return event  # These are many, and hold no other free text.
    return _outgoing(event, folder)


def _outgoing(event: Event, folder: Path) -> Event:
    def relative(name: str) -> str:
        if not name.startswith("/"):
            return name
        path = os.path.relpath(name, folder)
        return path if path.startswith("../") else f"./{path}"

    def setting(name: str, value: Any) -> Any:
        if isinstance(value, str) and value.startswith("/"):
            return _FROM_SESSION + relative(value)
        return masked_setting(name, value)

    changes: dict[str, Any] = {
        name: masked_text(t) for name in _FREE_TEXT if (t := getattr(event, name, None))
    }
    match event:
        case ev.Warned(details=None):
            changes["message"] = masked_text(_OLD_QUOTES.sub(MASK, event.message))
        case ev.Warned(details=str(details)):
            changes["details"] = _edited(details, _masked_strings)
        case ev.ConditionSet(name=name) if name.startswith(TAG_PREFIX):
            changes["value"] = shown_setting(name, event.value)
        case ev.DatasetAdded():
            changes["dataset"] = relative(event.dataset)
            changes["summary"] = _edited(event.summary, partial(_stored_summary, move=relative))
    return _moved(replace(event, **changes) if changes else event, relative, setting)


def incoming(event: Event, folder: Path, *, shown: bool = False) -> Event:
    """Make a stored event's paths absolute, or with `shown` relative to the current folder."""

    def located(name: str) -> str:
        if not name.startswith(("/", "./", "../")):
            return name
        # The session may have moved without its data, or to another depth.
        tail = re.sub(r"^(\.\.?/)+", "", name)
        places = [folder / name, *(base / tail for base in (Path.cwd(), *Path.cwd().parents))]
        path = os.path.normpath(next(filter(os.path.exists, places), places[0]))
        if not shown:
            return path
        path = os.path.relpath(path)
        return path if Path(path).suffix or "/" in path else f"./{path}"

    def setting(name: str, value: Any) -> Any:
        if isinstance(value, str) and value.startswith(("/", _FROM_SESSION)):
            return located(value.removeprefix(_FROM_SESSION))
        return masked_setting(name, value) if shown else value

    return _moved(event, located, setting)


def files_read(event: ev.Stored) -> list[Path]:
    """Return the user's files that an emitted event says were loaded."""
    names = [event.source] if isinstance(event, ev.DatasetAdded) else []
    if isinstance(event, ev.PlanAdded):
        with suppress(ValueError):
            names.append(tomllib.loads(event.plan).get("labels", ""))
    return [Path(name) for name in names if name.startswith("/")]


def _moved(event: Any, move: Move, setting: Callable[[str, Any], Any]) -> Any:
    match event:
        case ev.RunQueued() | ev.TrialFinished():
            edit = _edited(event.settings, lambda old: {k: setting(k, v) for k, v in old.items()})
            return replace(event, settings=edit)
        case ev.DatasetAdded():
            return replace(event, source=move(event.source))
        case ev.PlanAdded():
            # A damaged plan is refused by whatever goes on to use it.
            with suppress(ValueError, TypeError, AttributeError, RecursionError):
                plan = _moved_plan(tomllib.loads(event.plan), move, setting)
                return replace(event, plan=tomli_w.dumps(plan))
    return event


def _moved_plan(plan: dict[str, Any], move: Move, setting: Callable[[str, Any], Any]) -> Any:
    edits: dict[str, Callable[[Any], Any]] = {
        "datasets": lambda names: list(map(move, names)),
        "labels": move,
        "targets": lambda targets: {move(name): column for name, column in targets.items()},
        "dataset": lambda tables: {
            move(name): _moved_plan(table, move, setting) for name, table in tables.items()
        },
        "set": lambda settings: {
            key: [setting(key.rpartition(".")[2], value) for value in values]
            for key, values in settings.items()
        },
        "save_models": partial(setting, "dir"),
        "save_predictions": partial(setting, "file"),
        "tuning_dir": partial(setting, "dir"),
        "cluster": lambda address: address if address == "local" else MASK,
    }
    return {key: edits[key](value) if key in edits else value for key, value in plan.items()}


def _stored_summary(summary: dict[str, Any], move: Move) -> dict[str, Any]:
    """The first and the last time are cells, so only the time between them is kept."""
    summary |= {key: move(summary[key]) for key in ("name", "source") if key in summary}
    summary.pop("warnings", None)  # The table `notices` has them.
    summary["span_seconds"] = span_seconds(summary)
    summary.pop("time_span", None)
    return summary


def span_seconds(summary: dict[str, Any]) -> float:
    """Return the time from a dataset's first row to its last, or 0 if it has no dates."""
    with suppress(ValueError, TypeError):
        if "span_seconds" in summary:
            return float(summary["span_seconds"])
        # Eight digits would be read as a date, though they may count anything.
        first, last = (datetime.fromisoformat(t) for t in summary.get("time_span", ()) if "-" in t)
        return (last - first).total_seconds()
    return 0.0


def _masked_strings(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: v if key == "type" else _masked_strings(v) for key, v in value.items()}
    if isinstance(value, list):
        return list(map(_masked_strings, value))
    return masked_text(value) if isinstance(value, str) else value


def _edited(stored: str, edit: Callable[[Any], Any]) -> str:
    with suppress(ValueError, TypeError, AttributeError, RecursionError):
        return json.dumps(edit(json.loads(stored)))
    return stored
