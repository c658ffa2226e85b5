"""Small models that load in no time, and misbehave on request."""

import asyncio
import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import ClassVar

import numpy as np

from labconsole.learners.base import Learner
from labconsole.learners.info import Parameter

MEANS = "tests.experiment.models:Means"
REFIT = "tests.experiment.models:Refit"
SPY = "tests.experiment.models:Spy"
UNRULY = "tests.experiment.models:Unruly"
CUMULATIVE_SPY = "tests.experiment.models:CumulativeSpy"


class Means(Learner):
    """Decaying class means, so that its answers depend on every segment and on their order."""

    incremental = True
    parameters: ClassVar = {
        "decay": Parameter(0.5, "share of the old means that is kept"),
        "seconds": Parameter(0.0, "a fit waits this long"),
        "halt_at": Parameter(-1, "this fit waits for as long as the file `halt` exists"),
        "halt": Parameter("halt", "that file; NAME.reached appears when the wait begins"),
        "deaf": Parameter(False, "waits without checking for a cancel"),
        "fail_at": Parameter(-1, "this fit raises"),
        "diverge": Parameter(False, "answers NaN"),
    }
    quick: ClassVar = {"seconds": 0.0, "halt_at": -1, "fail_at": -1}

    def __init__(self, context, settings):
        super().__init__(context, settings)
        self.means = np.random.default_rng(context.seed).normal(
            size=(context.classes, context.features)
        )
        self.fits = 0

    def fit(self, train, validation, monitor):
        settings = self.settings
        if self.fits == settings["fail_at"]:
            raise RuntimeError("it broke [/x] <b>")
        halt, deadline = Path(settings["halt"]), time.monotonic() + settings["seconds"]
        halting = self.fits == settings["halt_at"] and halt.exists()
        if halting:
            halt.with_suffix(".reached").touch()
        while time.monotonic() < deadline or (halting and halt.exists()):
            time.sleep(0.01)
            if not settings["deaf"]:
                monitor.check()
        for label in np.unique(train.y):
            new = train.x[train.y == label].mean(axis=0)
            self.means[label] += (1 - settings["decay"]) * (new - self.means[label])
        self.fits += 1
        monitor.epoch(0, 1.0, float("nan"), 0.5)

    def predict_proba(self, x):
        closeness = -((x[:, None] - self.means) ** 2).sum(axis=2)
        odds = np.exp(closeness - closeness.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True) * (np.nan if self.settings["diverge"] else 1)

    def state(self):
        return {"means": self.means, "fits": np.array(self.fits)}

    def load_state(self, state):
        self.means, self.fits = state["means"], int(state["fits"])


class Refit(Means):
    incremental = False


class Spy(Means):
    """Notes every call, and then scribbles over what it was given."""

    calls: ClassVar = []

    def fit(self, train, validation, monitor):
        self.calls.append(("fit", self, train.x.copy(), validation.x.copy()))
        super().fit(train, validation, monitor)
        train.x[:] = validation.x[:] = 0

    def predict_proba(self, x):
        self.calls.append(("predict", self, x.copy(), None))
        answer = super().predict_proba(x)
        x[:] = 0
        return answer


class CumulativeSpy(Spy):
    incremental = False


def _raise(error):
    raise error


def _print_everywhere():
    print("noise from Python")
    os.write(1, b"noise on descriptor 1\n")
    os.write(2, b"noise on descriptor 2\n")
    ctypes.CDLL(None).printf(b"noise from C\n")


def _crash_with_a_worker():
    Path("worker.pid").write_text(str(subprocess.Popen(["sleep", "300"]).pid))
    os.abort()


def _fork_a_child_that_exits():
    if not (child := os.fork()):
        sys.exit(7)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


MISDEEDS = {
    "nothing": lambda: None,
    "segfault": lambda: ctypes.string_at(0),
    "abort": _crash_with_a_worker,
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "exit": lambda: os._exit(0),
    "hang": lambda: ctypes.PyDLL(None).pause() + ctypes.PyDLL(None).sleep(300),  # with the GIL
    "interrupt": lambda: _raise(KeyboardInterrupt),
    "cancel": lambda: _raise(asyncio.CancelledError),
    "print": _print_everywhere,
    "chdir": lambda: os.chdir("/"),
    "syntax": lambda: compile("a b", "made.py", "exec"),
    "fork": _fork_a_child_that_exits,
    "thread": lambda: threading.Thread(target=time.sleep, args=[300], daemon=False).start(),
}


class Unruly(Means):
    """Does its misdeed in its third fit, unless the file `mended` exists."""

    parameters: ClassVar = Means.parameters | {
        "misdeed": Parameter("nothing", "what it does", choices=tuple(MISDEEDS))
    }

    def fit(self, train, validation, monitor):
        if self.fits == 2 and not Path("mended").exists():
            MISDEEDS[self.settings["misdeed"]]()
        super().fit(train, validation, monitor)
