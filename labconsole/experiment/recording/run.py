"""An attempt at a run marks its phases and stores its events through `ActiveRun`."""

import json
import sys
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from labconsole.conditions import Value, as_text
from labconsole.experiment.recording.coverage import sees
from labconsole.experiment.recording.interference import OtherProcesses
from labconsole.session.enums import Status
from labconsole.session.events import ConditionSet, RunQueued, Stored
from labconsole.session.writing.pending import Phase
from labconsole.session.writing.recorder import Recorder


class Ending(NamedTuple):
    status: Status
    error: str | None = None
    traceback: str | None = None


class ActiveRun:
    """`Recording.run` yields this. Its methods may be called from any thread."""

    def __init__(self, recorder: Recorder, run_id: int, attempt: int, device: str) -> None:
        self.recorder, self.run_id, self.attempt, self.device = recorder, run_id, attempt, device
        self.meter = recorder.meter[1]
        self.others = OtherProcesses(recorder)
        self.ending: Ending | None = None

    @contextmanager
    def phase(
        self, name: str, segment: int | None = None, *, billed: bool = True
    ) -> Iterator[Phase]:
        wait_for_gpu(self.device)
        with self.recorder.phase(
            name,
            run_id=self.run_id,
            attempt=self.attempt,
            segment=segment,
            billed=billed,
            metered=sees(self.meter, self.device),
        ) as phase:
            yield phase
            wait_for_gpu(self.device)

    def emit(self, kind: Callable[..., Stored], /, **fields: Any) -> None:
        """Store an event that belongs to this attempt, at the present time."""
        now_us = self.recorder.now_us()
        self.recorder.emit(kind(t_us=now_us, run_id=self.run_id, attempt=self.attempt, **fields))

    def set_conditions(self, conditions: Mapping[str, Value]) -> None:
        set_conditions(self.recorder, self.run_id, conditions)


def new_run(
    kind: str, model: str, variant: str, settings: Mapping[str, Any], **fields: Any
) -> RunQueued:
    """Describe a run. `Recording.queue` gives it its time and its number."""
    return RunQueued(
        t_us=0,
        run_id=0,
        uid=uuid.uuid4().hex,
        kind=kind,
        model=model,
        variant=variant,
        settings=json.dumps(settings),
        **fields,
    )


def set_conditions(recorder: Recorder, run_id: int, conditions: Mapping[str, Value]) -> None:
    """Store the conditions that have a value. This is where they become text."""
    for name, value in conditions.items():
        if value is not None:
            now_us = recorder.now_us()
            recorder.emit(ConditionSet(t_us=now_us, run_id=run_id, name=name, value=as_text(value)))


def wait_for_gpu(device: str) -> None:
    """Let torch's queued CUDA work finish, so that it falls in the phase that caused it."""
    cuda = device != "cpu" and getattr(sys.modules.get("torch"), "cuda", None)
    if cuda and cuda.is_initialized():
        cuda.synchronize()
