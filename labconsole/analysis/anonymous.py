"""A report is made to be sent, so it masks what older sessions stored, and numbers the machines."""

import re
import shutil
from dataclasses import replace
from typing import Any

from labconsole.privacy.commands import masked_command
from labconsole.privacy.digests import MACHINE_ID, machine_of
from labconsole.privacy.masking import shown_setting
from labconsole.session import events as ev
from labconsole.session.boundary import outgoing
from labconsole.session.enums import RunKind
from labconsole.session.reading.attaching import SessionFile
from labconsole.session.reading.playback import read_table
from labconsole.session.reading.reader import Sessions

# Runs come before errors, which may repeat their secret settings.
_WITH_TEXT = (ev.RunQueued, ev.DatasetAdded, ev.ConditionSet, ev.RunEnded, ev.Warned)
_SETTING = re.compile(r"(\w+)=(.*?)(?=, \w+=|\)$)")


def anonymise(sessions: Sessions) -> None:
    """Change what queries see. The files stay as they are."""
    hosts = sessions.query(
        "SELECT host FROM (SELECT session, t_us, host FROM openings UNION ALL "
        "SELECT session, t_us, host FROM meters) GROUP BY host ORDER BY min((session, t_us))"
    ).rows
    machines = list(dict.fromkeys(machine_of(host) for (host,) in hosts))
    # A resume upgrades a file, and leaves its earlier rows as they were.
    older = f"SELECT DISTINCT session FROM openings WHERE host !~ '{MACHINE_ID}'"
    for (name,) in sessions.query(older).rows:
        _mask(sessions, sessions.file(name))
    for (host,) in hosts:
        sessions.rename_host(host, f"machine {machines.index(machine_of(host)) + 1}")


def _mask(sessions: Sessions, file: SessionFile) -> None:
    renamed: dict[str, str] = {}
    for kind in _WITH_TEXT:
        events: list[Any] = read_table(sessions, kind, file.name)
        masked = [outgoing(_renamed(e, renamed), file.path.resolve().parent) for e in events]
        if masked != events:
            sessions.replace_rows(kind.table, file, kind.rows_of(masked))


def _renamed(event: ev.Stored, renamed: dict[str, str]) -> ev.Stored:
    """Mask a run's name, and note it in `renamed` for the warnings that repeat it."""
    if isinstance(event, ev.RunQueued):
        old = event.variant
        if old not in renamed:
            is_command = re.search(r" -|/", old) or shutil.which(old.partition(" ")[0])
            if event.kind == RunKind.MEASURE and event.dataset_id is None and is_command:
                renamed[old] = masked_command(old, elsewhere=True)
            else:
                renamed[old] = _SETTING.sub(lambda m: f"{m[1]}={shown_setting(m[1], m[2])}", old)
        model = renamed[old] if event.model == old else event.model
        return replace(event, model=model, variant=renamed[old])
    if isinstance(event, ev.Warned):
        for old, new in renamed.items():
            event = replace(event, message=event.message.replace(old, new))
    return event
