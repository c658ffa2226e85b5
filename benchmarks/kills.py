"""Kills recordings at random moments, and checks what each file still holds.

A segment counts as finished once the runner has told its listener so, as the console is told.
"""

import contextlib
import multiprocessing
import os
import random
import signal
import tempfile
import threading
import time
from multiprocessing.connection import Connection
from pathlib import Path

import duckdb

from benchmarks.common import Targets, is_quick
from labconsole.errors import LabError
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.runner.runner import Runner
from labconsole.power.settings import MeterSettings
from labconsole.session.events import Event, SegmentFinished, SessionOpened
from labconsole.session.reading.deriving import open_derived

# Short runs of a quick model, so that many kills fall in a commit or a checkpoint.
MODEL = "linear"


def record(path: Path, told: Connection) -> None:
    def listen(event: Event) -> None:
        if isinstance(event, SessionOpened | SegmentFinished):
            told.send(event)

    meter, seeds = MeterSettings("emulated"), tuple(range(200))
    Runner(listen).submit(Plan(("drift",), (MODEL,), seeds, meter=meter, idle=0, session=str(path)))
    threading.Event().wait()


def kill_one(path: Path, delay: float) -> tuple[set[tuple[int, int]], int]:
    """The segments that were finished, and the Unix time of the kill."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["labconsole.experiment.runner.runner", "sklearn.linear_model"])
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=record, args=(path, theirs))
    process.start()
    theirs.close()
    ours.recv()
    time.sleep(delay)
    assert process.pid
    os.kill(process.pid, signal.SIGKILL)
    killed_us = time.time_ns() // 1000
    process.join()
    finished = set()
    with contextlib.suppress(EOFError, OSError):
        while True:
            event = ours.recv()
            finished.add((event.run_id, event.segment))
    return finished, killed_us


def main() -> None:
    kills = 5 if is_quick(__doc__) else 100
    delays, targets = random.Random(0), Targets()
    opened = finished_in_all = lost = 0
    longest_loss = 0.0
    for _ in range(kills):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "killed.duckdb")
            finished, killed_us = kill_one(path, delays.uniform(0, 3))
            finished_in_all += len(finished)
            try:
                with open_derived(path) as sessions:
                    [(stored_us,)] = sessions.query(
                        "SELECT unix_us - t_us + (SELECT coalesce(max(t_us), 0) FROM samples) "
                        "FROM openings"
                    ).rows
                with duckdb.connect(path) as plain:
                    whole = "SELECT run_id, segment FROM segments WHERE infer_joules IS NOT NULL"
                    lost += len(finished - set(plain.sql(whole).fetchall()))
            except (LabError, duckdb.Error) as error:
                print(error)
                continue
            opened += 1
            longest_loss = max(longest_loss, (killed_us - stored_us) / 1e6)
    targets.at_least(f"files that open after {kills} kills", opened, kills)
    targets.at_most(f"lost of {finished_in_all:,} finished segments", lost, 0)
    targets.at_most("most samples lost", longest_loss, 2, " s")
    targets.finish()


if __name__ == "__main__":
    main()
