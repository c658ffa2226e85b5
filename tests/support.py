"""Ways for tests to run labconsole as a user does."""

import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from labconsole.session.reading.deriving import open_derived
from labconsole.session.reading.reader import open_sessions

ROOT = Path(__file__).resolve().parents[1]
PATIENCE = 90


class Reply(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


def spawn(*arguments, module="labconsole", **options):
    """The command in a process of its own, which can import the tests' models."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(
        [sys.executable, "-m", module, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        text=True,
        **streams | options,
    )


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def children_seconds():
    """The kernel's count of the CPU time of the children that have been waited for."""
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def records(path, sql, derive=False, **options):
    opened = (
        open_derived(path, **options)
        if derive
        else open_sessions([path], **options, only_for=[sql])
    )
    with opened as sessions:
        return sessions.query(sql).records()


def column(path, sql, **options):
    return [next(iter(record.values())) for record in records(path, sql, **options)]


def write_blobs(path, rows=700, seed=0, header="a,b,label"):
    """A CSV file of three overlapping classes, in which no two rows are equal."""
    random = np.random.default_rng(seed)
    labels = random.choice(3, rows, p=[0.6, 0.3, 0.1])
    x = random.normal(size=(rows, 2)) + labels[:, None] * [1.2, -0.8]
    lines = (f"{a:.6f},{b:.6f},{'xyz'[label]}" for (a, b), label in zip(x, labels, strict=True))
    Path(path).write_text("\n".join([header, *lines]) + "\n")
    return str(path)
