"""The meter and the recording that a runner's jobs share."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from labconsole.experiment.jobs.job import Job
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.recording.idle import Baselines
from labconsole.learners.runtime import resolve_device
from labconsole.power.choice import UNUSABLE
from labconsole.power.identity import AUTO, NO_METER
from labconsole.power.opening import open_sampler, open_second
from labconsole.power.sampler import Sampler
from labconsole.power.settings import MeterSettings
from labconsole.session.events import Event, Warned
from labconsole.session.writing.recorder import Listener, Recorder
from labconsole.session.writing.start import MemorySink


def local_meter(plan: Plan) -> MeterSettings:
    """A cluster's workers open the meters, so its client must not hold one."""
    return replace(plan.meter, spec=NO_METER, also=None) if plan.cluster else plan.meter


def devices_of(plan: Plan, jobs: Sequence[Job]) -> frozenset[str]:
    """Those that the jobs will use, if they are run by this process."""
    return frozenset() if plan.cluster else devices_on_this_machine(plan, jobs)


def devices_on_this_machine(plan: Plan, jobs: Sequence[Job]) -> frozenset[str]:
    networks = {bool(job.run.network) for job in jobs}
    return frozenset(resolve_device(plan.device, network) for network in networks)


def open_samplers(meter: MeterSettings, devices: frozenset[str]) -> tuple[Sampler, Sampler | None]:
    """The meter, and the one of `--also`. If either cannot be opened, neither stays open."""
    first = open_sampler(meter, devices=devices)
    try:
        return first, open_second(meter)
    except BaseException:
        first.close()
        raise


class MeterSession:
    """Until there is a session, its recorder only shows the samples and keeps nothing."""

    def __init__(self, listener: Listener, *, watched: bool = False) -> None:
        self._watched = watched
        self.path: Path | None = None
        self.file: Path | None = None  # that path, whatever folder a model changes to
        self.recorder: Recorder | None = None
        self.sampler: Sampler | None = None
        self.second: Sampler | None = None
        self.meter: MeterSettings | None = None
        self.baselines = Baselines()
        self.idled_for: object = None  # the dataset that the latest idle came before
        self._devices: frozenset[str] = frozenset()
        self._tell = listener
        self._unusable: dict[str, Warned] = {}  # why better meters were passed over

    def use(self, meter: MeterSettings, devices: frozenset[str] = frozenset()) -> Sampler:
        """With no `devices`, a meter that is open already will do, whatever it covers."""
        covers = meter.spec != AUTO or not devices or devices == self._devices
        if self.sampler and meter == self.meter and covers:
            return self.sampler
        self._devices = devices or frozenset({"cpu"})
        self.recorder = self.recorder or Recorder(MemorySink(keep=False), self._listener)
        # First, since the new meter may be the same device, which opens only once.
        self.recorder.detach()
        self.sampler = self.second = self.meter = self.idled_for = None
        self.baselines, self._unusable = Baselines(), {}
        self.sampler, self.second = open_samplers(meter, self._devices)
        self.meter = meter
        self.recorder.attach(self.sampler, self.meter, also=self.second, watched=self._watched)
        return self.sampler

    def record_to(self, path: Path, start: Callable[[Path, Listener], Recorder]) -> Recorder:
        """Move the meter over to a recording. If that cannot start, it goes on as it was."""
        assert self.recorder and self.sampler
        self.recorder.close(keep_sampler=True)
        said = list(self._unusable.values())
        try:
            self.file = path.absolute()
            self.recorder, self.path = start(self.file, self._listener), path
        except BaseException:
            self.recorder, self.path = Recorder(MemorySink(keep=False), self._listener), None
            raise
        finally:
            self.baselines, self.idled_for = Baselines(), None
            self.recorder.attach(self.sampler, self.meter, also=self.second, watched=self._watched)
        for warning in said:  # a sampler says these once, and every session must hold them
            self.recorder.warn(warning.kind, warning.message)
        return self.recorder

    def close(self) -> None:
        try:
            if self.recorder:
                self.recorder.close()
        finally:
            for sampler in filter(None, (self.sampler, self.second)):
                sampler.close()

    def _listener(self, event: Event) -> None:
        if isinstance(event, Warned) and event.kind == UNUSABLE:
            self._unusable[event.message] = event
        self._tell(event)
