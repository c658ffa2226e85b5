"""Models whose progress a test controls."""

import os
import signal
import sys
import threading
import time
from typing import ClassVar

import numpy as np

from labconsole.learners.base import Learner

GATED, BROKEN, STUCK, CRASHING = (
    f"tests.tui.gated:{name}" for name in ("Gated", "Broken", "Stuck", "Crashing")
)
_WARM_UP_ROWS = 300  # a segment of digits has more


class Gated(Learner):
    """Each fit lasts until the test releases the gate."""

    gate: ClassVar = threading.Semaphore(0)

    def fit(self, train, validation, monitor):
        if len(train.y) > _WARM_UP_ROWS:
            self.train(monitor)

    def train(self, monitor):
        monitor.epoch(4, 0.5, 0.5, 0.5)
        while not Gated.gate.acquire(timeout=0.05):
            monitor.check()

    def predict_proba(self, x):
        return np.full((len(x), self.context.classes), 1 / self.context.classes)


class Broken(Gated):
    def train(self, monitor):
        raise ValueError("no column [/x]")


class Stuck(Gated):
    """Like a support-vector fit, it never looks whether it should stop."""

    def train(self, monitor):
        for stream in (sys.stdout, sys.stderr):  # as a native library writes
            os.write(stream.fileno(), b"scribble")
        print("scribble by Python")
        monitor.epoch(0)
        time.sleep(600)


class Crashing(Gated):
    def train(self, monitor):
        os.kill(os.getpid(), signal.SIGSEGV)
