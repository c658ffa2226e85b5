"""A `Worklist` holds the jobs that are waiting and those that are running."""

import threading
from collections.abc import Callable, Iterable

from labconsole.experiment.jobs.job import Job


class Worklist:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.waiting: list[Job] = []
        self.taken: list[Job] = []

    def add(self, jobs: Iterable[Job]) -> None:
        with self.lock:
            self.waiting += jobs

    def take(self, suits: Callable[[Job], bool] = lambda _: True) -> Job | None:
        """Take the next job, if there is one and it suits."""
        with self.lock:
            if not self.waiting or not suits(self.waiting[0]):
                return None
            self.taken.append(self.waiting.pop(0))
            return self.taken[-1]

    def finish(self, job: Job) -> bool:
        """Return True to only one caller, which then records how the job ended."""
        with self.lock:
            if job not in self.taken:
                return False
            self.taken.remove(job)
            return True

    def withdraw(self, run_id: int | None = None) -> list[Job]:
        """Remove one waiting job, or all."""
        with self.lock:
            gone = [job for job in self.waiting if run_id in (None, job.run.run_id)]
            self.waiting = [job for job in self.waiting if run_id not in (None, job.run.run_id)]
            return gone
