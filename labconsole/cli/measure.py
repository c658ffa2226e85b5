"""`labconsole measure` records any other program as a run."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from labconsole import garbage
from labconsole.cli import options
from labconsole.cli.output import say_paragraphs
from labconsole.errors import LabError
from labconsole.exits import Exit, Signalled, on_signals, say, stop
from labconsole.power.settings import MeterSettings
from labconsole.text import number

if TYPE_CHECKING:
    from labconsole.experiment.recording.run import ActiveRun

_GRACE_SECONDS = 3.0
_STDERR = 2


@click.command(
    "measure",
    short_help="Record any program as a run.",
    context_settings={"allow_interspersed_args": False},
)
@click.argument("program", nargs=-1, required=True, metavar="-- COMMAND [ARGS]...")
@click.option("--name", help="The run's name in `results` (the program's).")
@options.flags("timeout")
@options.verbose
@options.output_format
@options.session
@options.idle
@options.meter_options
def command(
    program: tuple[str, ...],
    name: str | None,
    timeout: float | None,
    verbose: bool,
    output_format: str,
    session: str | None,
    idle: float | None,
    meter: MeterSettings,
) -> int:
    """Record COMMAND and all that it starts as a run, and exit with its status.

    Its output is left alone, and the table goes to stderr. With --format csv or json the row goes
    to stdout, and the program's output to stderr.
    """
    with garbage.lasting():
        from labconsole.cli.results import print_results
        from labconsole.experiment.own_code.session import (
            ProgramFailed,
            measured_run,
            measuring_session,
        )
        from labconsole.experiment.own_code.shell import adopting_orphans
        from labconsole.privacy.commands import masked_command
        from labconsole.results.doubts import plausible_joules
        from labconsole.session.reading.reader import open_sessions

    if shutil.which(program[0]) is None:
        raise LabError(f"There is no program {program[0]!r} to run. Check its name and PATH.")
    name, variant = name or Path(program[0]).name, masked_command(shlex.join(program))
    recording, status = None, 0
    try:
        with (
            on_signals(stop),
            adopting_orphans(),
            measuring_session(session, meter, idle, say) as recording,
            measured_run(recording, name, variant, commit_first=True) as measured,
        ):
            keep_stdout = output_format == "table"
            raise SystemExit(_run(program, measured.run, timeout, keep_stdout=keep_stdout))
    except ProgramFailed as failure:
        say_paragraphs(f"labconsole: {name} has {failure}, and was stopped.")
        status = Exit.RUN_FAILED
    except SystemExit as ended:
        status = int(ended.code or 0)
    except Signalled as signalled:
        status = signalled.status
    if recording and recording.recorder.failure:
        say_paragraphs(f"labconsole: {recording.recorder.failure}")
        return status or Exit.RUN_FAILED
    if recording:
        if variant != shlex.join(program):
            say(f"{shlex.join(program)} is stored as {variant}")
        say(f"Recorded to {recording.path}")
        with open_sessions([recording.path]) as sessions:
            results = print_results(sessions, output_format, sys.stderr, verbose=verbose)
            for least, most in map(plausible_joules, results.commands):
                if least:
                    say(f"On a real machine it may take {number(least)} to {number(most)} J.")
    return status


def _run(
    program: tuple[str, ...], run: "ActiveRun", timeout: float | None, *, keep_stdout: bool
) -> int:
    from labconsole.experiment.own_code.descendants import Descendants
    from labconsole.experiment.own_code.shell import wait_for_command

    descendants = Descendants()
    try:
        child = subprocess.Popen(program, env=os.environ, stdout=None if keep_stdout else _STDERR)
    except OSError as error:
        raise LabError(f"Cannot run {program[0]}: {error.strerror}. Check the file.") from error
    try:
        return wait_for_command(child, descendants, run, timeout, say)
    except Signalled as signalled:
        _stop(child, signalled.status - 128)
        raise


def _stop(child: "subprocess.Popen[bytes]", number: int) -> None:
    """Pass the signal on, and give the program time to clean up. It is never killed outright."""
    # A terminal sends Ctrl+C to the program itself, and a second one could cut its clean-up short.
    if number != signal.SIGINT or not sys.stdin.isatty():
        child.send_signal(number)
    try:
        child.wait(_GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        say(f"The program (process {child.pid}) is still running, and no longer being measured.")
