"""Idle baselines, from which net energy follows."""

import time
from collections.abc import Callable

from labconsole import text
from labconsole.experiment.running.interference import OtherProcesses
from labconsole.session.recorder import Recorder

# An estimate is zero at rest, and an emulator's idle level has nothing to settle.
_DEFAULT_SECONDS = {"estimate": 0.0, "none": 0.0, "emulated": 1.0}
_REAL_METER_SECONDS = 60.0
_SHORT_SECONDS = 5.0
_DRIFT = 0.05


class Baselines:
    """Takes a long idle first and short ones after, and warns when the level moves."""

    def __init__(self, watts: float | None = None) -> None:
        self.watts = watts  # the latest level

    def seconds(self, recorder: Recorder, wanted: float | None) -> float:
        source = recorder.meter[1].source
        if wanted is None or source == "none":
            wanted = _DEFAULT_SECONDS.get(source, _REAL_METER_SECONDS)
        return wanted if self.watts is None else min(wanted, _SHORT_SECONDS)

    def take(
        self, recorder: Recorder, wanted: float | None, sleep: Callable[[float], None] = time.sleep
    ) -> None:
        seconds = self.seconds(recorder, wanted)
        if not seconds:
            return
        others = OtherProcesses(recorder)
        with others.watching(), recorder.phase("idle") as phase:
            sleep(seconds)
        others.warn("the idle baseline")
        recorder.sync()
        before, now = self.watts, phase.mean_watts
        if now is None:
            return
        self.watts = now
        source = recorder.meter[1].source
        if before and source != "estimate" and abs(now - before) > _DRIFT * abs(before):
            recorder.warn(
                "idle-drift",
                f"The idle level moved from {text.number(before)} W to {text.number(now)} W "
                f"({source}), so net joules before and after may not compare. Let the machine "
                "settle, and close other programs.",
            )
