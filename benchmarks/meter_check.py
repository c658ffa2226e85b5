"""Whether `labconsole meter --check` finds what the emulator was told to do wrong.

The emulator's load follows this process's CPU time, and so the check's own busy threads.
"""

import os
import tempfile

from benchmarks.common import Targets, is_quick
from benchmarks.meter_rig import on
from labconsole.power.check.report import CheckReport
from labconsole.power.check.running import USUAL_SECONDS, run_check
from labconsole.power.emulator.control import Emulator
from labconsole.power.emulator.faults import ChannelFault, Symptom
from labconsole.power.emulator.firmware import EmulatorSettings
from labconsole.power.emulator.loads import FollowsCpu

LAG_MS = 40


def check(seconds: float, **wrong: object) -> CheckReport:
    with Emulator(EmulatorSettings(FollowsCpu(os.getpid(), 15), **wrong)) as emulator:
        report = run_check(on(emulator), seconds=seconds)
    assert report
    print("\n".join(f"        {line}" for line in report.lines()[3:] if line))
    return report


def main() -> None:
    seconds = 6 if is_quick(__doc__) else USUAL_SECONDS
    targets = Targets()
    with tempfile.TemporaryDirectory() as state:
        os.environ["XDG_STATE_HOME"] = state  # these outcomes must not be remembered
        outcome = check(seconds, lag=LAG_MS / 1000).outcome
        found_ms = 1000 * (outcome.lag_seconds or 0)
        name = f"a lag of {LAG_MS} ms, found as {found_ms:.1f} ms: error"
        targets.at_most(name, abs(found_ms - LAG_MS), 5, " ms")
        targets.at_most("problems found on that meter", len(outcome.problems), 0)

        roles = check(seconds / 3, wiring=(2, 3, 0, 1)).roles
        right = {"PCIE1": "cpu", "PCIE2": "cpu", "EPS1": "gpu", "EPS2": "gpu"}
        mended = len(roles.items() & right.items())
        targets.at_least("swapped cables: channels given the right role", mended, 4)

        channels = check(seconds / 3, faults=(ChannelFault(Symptom.DEAD, (3,)),)).channels
        wrong = sum(bool(channel.empty) != (channel.name == "EPS2") for channel in channels)
        targets.at_most("EPS2 dead: channels judged wrongly", wrong, 0)
    targets.finish()


if __name__ == "__main__":
    main()
