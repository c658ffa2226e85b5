"""`labconsole verify` runs a session again, and says whether the scores agree."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from labconsole import text
from labconsole.cli import options
from labconsole.cli.output import print_rows
from labconsole.errors import LabError
from labconsole.exits import Exit, say
from labconsole.experiment.resume.overrides import ResumeOverrides

if TYPE_CHECKING:
    from labconsole.experiment.runner.runner import Runner

_RESULTS = "FROM results"
_COLUMNS = ("run_id", "dataset", "variant", "seed", "verdict", "score", "then", "now")


@click.command("verify", short_help="Run a session again, and say whether the scores agree.")
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@click.option("--tolerance", type=float, default=1e-6, help="How far a score may differ (1e-6).")
@options.flags("models", "metric", "set")
@options.verbose
@options.output_format
def command(file: Path, tolerance: float, verbose: bool, output_format: str, **named: Any) -> int:
    """Run each finished run of a session again, without a meter, and compare every score.

    The session is not changed. It exits with 1 if a score differs, and with 2 if the data does.
    As on a resume, --models and --metric name code to trust, and --set gives secret settings.
    """
    from labconsole.cli.headless import drive
    from labconsole.experiment.resume.stored import read_session
    from labconsole.experiment.resume.verifying import prepare_again, widest_difference
    from labconsole.session.events import SessionOpened
    from labconsole.session.reading.reader import open_sessions
    from labconsole.session.writing.environment import changed_versions, versions_in

    if not 0 <= tolerance <= 1:
        raise LabError(f"--tolerance is {tolerance:g}. Give 0 to 1, such as 0.001.")
    stored = read_session(file.expanduser())
    trusted = ResumeOverrides(
        models=named["models"] or (),
        metrics=(named["metric"] or "",),
        secrets=named["set"] or {},
    )
    work, originals = prepare_again(stored, trusted, lambda *_: None)
    with tempfile.TemporaryDirectory(prefix="labconsole-") as folder:

        def start(runner: "Runner") -> None:
            with runner.between_segments():
                for prepared in work:
                    plan = replace(prepared.plan, session=f"{folder}/again.duckdb")
                    runner.submit(plan, lambda *_, ready=prepared: ready)

        again_with = "the same command, which starts over"
        path = drive(start, verbose=verbose, introduces=verbose, to_go_on=again_with).path
        with open_sessions([path], only_for=[_RESULTS]) as sessions:
            again = sessions.query(_RESULTS).records()
    with open_sessions([file], only_for=[_RESULTS]) as sessions:
        first = {run["run_id"]: run for run in sessions.query(_RESULTS).records()}
    rows = []
    for now in again:
        then = first[originals[now["uid"]]]
        difference, key = widest_difference(then, now)
        verdict = "agrees" if difference <= tolerance else "differs"
        verdict = verdict if now["status"] == "done" else now["status"]
        rows.append([*(then[name] for name in _COLUMNS[:4]), verdict, key, then[key], now[key]])
    differing = [row for row in rows if row[4] != "agrees"]
    if shown := rows if verbose or output_format != "table" else differing:
        print_rows(_COLUMNS, shown, output_format)
    openings = [event for event in stored.events if isinstance(event, SessionOpened)]
    if changed := changed_versions(versions_in(openings[0].environment)):
        say(f"The session was made with {text.listed(changed, 20)}.")
    agreed = len(rows) - len(differing)
    say(f"{agreed:,} of {text.plural(len(originals), 'run')} agree within {tolerance:g}.")
    return Exit.OK if agreed == len(originals) else Exit.RUN_FAILED
