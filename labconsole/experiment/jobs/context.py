"""A running job reaches its recording, its control and its model's context through this."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from labconsole import garbage
from labconsole.experiment.jobs.spec import RunSpec
from labconsole.experiment.recording.control import Control
from labconsole.experiment.recording.run import ActiveRun
from labconsole.learners.base import Context
from labconsole.learners.registry import learner_class
from labconsole.learners.runtime import limit_threads, warm_up

# However short a run's time limit is, importing a library must not use it up.
_LEAST_WARM_UP_SECONDS = 15.0

_warm: set[tuple[object, ...]] = set()


@dataclass(frozen=True)
class RunContext:
    run: ActiveRun
    control: Control
    context: Context
    timeout: float | None

    @contextmanager
    def warmed_up(self, spec: RunSpec) -> Iterator[None]:
        """Pay the model's first-call costs, start the time limit and limit the threads."""
        self.control.allow(self.timeout and max(self.timeout, _LEAST_WARM_UP_SECONDS))
        warm_up_once(spec, self.context)
        self.control.allow(self.timeout)
        with limit_threads(self.context.threads):
            yield

    @contextmanager
    def measuring(self) -> Iterator[None]:
        """Keep labconsole's other work out of the block, and watch for other processes."""
        with self.control.measuring(), self.run.others.watching():
            yield


def warm_up_once(spec: RunSpec, context: Context) -> None:
    kinds = frozenset(column.kind for column in context.column_types)
    data = (context.task.name, kinds, bool(context.schema))
    key = (f"{spec.model} {spec.changed}", data, context.device, context.threads)
    if key not in _warm:
        with garbage.lasting():
            learner_class(spec.model)
        warm_up(spec.model, context, spec.changed)
        _warm.add(key)
        # Otherwise a later collection would walk the libraries' objects inside a model's phase.
        gc.freeze()
