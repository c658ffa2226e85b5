"""These rows time the recording of a user's own code, and the commands that read sessions."""

import csv
import resource
import shutil
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

from benchmarks.doors.rig import Cost, Door, command, new_session, run, script, table
from benchmarks.doors.runs import SEGMENT, plain_trees

COMMANDS = (f"{sys.executable} -S -c pass", f"{sys.executable} -S -c 'import json'")
RESULTS = "FROM results"


@cache
def session(runs: int) -> str:
    seeds = ("--seeds", ",".join(map(str, range(runs))), "--segment-size", SEGMENT)
    run(table(2000), "--models", "decision-tree", *seeds, session=(name := new_session()))
    return name


def copy_of(name: str) -> str:
    return shutil.copy(name, new_session())


@cache
def folder(sessions: int) -> str:
    Path(name := f"sessions-{sessions}").mkdir()
    for number in range(sessions):
        shutil.copy(session(10), f"{name}/{number}.duckdb")
    return name


def plain_queries(path: str, *queries: str) -> None:
    """Print the answers from one session, or from each in a folder."""
    import duckdb

    for file in sorted(Path(path).glob("*")) or [path]:
        with duckdb.connect(file, read_only=queries[0].startswith("FROM")) as connection:
            for query in queries:
                print(connection.execute(query).fetchall())


def listing(sessions: int) -> Cost:
    """The list starts empty, so that every file is opened."""
    shutil.rmtree("labconsole/sessions", ignore_errors=True)
    return command("sessions", "--add", folder(sessions))


def tables(name: str) -> None:
    import labconsole

    labconsole.report_tables(name)


def plain_tables(name: str) -> None:
    import duckdb
    from scipy import stats

    with duckdb.connect(name, read_only=True) as connection:
        for view, by in (("results", "variant"), ("segments", ["variant", "segment"])):
            means = connection.sql(f"FROM {view}").df().groupby(by)
            print(means[["balanced_accuracy", "log_loss"]].agg(["mean", stats.sem]))


def store(rows: list[tuple[float, ...]]) -> None:
    import duckdb

    with Path(f"{(name := new_session())}.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    duckdb.connect(name).execute(f"CREATE TABLE t AS FROM '{name}.csv'")


def phases(count: int) -> None:
    import labconsole

    with labconsole.record(new_session()) as recording:
        for step in range(count):
            with recording.phase("step"):
                loss = sum(range(10_000)) / (step + 1)
            recording.log(loss=loss)


def plain_phases(count: int) -> None:
    rows = []
    for step in range(count):
        began = time.time(), time.process_time()
        loss = sum(range(10_000)) / (step + 1)
        rows.append((*began, time.time(), time.process_time(), loss))
    store(rows)


def plain_compare(rounds: int) -> None:
    rows = []
    for _ in range(1 + rounds):
        for number, line in enumerate(COMMANDS):
            subprocess.run(line, shell=True, check=True, capture_output=True)
            rows.append((number, time.time(), *resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))
    store(rows)


DOORS = (
    Door("record-phases", lambda n: script(phases, n), lambda n: script(plain_phases, n), 2000),
    Door(
        "compare",
        lambda n: command("compare", *COMMANDS, "--repeats", n, "--session", new_session()),
        lambda n: script(plain_compare, n),
        10,
    ),
    Door(
        "sql",
        lambda n: command("sql", RESULTS, session(n)),
        lambda n: script(plain_queries, session(n), RESULTS),
        10,
    ),
    Door(
        "sql-folder",
        lambda n: command("sql", RESULTS, folder(n)),
        lambda n: script(plain_queries, folder(n), RESULTS),
        10,
    ),
    Door(
        "sessions",
        listing,
        lambda n: script(plain_queries, folder(n), "FROM runs", "FROM endings"),
        10,
    ),
    Door(
        "replay",
        lambda n: command("--replay", session(n)),
        lambda n: script(plain_queries, session(n), RESULTS, "FROM means", "FROM segments"),
        10,
    ),
    Door(
        "report-tables",
        lambda n: script(tables, session(n)),
        lambda n: script(plain_tables, session(n)),
        10,
    ),
    Door(
        "annotate",
        lambda n: command("annotate", copy_of(session(n)), "--run", 1, "--note", "New fan"),
        lambda n: script(
            plain_queries,
            copy_of(session(n)),
            "CREATE TABLE notes AS SELECT 1, 'New fan'",
            "FROM notes",
        ),
        10,
        tries=3,
    ),
    Door(
        "verify",
        lambda n: command("verify", session(n)),
        lambda n: script(plain_trees, table(2000), (5,) * n),
        10,
    ),
)
