"""`feed` gives Dask as many tasks as it has workers, and Dask repeats those of a lost worker.

Each task carries a whole dataset, so submitting a plan at once would fill the scheduler's memory.
"""

import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any, TypeVar

from distributed import Client, Future, KilledWorker

from labconsole.errors import LabError
from labconsole.experiment.recording.control import Control

Ticket = TypeVar("Ticket")

_POLL_SECONDS = 0.25


def feed(
    client: Client,
    control: Control,
    next_ticket: Callable[[], Ticket | None],
    task_for: Callable[[Ticket], Callable[[], Any]],
    wanted: Callable[[Ticket], bool] = lambda _: True,
) -> Iterator[tuple[Ticket, Any]]:
    """Yields each ticket with its task's result or exception, or with None if no longer wanted."""
    running: dict[Future, Ticket] = {}
    finished = threading.Event()
    try:
        while True:
            control.check()
            finished.clear()
            paused, room = control.paused, max(_workers(client), 1)
            while not paused and len(running) < room and (ticket := next_ticket()) is not None:
                future = client.submit(task_for(ticket), key=f"labconsole-{uuid.uuid4().hex}")
                future.add_done_callback(lambda _: finished.set())
                running[future] = ticket
            if not running and not paused:
                return
            ready = [
                future for future, ticket in running.items() if future.done() or not wanted(ticket)
            ]
            for future in ready:
                if not wanted(running[future]):
                    future.cancel()
                    yield running.pop(future), None
                elif future.done():  # not so if its worker was lost just now
                    yield running.pop(future), _result(future)
            if not ready:
                finished.wait(_POLL_SECONDS)
    finally:
        if running and client.status == "running":
            with suppress(OSError):
                client.cancel(list(running))


def _workers(client: Client) -> int:
    try:
        if client.status == "running":
            return len(client.nthreads())
    except OSError:
        pass
    raise _scheduler_lost()


def _result(future: Future) -> Any:
    if future.status == "error":
        error = future.exception()
        if isinstance(error, KilledWorker):
            return RuntimeError(
                "Every worker that tried this died: it crashes, needs more memory, or is stuck "
                "beyond --timeout."
            )
        return error
    try:
        return future.result()
    except (CancelledError, OSError) as error:
        raise _scheduler_lost() from error


def _scheduler_lost() -> LabError:
    return LabError("The cluster's scheduler is gone. Start it again, then resume.")
