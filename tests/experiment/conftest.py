from pathlib import Path

import pytest

from labconsole.data.options import DataOptions
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.runner.runner import Runner
from labconsole.power.settings import MeterSettings
from tests.experiment.models import MEANS
from tests.support import wait_for


class Lab:
    """A runner, and all that it has said."""

    def __init__(self, dataset):
        self.events = []
        self.runner = Runner(self.events.append)
        self.dataset = dataset

    def plan(self, *models, settings=None, **options):
        """`settings` are the first model's. The stream has five segments."""
        models = models or (MEANS,)
        changed = {
            f"{models[0]}.{name}": value if isinstance(value, tuple) else (value,)
            for name, value in (settings or {}).items()
        }
        defaults = {"datasets": (self.dataset,), "data": DataOptions(segment_size=100)}
        defaults["meter"] = MeterSettings("estimate")  # `auto` would start a process to find that
        return Plan(models=models, settings=changed, **defaults | options)

    def run(self, *models, **options):
        self.runner.submit(self.plan(*models, **options))
        return self.finish()

    def start_halted(self, *models, at=2, settings=None, **options):
        """Returns while the first model is inside its fit of that segment."""
        Path("halt").touch()
        halting = {"halt_at": at, "halt": str(Path("halt").resolve()), **(settings or {})}
        self.runner.submit(self.plan(*models, settings=halting, **options))
        wait_for(Path("halt.reached").exists)

    def finish(self):
        wait_for(lambda: not self.runner.busy)
        assert self.runner.close(30)
        return self.runner.path

    def heard(self, kind):
        return [event for event in list(self.events) if isinstance(event, kind)]


@pytest.fixture
def new_lab(blobs):
    labs = []

    def make():
        labs.append(Lab(blobs))
        return labs[-1]

    yield make
    Path("halt").unlink(missing_ok=True)
    for lab in labs:
        lab.runner.close(30)


@pytest.fixture
def lab(new_lab):
    return new_lab()
