"""The idle level is measured between runs, and net energy follows from it."""

import time
from collections.abc import Callable

from labconsole.experiment.recording.interference import OtherProcesses
from labconsole.notices.meters import IdleDrift
from labconsole.power.identity import kind_of
from labconsole.session.enums import PhaseName
from labconsole.session.writing.recorder import Recorder

SHORT_SECONDS = 5.0
_DRIFT = 0.05


class Baselines:
    """The first idle measurement is long and later ones are short. A moved level is warned of."""

    def __init__(self, watts: float | None = None) -> None:
        self.watts = watts  # the latest level
        self.dataset: object = None  # the dataset before which it was measured

    def seconds(self, recorder: Recorder, wanted: float | None) -> float:
        kind = kind_of(recorder.meter[1].source)
        if wanted is None or not kind.has_readings:
            wanted = kind.idle_seconds
        return wanted if self.watts is None else min(wanted, SHORT_SECONDS)

    def take(
        self, recorder: Recorder, wanted: float | None, sleep: Callable[[float], None] = time.sleep
    ) -> None:
        seconds = self.seconds(recorder, wanted)
        if not seconds:
            return
        others = OtherProcesses(recorder)
        with others.watching(), recorder.phase(PhaseName.IDLE) as phase:
            sleep(seconds)
        others.warn("idle")
        recorder.sync()
        before, now = self.watts, phase.mean_watts
        if now is None:
            return
        self.watts = now
        source = recorder.meter[1].source
        if before and not kind_of(source).per_process and abs(now - before) > _DRIFT * abs(before):
            recorder.warn(IdleDrift(source, before, now))
