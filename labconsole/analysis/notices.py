"""A session's stored warnings and the marks on its joules, each said once. Light to import."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from labconsole.analysis.labels import grouped
from labconsole.analysis.wording import listed
from labconsole.session.enums import Mark

_FIGURES = re.compile(r"\d[\d,.]*")
_MOST_SUBJECTS = 40

# Each completes "The energy includes a phase ...".
_MEANINGS: dict[str, str] = {
    Mark.UNDER_SAMPLED: "that held fewer than two samples",
    Mark.PARTLY_COVERED: "that the samples only partly cover",
    Mark.TOO_SHORT: "shorter than the meter can resolve",
    Mark.NEGATIVE: "in which the meter read negative power",
    Mark.SUSPENDED: "during which labconsole was suspended, with the wait billed",
    # A meter's own marks, as `power.readings.Suspicion` has them. Importing it would load NumPy.
    "dead channel": "in which one of the meter's channels had no voltage",
    "stuck channel": "in which one of the meter's channels did not change",
    "implausible reading": "in which the meter read more than the hardware can draw",
    "no CPU current": "in which the CPU's cables carried no current",
    "late frames": "whose samples came late, and may belong to another phase",
    "meter failed its check": "from a meter that failed `labconsole meter --check`",
}


class MergedWarning(NamedTuple):
    kind: str
    subject: str  # the variants and datasets that it is about; empty if a whole session
    message: str


def merge_warnings(warnings: Iterable[Mapping[str, Any]]) -> list[MergedWarning]:
    """Rows of the view `warnings`. Those about runs that differ only in figures become one."""

    def likeness(warning: Mapping[str, Any]) -> tuple[str, str]:
        message = str(warning["message"])
        return warning["kind"], _FIGURES.sub("", message) if warning["variant"] else message

    merged = []
    for alike in grouped(warnings, likeness).values():
        about = (
            listed(dict.fromkeys(w[column] for w in alike if w[column]), _MOST_SUBJECTS)
            for column in ("variant", "dataset")
        )
        messages = list(dict.fromkeys(str(warning["message"]) for warning in alike))
        more = f" ({len(messages) - 1} more with other figures)" if len(messages) > 1 else ""
        subject = " on ".join(filter(None, about))
        merged.append(MergedWarning(alike[0]["kind"], subject, messages[0] + more))
    return merged


def marks_in(notes: Iterable[object]) -> list[str]:
    """The marks in a column of `energy_note`."""
    found = (mark.strip() for note in notes if isinstance(note, str) for mark in note.split(","))
    return list(dict.fromkeys(filter(None, found)))


def meaning_of(mark: str) -> str:
    return f"a phase {_MEANINGS.get(mark) or f'that the meter marked as {mark!r}'}"
