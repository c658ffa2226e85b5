"""These functions drive a runner without the console, and end cleanly whatever stops it."""

import os
import shlex
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeGuard

from labconsole import logs, text
from labconsole.cli.narrating import Narrator
from labconsole.cli.output import say_paragraphs
from labconsole.cli.progress import bar
from labconsole.cli.results import print_results
from labconsole.cli.tracebacks import say_tracebacks
from labconsole.exits import Exit, Signalled, on_signals, say, stop
from labconsole.experiment.resume.overrides import ResumeOverrides
from labconsole.experiment.resume.remaining import Remainder
from labconsole.experiment.resume.unsaved import unsaved_runs
from labconsole.experiment.runner.runner import Runner
from labconsole.experiment.supervisor import supervised
from labconsole.experiment.supervisor.parent import resume_command
from labconsole.session.events import (
    Activity,
    Event,
    PowerSamples,
    QueueEmptied,
    RunStarted,
    Warned,
)
from labconsole.session.reading.playback import read_table
from labconsole.session.reading.reader import open_sessions
from labconsole.session.writing.bursts import taking_turns

_POLL_SECONDS = 0.25


class Driven(NamedTuple):
    """A plan that has run to its end."""

    path: Path
    verbose: bool
    said: set[str]  # the warnings and errors that were printed on the way


def drive(
    start: Callable[[Runner], object],
    *,
    verbose: bool = False,
    introduces: bool = True,
    to_go_on: str | None = None,
) -> Driven:
    """Run to the end. If that is not reached, say why and exit."""
    path, said = _drive(lambda runner, _: start(runner), verbose, introduces, to_go_on)
    assert path
    return Driven(path, verbose, said)


def drive_resume(
    path: Path, overrides: ResumeOverrides, *, verbose: bool, after_crash: bool = False
) -> Driven:
    def start(runner: Runner, narrator: Narrator) -> None:
        def recall(left: Remainder) -> None:
            narrator.recall_all(left.stored.events, left.notes)
            if after_crash:  # The process that crashed has printed these.
                narrator.said |= {e.message for e in left.stored.events if _was_said(e)}

        if not runner.resume(path, overrides, recall) and not after_crash:
            narrator.say(f"Nothing is left to do in {path}.")

    return Driven(path, verbose, _drive(start, verbose, verbose or not after_crash, None)[1])


def _was_said(event: Event) -> TypeGuard[Warned]:
    return isinstance(event, Warned) and event.run_id is None


def _drive(
    start: Callable[[Runner, Narrator], object],
    verbose: bool,
    introduces: bool,
    to_go_on: str | None,
) -> tuple[Path | None, set[str]]:
    status = None
    events: deque[Event] = deque()
    emptied = threading.Event()
    with on_signals(stop), logs.output_to_log(), bar("Starting") as progress:
        narrator = Narrator(progress, verbose=verbose, introduces=introduces)

        def listen(event: Event) -> None:
            # Only this thread prints, so that a blocked terminal cannot stall the recording.
            if (
                isinstance(event, Activity)
                and threading.current_thread() is threading.main_thread()
            ):
                narrator.hear(event)
            elif not isinstance(event, PowerSamples):
                events.append(event)
            if isinstance(event, QueueEmptied):
                emptied.set()

        runner = Runner(listen)
        try:
            start(runner, narrator)
            _tell(narrator, events)
            if runner.path and introduces:
                progress.say(f"Recording to {runner.path}")
            while runner.path and not narrator.finished:
                emptied.wait(_POLL_SECONDS)
                _tell(narrator, events)
                narrator.draw()
        except Signalled as signalled:
            status = signalled.status
        finally:
            with on_signals(lambda _: None):
                stopped = runner.close()
        _tell(narrator, events)
    if status or narrator.failure:
        if narrator.failure:
            say_paragraphs(f"labconsole: {narrator.failure}")
        elif runner.path:
            fix = to_go_on or resume_command(runner.path)
            say(f"Interrupted. All that had finished is stored. Go on with {fix}.")
        _leave(status or Exit.RUN_FAILED, stopped=stopped)
    return runner.path, narrator.said


def finish(driven: Driven, output_format: str, *, tracebacks: bool = False) -> int:
    """Print the results, and give the exit status."""
    path = driven.path
    if output_format == "table":
        say("")
    with open_sessions([path]) as sessions:
        print_results(sessions, output_format, verbose=driven.verbose, said=driven.said)
        failed = sessions.query("SELECT 1 FROM queue WHERE status = 'failed'").rows
        events = [*read_table(sessions, RunStarted), *read_table(sessions, Warned)]
        if unsaved := unsaved_runs(events):
            say_paragraphs(
                f"labconsole: {text.plural(len(unsaved), 'model')} could not be saved. Make room, "
                f"and run `labconsole run --resume {shlex.quote(str(path))} --save-models DIR`."
            )
    if tracebacks:
        say_tracebacks(path)
    return Exit.RUN_FAILED if failed or unsaved else Exit.OK


@taking_turns()
def _tell(narrator: Narrator, events: deque[Event]) -> None:
    while events:
        narrator.hear(events.popleft())


def _leave(status: int, *, stopped: bool) -> None:
    if stopped:
        sys.exit(status)
    # A fit that cannot be cancelled is still running. Waiting would hang, and a normal exit
    # would tear its library down beneath it.
    with suppress(OSError):
        sys.stdout.flush()
    supervised.announce(exit_status=status)
    os._exit(status)
