"""Warnings about meters and their readings."""

from collections.abc import Hashable

from labconsole import text
from labconsole.notices.base import Notice
from labconsole.notices.flags import Flag


class MeterPassedOver(Notice, kind="meter-unusable"):
    error: str
    wording = "{error}"


class SampleGap(Notice, kind="gap"):
    seconds: float
    reason: str
    one_per_kind = True

    def __str__(self) -> str:
        lost = text.duration(self.seconds)
        return f"Samples were lost for {lost} ({self.reason}). The `gaps` view lists every gap."


class NoSamples(Notice, kind="outage"):
    reason: str
    wording = "No samples can be used ({reason}). Joules are unknown until that ends."


class OfSecondMeter(Notice):
    source: str
    notice: Notice

    def __str__(self) -> str:
        message = str(self.notice)
        if isinstance(gap := self.notice, SampleGap):  # the view `gaps` is the first meter's
            message = f"Samples were lost for {text.duration(gap.seconds)} ({gap.reason})."
        return f"The second meter, {self.source}: {message}"

    @property
    def kind(self) -> str:
        return f"second-{self.notice.kind}"

    @property
    def likeness(self) -> Hashable:
        return self.source, self.notice.likeness


class BaudRefused(Notice, kind="baud"):
    asked: int
    used: int
    wording = "The PMD-USB refused {asked} baud and runs at {used}."


class WillNotStream(Notice, kind="polling"):
    rate: float
    wording = "The PMD-USB will not stream, so it is polled up to {rate:g} times a second."


class Saturated(Notice, kind="saturation"):
    channel: str
    wording = (
        "Channel {channel} is at the top of its range (99.9 A or 15.5 V), so its power reads "
        "too low."
    )


class CounterDisagrees(Notice, kind=Flag.DISAGREEING.value):
    channel: str
    counted_joules: float
    integrated_joules: float
    wording = (
        "The energy counter of {channel} says {counted_joules:.0f} J where its power readings add "
        "up to {integrated_joules:.0f} J. The counter is what is recorded."
    )


_COVERAGE = {
    "outlets": "{count} outlets of the {device} draw power, and all are counted. Leave out those "
    "of other machines, as with --roles {channel}=ignored.",
    "sensors": "The {count} sensors of {device} are added up. If one includes another, leave that "
    "out, as with --roles {channel}=ignored.",
    "AMD GPUs": "All {count} AMD GPUs are counted, busy or not. Leave one out with --roles "
    "{channel}=ignored.",
    "unknown rail": "labconsole does not know this Jetson's rail {channel}, and adds it to the "
    "others. If it includes them or is part of one, leave it out with --roles {channel}=ignored.",
    "NVIDIA GPUs": "{count} GPUs are visible and all are counted, busy or not. Set "
    "CUDA_VISIBLE_DEVICES to those in use.",
    "MIG slice": "A MIG slice has no reading of its own: {channel} is the whole GPU.",
    "Grace Hopper": "On Grace Hopper the GPU's reading may include the CPU.",
    "platform": "RAPL has only its whole-platform counter here, which is wrong on some laptops.",
    "memory unreadable": "Memory goes unmeasured. {error}",
    "memory still": "Memory goes unmeasured: the RAPL counter {channel} has never counted.",
}


class MeterCoverage(Notice, kind="meter"):
    """The meter counts more or less of the machine than a user would expect."""

    case: str  # a key of _COVERAGE
    channel: str = ""
    count: int = 0
    device: str = ""
    error: str = ""

    def __str__(self) -> str:
        return self.fill(_COVERAGE[self.case])


_FAULTS = {
    "lost voltage": (
        Flag.DEAD,
        "Channel {channel} has lost its voltage",
        "Check that its plugs are seated",
    ),
    "late voltage": (
        Flag.DEAD,
        "Channel {channel} had no voltage until now, so earlier joules may lack its power",
        "Check that its plugs are seated",
    ),
    "unplugged since check": (
        Flag.DEAD,
        "Channel {channel} carried a load when it was checked, and has no voltage now",
        "Seat its plugs, or run `labconsole meter --check` again",
    ),
    **{
        f"no {quantity}": (
            Flag.DEAD,
            f"The meter sees no {quantity} on any counted channel",
            "The cables probably bypass it: run them from the supply through the meter to what it "
            "should measure, and check --roles",
        )
        for quantity in ("current", "voltage")
    },
    "no power": (
        Flag.DEAD,
        "Every counted channel reads 0 W, which a running machine does not draw",
        "Check that the meter is this machine's, and --roles",
    ),
    "no CPU current": (
        Flag.NO_CPU_CURRENT,
        "No current flows to the CPU through {channel}",
        "Its cables may bypass the meter; `labconsole meter --check` shows the wiring",
    ),
    "too much power": (
        Flag.IMPLAUSIBLE,
        "Channel {channel} reads over {expected:,.0f} W",
        "That is more than it can measure, so spread the load or check the sensor",
    ),
    "wrong voltage": (
        Flag.IMPLAUSIBLE,
        "Channel {channel} reads {reading:.1f} V on a {expected:g} V cable",
        "Check its plugs and the supply",
    ),
    "negative power": (
        Flag.IMPLAUSIBLE,
        "Channel {channel} reads negative power, as when its cable is turned round",
        "Turn it back, or leave it out with --roles {channel}=ignored",
    ),
    "stopped counter": (
        Flag.STUCK,
        "The energy counter {channel} stands still, so its part is missing",
        "If it never moves on this machine, leave it out with --roles {channel}=ignored",
    ),
    "repeated reading": (
        Flag.STUCK,
        "Channel {channel} repeats one reading, which a working sensor does not",
        "Replug the meter, and switch off any averaging in its settings",
    ),
    "late frames": (
        Flag.LATE,
        "The meter's frames came late, so some may be counted in the wrong phase",
        "Plug it straight into the machine, without a hub or an extension",
    ),
}


class BadReadings(Notice):
    """Its kind is the flag that the affected phases get."""

    fault: str  # a key of _FAULTS
    channel: str = ""
    reading: float | None = None
    expected: float | None = None

    def __str__(self) -> str:
        return f"{self.cause}. {self.fix}."

    @property
    def kind(self) -> str:
        return _FAULTS[self.fault][0].value

    @property
    def cause(self) -> str:
        return self.fill(_FAULTS[self.fault][1])

    @property
    def fix(self) -> str:
        return self.fill(_FAULTS[self.fault][2])


class FailedCheck(Notice, kind=Flag.FAILED_CHECK.value):
    outcome: str
    wording = "{outcome} Then run `labconsole meter --check` again."


class DeviceUnseen(Notice, kind="unseen"):
    """A model runs on a device that the meter does not cover."""

    source: str
    device: str

    def __str__(self) -> str:
        part, fix = ("GPU", ", or --device cpu") if self.device == "cuda" else ("CPU", "")
        return (
            f"This run is on the {part}, which {self.source} cannot see, so its joules are "
            f"unknown. Use a meter that can (`labconsole meter` lists them){fix}."
        )


class PartlySeen(Notice, kind="unseen"):
    """A user's code may use any device, and the meter covers only `seen`: CPU, GPU or None."""

    source: str
    seen: str | None

    def __str__(self) -> str:
        if self.seen is None:
            return (
                f"No channel of {self.source} feeds the CPU or a GPU, so the joules are unknown. "
                "If one feeds the whole machine, say so with --roles CHANNEL=system."
            )
        other = "CPU" if self.seen == "GPU" else "GPU"
        return (
            f"{self.source} covers only the {self.seen}: work on a {other} is not in these joules."
        )


class IdleDrift(Notice, kind="idle-drift"):
    source: str
    watts_before: float
    watts_now: float
    one_per_kind = True

    def __str__(self) -> str:
        return (
            f"The idle level moved from {text.number(self.watts_before)} W to "
            f"{text.number(self.watts_now)} W ({self.source}), so net joules before and after may "
            "not compare. Let the machine settle, and close other programs."
        )
