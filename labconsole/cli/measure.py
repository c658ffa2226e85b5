"""`labconsole measure`: any other program, recorded as a run."""

import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import click

from labconsole.cli import options
from labconsole.cli.exits import Exit, Signalled, on_signals, say, stop
from labconsole.errors import LabError
from labconsole.power.settings import MeterSettings

_GRACE_SECONDS = 3.0
_PR_SET_CHILD_SUBREAPER = 36


@click.command(
    "measure",
    short_help="Record any program as a run.",
    context_settings={"allow_interspersed_args": False},
)
@click.argument("program", nargs=-1, required=True, metavar="-- COMMAND [ARGS]...")
@click.option("--name", help="The run's name in `results` (the program's).")
@options.session
@options.idle
@options.meter_options
def command(
    program: tuple[str, ...],
    name: str | None,
    session: str | None,
    idle: float | None,
    meter: MeterSettings,
) -> int:
    """Record COMMAND as a run, and exit with its status. Its output is left alone."""
    from labconsole.cli.results import print_results
    from labconsole.experiment.measuring.recording import measure
    from labconsole.session.reader import open_sessions

    if shutil.which(program[0]) is None:
        raise LabError(f"There is no program {program[0]!r} to run. Check its name and PATH.")
    name, variant = name or Path(program[0]).name, shlex.join(program)
    recording, status = None, 0
    _adopt_orphans()
    try:
        with (
            on_signals(stop),
            measure(session, name, variant, meter, idle, say) as recording,
        ):
            raise SystemExit(_run(program))
    except SystemExit as ended:
        status = int(ended.code or 0)
    except Signalled as signalled:
        status = signalled.status
    if recording and recording.failure:
        say(f"labconsole: {recording.failure}")
        return status or Exit.RUN_FAILED
    if recording:
        say(f"Recorded to {recording.path}")
        with open_sessions([recording.path]) as sessions:
            for warning in sessions.query("SELECT * FROM warnings").records():
                say(f"Warning: {warning['message']}")
            print_results(sessions, "table", sys.stderr)
    return status


def _adopt_orphans() -> None:
    """Keeps a process whose parent has gone among our descendants, whose CPU time is counted."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _run(program: tuple[str, ...]) -> int:
    try:
        child = subprocess.Popen(program)
    except OSError as error:
        raise LabError(f"Cannot run {program[0]}: {error.strerror}. Check the file.") from error
    try:
        status = child.wait()
    except Signalled as signalled:
        _stop(child, signalled.status - 128)
        raise
    return status if status >= 0 else 128 - status


def _stop(child: "subprocess.Popen[bytes]", number: int) -> None:
    """Pass the signal on, and give the program time to clean up. It is never killed outright."""
    # A terminal sends Ctrl+C to the program itself, and a second one could cut its clean-up short.
    if number != signal.SIGINT or not sys.stdin.isatty():
        child.send_signal(number)
    try:
        child.wait(_GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        say(f"The program (process {child.pid}) is still running, and no longer being measured.")
