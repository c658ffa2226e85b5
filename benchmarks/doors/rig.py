"""The rig runs each side of a row in a process of its own, and writes the usual tables."""

import json
import os
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[2]
PYTHON = (sys.executable, "-P")
TEMPORAL = ("--protocol", "temporal", "--segment-size")


class Cost(NamedTuple):
    seconds: float  # of CPU time
    megabytes: float  # This is NaN for a peer whose memory says nothing.
    output: str = ""


class Door(NamedTuple):
    """A row that names no target may take twice its peer's time. Any may take twice its memory."""

    name: str
    ours: Callable[[int], Cost]
    peer: Callable[[int], Cost]
    size: int | None  # This is the usual input's. With None the work has no size.
    ratio: float | None = None  # Each target is the most that the usual or the larger may take.
    seconds: float | None = None
    milliseconds_each: float | None = None  # This counts what the larger input adds.
    share_of_release: float | None = None
    megabytes: float | None = None
    tries: int = 1  # A short row takes the least of so many times, on each side.
    missing: str | None = None  # This says why the row cannot run here.


def environment() -> dict[str, str]:
    return {"PYTHONPATH": os.pathsep.join([os.environ.get("DOORS_CODE", str(ROOT)), str(ROOT)])}


def process(*arguments: object) -> Cost:
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        command = [*PYTHON, *map(str, arguments)]
        child = subprocess.Popen(command, stdout=out, stderr=err, env=os.environ | environment())
        _, child.returncode, usage = os.wait4(child.pid, 0)
        out.seek(0)
        err.seek(0)
        if child.returncode:
            sys.exit(f"{command} failed:\n{err.read()}")
        return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, out.read())


def script(function: Callable[..., float | None], *arguments: object) -> Cost:
    """Run a function in a new process. If it returns seconds, they replace the process's."""
    name = function.__name__
    cost = process("-c", f"from {function.__module__} import {name}; print({name}{arguments})")
    timed = cost.output.split()[-1]
    return cost if timed == "None" else cost._replace(seconds=float(timed))


def command(*arguments: object) -> Cost:
    return process("-m", "labconsole", *arguments)


def new_session() -> str:
    return f"{uuid.uuid4().hex}.duckdb"


def run(*arguments: object, session: str | None = None) -> Cost:
    return command("run", *arguments, "--format", "json", "--session", session or new_session())


def billed(cost: Cost) -> Cost:
    return cost._replace(seconds=sum(row["cpu_seconds"] for row in json.loads(cost.output)))


@cache
def table(rows: int, *, text: bool = False) -> str:
    name = f"{'mixed' if text else 'numbers'}-{rows}.csv"
    script(write_table, name, rows, text)
    return name


def write_table(name: str, rows: int, text: bool) -> None:
    import numpy as np
    import pandas as pd

    random = np.random.default_rng(1)
    frame = pd.DataFrame(random.normal(size=(rows, 8)).round(4), columns=list("abcdefgh"))
    signal = frame["a"] + frame["b"] * frame["c"] + random.normal(size=rows) / 3
    if text:
        frame["h"] = random.choice(["north", "south", "east"], rows)
    frame.assign(label=np.where(signal > 0, "yes", "no")).to_csv(name, index=False)


def read_table(name: str) -> tuple[Any, Any]:
    import pandas as pd

    frame = pd.read_csv(name)
    return frame, frame.pop("label").to_numpy(str)


def plain_majority(name: str, segments: int) -> None:
    """This scores balanced accuracy alone."""
    import numpy as np
    from sklearn.metrics import balanced_accuracy_score

    y = read_table(name)[1] == "yes"
    train, test = np.split(y, [len(y) * 85 // 100])
    for end in np.linspace(0, len(train), segments + 1, dtype=int)[1:]:
        balanced_accuracy_score(test, np.full(len(test), train[:end].mean() > 0.5))
