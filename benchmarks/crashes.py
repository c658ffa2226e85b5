"""Kills and crashes plans at random moments, damages their logs, and resumes them to their end.

Each attempt is the real command with its supervisor, forked with the libraries loaded already.
"""

import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.common import Targets, is_quick
from labconsole.errors import LabError
from labconsole.session.reading.reader import open_sessions

# An incremental model with checkpoints, and cumulative ones under two policies.
PLAN = (
    *("run", "drift", "--models", "last-label,sklearn.naive_bayes:GaussianNB:partial_fit,linear"),
    *("--retrain", "always,growth:0.3", "--protocol", "temporal", "--segment-size", "300"),
    *("--seeds", "0,1,2,3", "--meter", "estimate", "--session", "s.duckdb"),
)
RESUME = ("run", "--resume", "s.duckdb", "--retry-failed", *PLAN[2:4])
METRICS = (
    "SELECT variant, seed, segment, retrained, balanced_accuracy, log_loss FROM segments "
    "UNION ALL SELECT variant, seed, -1, status = 'done', balanced_accuracy, log_loss FROM results "
    "ORDER BY ALL"
)
BLOWS_A_PLAN, SIDE_BY_SIDE = 10, 3
FORKING = multiprocessing.get_context("forkserver")


def command(folder: str, arguments: tuple[str, ...]) -> None:
    from labconsole.cli.main import main

    os.chdir(folder)
    os.environ["LABCONSOLE_LOG"] = "log"
    for descriptor in (1, 2):
        os.dup2(os.open("said", os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    sys.argv = ["labconsole", *arguments]
    main()


def start(folder: str, arguments: tuple[str, ...]) -> multiprocessing.process.BaseProcess:
    """Returns once it records, or has found nothing to do."""
    said = Path(folder, "said")
    said.write_text("")
    process = FORKING.Process(target=command, args=(folder, arguments))
    process.start()
    while process.is_alive() and "Recording to" not in said.read_text():
        time.sleep(0.02)
    return process


def strike(process: multiprocessing.process.BaseProcess, chance: random.Random) -> str | None:
    """What was done to it, or None if it had ended."""
    time.sleep(chance.uniform(0, 0.4))
    blow = None
    with suppress(psutil.NoSuchProcess, IndexError):
        supervisor = psutil.Process(process.pid)
        worker = supervisor.children()[0]
        if chance.random() < 0.5:
            worker.send_signal(chance.choice([signal.SIGSEGV, signal.SIGABRT, signal.SIGKILL]))
            blow = "crashes"
            time.sleep(chance.uniform(0, 1.5))  # into the supervisor's own work, too
        family = supervisor.children(recursive=True)
        supervisor.kill()
        blow = blow or "kills"
        while any(each.is_running() and each.status() != "zombie" for each in family):
            time.sleep(0.01)
    process.join()
    time.sleep(0.1)
    return blow


def damage(log: Path, chance: random.Random) -> str | None:
    size = log.stat().st_size if log.exists() else 0
    how = chance.choice([None, "logs cut", "logs zeroed"]) if size else None
    if how:
        os.truncate(log, chance.randrange(size))
    if how == "logs zeroed":
        os.truncate(log, size)
    return how


def metrics(folder: str) -> list[tuple[object, ...]] | None:
    try:
        with open_sessions([Path(folder, "s.duckdb")]) as sessions:
            return sessions.query(METRICS).rows
    except LabError as error:
        print(error)
        return None


def batter(seed: int, blows: int, unbroken: object) -> Counter[str | None]:
    """Starts plan after plan until they have taken that many blows."""
    chance, counts = random.Random(seed), Counter[str | None]()
    while counts["kills"] + counts["crashes"] < blows:
        with tempfile.TemporaryDirectory() as folder:
            for attempt in range(min(BLOWS_A_PLAN, blows - counts["kills"] - counts["crashes"])):
                if not (blow := strike(start(folder, RESUME if attempt else PLAN), chance)):
                    break
                counts.update([blow, damage(Path(folder, "s.duckdb.wal"), chance)])
                counts["opened"] += metrics(folder) is not None
            start(folder, RESUME).join()
            counts["plans"] += 1
            if metrics(folder) == unbroken:
                counts["whole"] += 1
            else:
                print(Path(folder, "said").read_text()[-2000:])
    return counts


def main() -> None:
    blows = 12 if is_quick(__doc__) else 300
    preloaded = ["labconsole.cli.headless", "sklearn.linear_model", "sklearn.naive_bayes"]
    FORKING.set_forkserver_preload(preloaded)
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder:
        start(folder, PLAN).join()
        unbroken = metrics(folder)
    assert unbroken
    with ThreadPoolExecutor(SIDE_BY_SIDE) as pool:
        each = pool.map(lambda n: batter(n, blows // SIDE_BY_SIDE, unbroken), range(SIDE_BY_SIDE))
        counts = sum(each, Counter())
    print({name: counts[name] for name in ("kills", "crashes", "logs cut", "logs zeroed")})
    targets.at_least("files that open", counts["opened"], blows)
    targets.at_least("plans that end with the unbroken metrics", counts["whole"], counts["plans"])
    targets.finish()


if __name__ == "__main__":
    main()
