"""A check switches these known loads on and off."""

import hashlib
import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable

import psutil

from labconsole.errors import LabError
from labconsole.helper_process import Child
from labconsole.power.meter import device_root

_MOST_THREADS = 8  # more would take too long to start, and blur the edge
_BLOCK = bytes(1 << 18)  # hashed in under a millisecond, without the interpreter's lock
_GPU_DEVICES = ("dev/nvidiactl", "dev/dxg", "dev/kfd")
_GPU_START_SECONDS = 120.0
_GPU_ANSWER_SECONDS = 20.0
_TORCH_FIX = "Install a build of torch that can use it, and close other work on it."


class KnownLoad(ABC):
    part: str  # "cpu" or "gpu"
    description: str

    @abstractmethod
    def switch(self, on: bool) -> float:
        """Returns the moment of the change, on the monotonic clock."""

    def close(self) -> None:
        self.switch(False)


class CpuLoad(KnownLoad):
    """Keeps all cores busy but one, which is left to the sampler."""

    part = "cpu"

    def __init__(self) -> None:
        process = psutil.Process()
        cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count()
        self.cores = min(max((cores or 1) - 1, 1), _MOST_THREADS)
        self.description = f"{self.cores} busy {'core' if self.cores == 1 else 'cores'}"
        self._threads: list[threading.Thread] = []
        self._changes: list[float] = []
        self._on = False

    def switch(self, on: bool) -> float:
        self._changes = []
        self._on = on
        if on:
            self._threads = [
                threading.Thread(target=self._work, name="check", daemon=True)
                for _ in range(self.cores)
            ]
            for thread in self._threads:
                thread.start()
            while len(self._changes) < self.cores:
                time.sleep(0.001)
        else:
            while self._threads:
                if (thread := self._threads.pop()).ident:
                    thread.join()
        return sum(self._changes) / len(self._changes) if self._changes else time.monotonic()

    def _work(self) -> None:
        self._changes.append(time.monotonic())
        while self._on:
            hashlib.sha512(_BLOCK)
        self._changes.append(time.monotonic())


class GpuLoad(KnownLoad):
    """Multiplies matrices on every visible GPU, in the only process that imports torch."""

    part = "gpu"

    def __init__(self, waiting: Callable[[], None]) -> None:
        """Raises a LabError that says why no GPU can be loaded. `waiting` may raise to cancel."""
        self._child = Child("labconsole.power.check.gpu_worker", "cuda")
        try:
            self.description = str(self._answer(_GPU_START_SECONDS, waiting))
        except BaseException:
            self.close()
            raise

    def switch(self, on: bool) -> float:
        self._child.pipe.send(on)
        return float(self._answer(_GPU_ANSWER_SECONDS, lambda: None))

    def close(self) -> None:
        self._child.stop(1.0)

    def _answer(self, timeout: float, waiting: Callable[[], None]) -> str | float:
        pipe, deadline = self._child.pipe, time.monotonic() + timeout
        while not pipe.ended and time.monotonic() < deadline:
            for worked, answer in pipe.wait_for_messages(0.1):
                if worked:
                    return answer
                raise LabError(f"The GPU could not be loaded ({answer}). {_TORCH_FIX}")
            waiting()
        raise LabError(f"The GPU's load {'ended' if pipe.ended else 'hung'}. {_TORCH_FIX}")


def has_gpu() -> bool:
    return any((device_root() / device).exists() for device in _GPU_DEVICES)
