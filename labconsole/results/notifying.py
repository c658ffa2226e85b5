"""`--notify COMMAND` tells the user that a plan has ended, or that a run has failed."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from labconsole import text
from labconsole.errors import LabError
from labconsole.exits import say
from labconsole.experiment.runner.milestones import Milestone
from labconsole.results.answer import answer
from labconsole.results.groups import compare
from labconsole.results.load import read_runs
from labconsole.session.enums import Status
from labconsole.session.reading.reader import open_sessions

_LONGEST_SECONDS = 60


def notify(command: str, milestone: Milestone) -> None:
    """Run the command and wait for it. Whatever it does, the plan goes on."""
    about = {"LABCONSOLE_EVENT": milestone.event, "LABCONSOLE_SESSION": str(milestone.session)}
    message = "".join(f"{text.printable(line)}\n" for line in _lines(milestone))
    try:
        with subprocess.Popen(
            command,
            shell=True,
            stdin=subprocess.PIPE,
            stdout=2,  # The results are alone on stdout.
            env=os.environ | about,
            start_new_session=True,
        ) as process:
            try:
                process.communicate(message.encode(errors="backslashreplace"), _LONGEST_SECONDS)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                say(f"Warning: the --notify command was stopped after {_LONGEST_SECONDS} s.")
                return
    except OSError as error:
        say(f"Warning: the --notify command could not start: {error.strerror}.")
    else:
        if process.returncode:
            say(f"Warning: the --notify command ended with status {process.returncode}.")


def _lines(milestone: Milestone) -> list[str]:
    what = "A run has failed" if milestone.event == "failed" else f"The plan has {milestone.event}"
    lines = [f"{what} in {milestone.session}.", milestone.cause]
    with suppress(LabError):  # A full disk must not silence the news of it.
        lines += _outcome(milestone.session, milestone.run_ids)
    return list(filter(None, lines))


def _outcome(session: Path, failed_ids: tuple[int, ...]) -> list[str]:
    with open_sessions([session]) as sessions:
        runs = sessions.query("FROM queue ORDER BY run_id").records()
        said = " ".join(answer(compare(read_runs(sessions))))
    statuses = [run["status"] for run in runs]
    counts = ", ".join(f"{statuses.count(each):,} {each}" for each in Status if each in statuses)
    ended = not {Status.QUEUED, Status.RUNNING, Status.INTERRUPTED}.intersection(statuses)
    return [
        *(
            f"Run {run['run_id']}, {run['variant']} on {run['dataset']}: {run['error']}"
            for run in runs
            if run["run_id"] in failed_ids
        ),
        f"Runs: {counts}.",
        said and f"{'Answer' if ended else 'So far'}: {said}",
    ]
