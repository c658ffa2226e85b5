"""`labconsole --replay` prints a session's results, and with --verbose its course.

Its energy is derived again from the samples.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from labconsole import metrics, text
from labconsole.cli.output import print_paragraphs
from labconsole.cli.results import Record, energy, print_results, warning_line
from labconsole.experiment.supervisor.parent import resume_command
from labconsole.notices.runs import Busy
from labconsole.results.options import AdviceOptions
from labconsole.results.wording import dataset_name
from labconsole.session.reading.deriving import open_derived
from labconsole.session.reading.reader import Sessions

Timed = Iterator[tuple[float, str]]

# The results sum up the runs that a busy machine disturbed.
_WARNINGS = f"FROM warnings WHERE kind <> '{Busy.KIND}' OR run_id IS NULL"
_UNFINISHED = "FROM queue WHERE kind = 'stream' AND status IN ('queued', 'interrupted') LIMIT 1"


def print_replay(
    path: Path,
    output_format: str,
    alpha: float,
    metric: str | None = None,
    intensity: float | None = None,
    *,
    verbose: bool = False,
) -> None:
    AdviceOptions(intensity=intensity)  # This refuses a bad one.
    with open_derived(path, alpha=alpha) as sessions:
        said = []
        if output_format == "table":
            if verbose:
                print(*map(text.printable, _course(sessions)), "", sep="\n")
                said = [row["message"] for row in _records(sessions, _WARNINGS)]
            else:
                print_paragraphs(*_subject(sessions))
            print_paragraphs(*_state(sessions, alpha))
        # Only NetScore-T shows what alpha does, and only the full tables have it.
        verbose = verbose or alpha != 1
        print_results(sessions, output_format, None, metric, intensity, verbose=verbose, said=said)


def _subject(sessions: Sessions) -> Iterator[str]:
    if names := dict.fromkeys(map(dataset_name, _records(sessions, "FROM datasets"))):
        yield f"This session ran on {text.listed(names)}."


def _state(sessions: Sessions, alpha: float) -> Iterator[str]:
    file = sessions.file()
    if file.live:
        yield f"{file.path} is still being recorded."
    elif sessions.query(_UNFINISHED).rows:
        yield f"The plan is unfinished. Go on with {resume_command(file.path)}."
    if alpha != 1:
        yield f"Inference counts {alpha:g} times in NetScore-T."


def _course(sessions: Sessions) -> Iterator[str]:
    [(samples,)] = sessions.query("SELECT count(*) FROM samples").rows
    yield f"Session {sessions.file().path}. Energy derived from {text.plural(samples, 'sample')}."
    parts = (_openings, _meters, _datasets, _idles, _runs, _gaps, _warnings)
    lines = [line for part in parts for line in part(sessions)]
    for seconds, line in sorted(lines, key=lambda timed: timed[0]):
        yield f"{seconds:10.2f} s  {line}"


def _records(sessions: Sessions, sql: str) -> list[Record]:
    return sessions.query(sql).records()


def _openings(sessions: Sessions) -> Timed:
    for index, row in enumerate(_records(sessions, "SELECT * FROM openings ORDER BY t_us")):
        when = datetime.fromtimestamp(row["unix_us"] / 1e6, UTC).astimezone()
        machine = f"{row['host']} ({json.loads(row['environment']).get('cpu', 'unknown CPU')})"
        verb = "Resumed" if index else "Started"
        yield row["t_us"] / 1e6, f"{verb} {when:%Y-%m-%d %H:%M:%S %Z} on {machine}"


def _meters(sessions: Sessions) -> Timed:
    # A cluster's worker opens its meter again for each run.
    firsts = (
        "SELECT host, source, description, beside_meter_id IS NOT NULL AS is_second, "
        "min(t_us) AS t_us FROM meters GROUP BY ALL ORDER BY t_us"
    )
    for row in _records(sessions, firsts):
        which = "Second meter" if row["is_second"] else "Meter"
        yield row["t_us"] / 1e6, f"{which} on {row['host']}: {row['source']}, {row['description']}"


def _datasets(sessions: Sessions) -> Timed:
    for row in _records(sessions, "SELECT * FROM datasets"):
        counts = (
            text.plural(row["rows"], "row"),
            text.plural(row["features"], "feature"),
            text.plural(row["classes"], "class", "classes") if row["classes"] else "regression",
            text.plural(row["segments"], "segment"),
        )
        name = f"{row['dataset']} (generated)" if row["generated"] else row["dataset"]
        shape = f": {', '.join(counts)}, {row['row_order']} order" if row["rows"] else ""
        yield row["t_us"] / 1e6, f"Dataset {name}{shape}"


def _idles(sessions: Sessions) -> Timed:
    for row in _records(sessions, "SELECT * FROM phases WHERE run_id IS NULL AND joules NOT NULL"):
        level = f"{text.number(row['idle_watts'])} W, {energy(row, 'joules')}"
        yield row["t_start"], f"Idle for {text.duration(row['seconds'])}: {level}"


def _runs(sessions: Sessions) -> Timed:
    """Each run's lines stay together, even where runs overlapped on a cluster."""
    steps = defaultdict(list)
    served = {
        phase_id for (phase_id,) in sessions.query("SELECT phase_id FROM serving_rounds").rows
    }
    logged = (
        "SELECT run_id, segment, list((name, value) ORDER BY name) AS logged FROM scores "
        "JOIN runs USING (run_id) WHERE kind = 'measure' AND NOT pooled GROUP BY ALL"
    )
    for row in _records(
        sessions,
        f"FROM segments LEFT JOIN ({logged}) USING (run_id, segment) ORDER BY run_id, segment",
    ):
        line = f"  segment {row['segment'] + 1}: {_segment(row)}"
        steps[row["run_id"], row["attempt"]].append(line)
    for row in _records(sessions, "SELECT * FROM phases WHERE run_id NOT NULL AND segment IS NULL"):
        if row["phase_id"] not in served:
            cost = f"{text.duration(row['seconds'])} {energy(row, 'joules')}"
            steps[row["run_id"], row["attempt"]].append(f"  {row['phase']}: {cost}")
    if served:
        for row in _records(
            sessions, "SELECT s.*, attempts FROM serving AS s JOIN queue USING (run_id)"
        ):
            steps[row["run_id"], row["attempts"]].append(
                f"  serving {text.plural(row['batch'], 'row')} a call: "
                f"{energy(row, 'joules_per_prediction')} a prediction"
            )
    for row in _records(sessions, "SELECT * FROM attempts JOIN queue USING (run_id)"):
        on = f" on {row['dataset']}" if row["dataset"] else ""
        on += "" if row["seed"] is None else f", seed {row['seed']}"
        on += "".join(f", {name} {row[name]}" for name in ("split", "repeat") if row[name])
        status = row["status"] if row["attempt"] == row["attempts"] else "interrupted"
        again = f", resumed at segment {row['first_segment'] + 1}" if row["attempt"] > 1 else ""
        title = f"Run {row['run_id']}: {row['variant']}{on}{again} ({status})"
        for line in (title, *steps[row["run_id"], row["attempt"]]):
            yield row["t_us"] / 1e6, line


def _segment(row: Record) -> str:
    parts = [f"{row['train_rows']:,} rows" if row["retrained"] else "no fit"]
    shown = (metric for metric in metrics.MAIN_SCORES if row[metric.key] is not None)
    parts += (
        [f"{metric.short} {metric.show(row[metric.key])}" for metric in shown]
        or [f"{name} {text.number(value)}" for name, value in row["logged"] or ()]
        or ["no score"]
    )
    for part in ("train", "infer"):
        if seconds := row[f"{part}_seconds"]:
            parts.append(f"{part} {text.duration(seconds)} {energy(row, f'{part}_joules')}")
    return ", ".join(parts) + (f" ({row['note']})" if row["note"] else "")


def _gaps(sessions: Sessions) -> Timed:
    for row in _records(sessions, "SELECT * FROM gaps"):
        yield row["t_start"], f"Gap of {text.duration(row['seconds'])}: {row['reason']}"


def _warnings(sessions: Sessions) -> Timed:
    for row in _records(sessions, _WARNINGS):
        yield row["t"], warning_line(row)
