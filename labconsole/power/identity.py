"""Describes each kind of meter. No other module knows meters and sources by name.

A user names a meter with a spec, `NAME` or `NAME:ARGUMENT`. A session stores its source, the
`energy_source` of every figure. A new built-in meter is a driver in `meters/` and an entry here.
This module imports no driver and no NumPy, so any front end can use it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

from labconsole import text

AUTO = "auto"
NO_METER = "none"
# Ends the source of a plug-in that does not measure, so the label goes wherever its figures do.
UNMEASURED_SUFFIX = "-estimate"


@dataclass(frozen=True)
class Label:
    """These words stand beside joules that were not measured."""

    word: str
    short: str
    meaning: str  # completes "Energy is estimated, not measured: it is ..."


@dataclass(frozen=True)
class MeterKind:
    name: str
    covers: str
    opener: str = ""  # "module:function"; empty if it needs no sampling process
    sources: tuple[str, ...] = ()  # where they are not just its name
    label: Label | None = None  # None if its joules are measured
    stated_error: str = ""  # as published; not checked against hardware here
    idle_seconds: float = 60.0  # the default length of the first idle baseline
    shortest_phase_seconds: float = 0.0  # shorter ones are flagged, until a check finds its own
    argument: str = ""  # what may follow a colon, such as "PORT"
    remote: bool = False  # the argument is a network address, and is required
    resumes_with_argument: bool = False  # it can reach no device, so a session's is safe to use
    auto_reason: str = ""  # why `auto` takes it; empty if it never does
    auto_needs_gpu: bool = False  # `auto` tries it only for work on a GPU
    wired_by_hand: bool = False  # so `auto` takes --roles to be meant for it
    has_readings: bool = True
    uses_core_watts: bool = False
    per_process: bool = False  # other processes on the machine cannot change its figures

    @property
    def measured(self) -> bool:
        return self.has_readings and self.label is None

    @property
    def estimates_cpu(self) -> bool:
        return self.name.partition("+")[0] == "estimate"

    @property
    def usage(self) -> str:
        """How a spec for it is written, such as `pmd[:PORT]`."""
        if not self.argument:
            return self.name
        return f"{self.name}:{self.argument}" if self.remote else f"{self.name}[:{self.argument}]"


_DRIVERS = "labconsole.power.meters"
_ESTIMATED = Label(
    "estimated", "est.", "CPU time multiplied by an assumed wattage, and says no more than CPU time"
)
_CPU_ESTIMATED = Label(
    "partly estimated",
    "part est.",
    "measured for the GPU, and CPU time multiplied by an assumed wattage for the CPU",
)
_EMULATED = Label(
    "emulated", "emul.", "readings from an emulated meter, which say nothing about real hardware"
)
_MODELLED = Label("estimated", "est.", "worked out by a plug-in meter that measures nothing")
_RAPL_ERROR = "none is stated; a model on some chips"
_NVML_ERROR = "about 5%"
_ONLY_THE_GPU = "only the GPU can be measured, so the CPU's part is estimated"
_COUNTERS = f"{_DRIVERS}.combined:open_meter"


def _plug(name: str, opener: str) -> MeterKind:
    covers = "the whole machine, at the wall"
    return MeterKind(name, covers, opener, shortest_phase_seconds=5.0, argument="HOST", remote=True)


# `auto` tries those that have an `auto_reason` in this order.
_BUILT_IN = (
    MeterKind(
        "pmd",
        "the CPU's and the GPU's power cables",
        "labconsole.power.pmd.detect:open_meter",
        sources=("pmd-usb", "pmd2"),
        stated_error="about 0.5 A, or 6 W, a channel on a PMD-USB",
        argument="PORT",
        wired_by_hand=True,
        auto_reason="a PMD is plugged in, and it measures the power cables themselves",
    ),
    MeterKind(
        "rapl+nvml",
        "the CPU's sockets and memory, and NVIDIA GPUs",
        _COUNTERS,
        stated_error=f"CPU: {_RAPL_ERROR}. GPU: {_NVML_ERROR}",
        auto_reason="the CPU and the GPU both have energy counters",
    ),
    MeterKind(
        "rapl+hwmon",
        "the CPU's sockets and memory, and AMD GPUs",
        _COUNTERS,
        auto_reason="the CPU has energy counters, and the GPU a power sensor",
        auto_needs_gpu=True,
    ),
    MeterKind(
        "rapl",
        "the CPU's sockets and memory",
        _COUNTERS,
        stated_error=_RAPL_ERROR,
        auto_reason="the CPU has energy counters",
    ),
    MeterKind(
        "estimate+nvml",
        "NVIDIA GPUs, with an estimate for the CPU",
        _COUNTERS,
        label=_CPU_ESTIMATED,
        stated_error=f"CPU: unknown. GPU: {_NVML_ERROR}",
        auto_reason=_ONLY_THE_GPU,
        uses_core_watts=True,
    ),
    MeterKind(
        "estimate+hwmon",
        "AMD GPUs, with an estimate for the CPU",
        _COUNTERS,
        label=_CPU_ESTIMATED,
        auto_reason=_ONLY_THE_GPU,
        uses_core_watts=True,
    ),
    MeterKind(
        "hwmon",
        "AMD GPUs, a Jetson's module, or the chip that is named",
        _COUNTERS,
        argument="CHIP",
        resumes_with_argument=True,
        auto_reason="the board has power sensors of its own",
    ),
    MeterKind("nvml", "NVIDIA GPUs", _COUNTERS, stated_error=_NVML_ERROR),
    _plug("shelly", f"{_DRIVERS}.shelly:Shelly"),
    _plug("tasmota", f"{_DRIVERS}.tasmota:Tasmota"),
    MeterKind(
        "estimate",
        "the CPU time of labconsole and the processes that it starts",
        label=_ESTIMATED,
        idle_seconds=0.0,  # it is zero at rest
        uses_core_watts=True,
        per_process=True,
    ),
    MeterKind(
        "emulated",
        "nothing real: an emulated PMD-USB whose load follows CPU use",
        f"{_DRIVERS}.emulated:open_meter",
        label=_EMULATED,
        idle_seconds=1.0,  # its idle level has nothing to settle
        uses_core_watts=True,
    ),
    MeterKind(NO_METER, "nothing", idle_seconds=0.0, has_readings=False, per_process=True),
)

KINDS = {kind.name: kind for kind in _BUILT_IN}
METERS = (AUTO, *KINDS)
BUILT_IN_SOURCES = {source: kind for kind in _BUILT_IN for source in kind.sources or (kind.name,)}


def kind_of_spec(spec: str) -> MeterKind:
    """Returns the kind that a spec names. For `auto` and plug-ins it assumes a real meter."""
    name = spec.partition(":")[0]
    return KINDS.get(name) or MeterKind(name, "what its driver says", argument="ARGUMENT")


@lru_cache(maxsize=256)
def kind_of(source: str | None) -> MeterKind:
    """Returns the kind of a stored source, which may be any text from anybody's session.

    It never raises and never imports a plug-in. A run that was resumed on another meter has
    several sources, joined by commas.
    """
    parts = sources_in([source])
    if not parts:
        return KINDS[NO_METER]
    if len(parts) > 1:
        return MeterKind(", ".join(parts), "what each of its meters covers", label=label_of(parts))
    [name] = parts
    if name in BUILT_IN_SOURCES:
        return BUILT_IN_SOURCES[name]
    kind = MeterKind(name, "what its driver says", argument="ARGUMENT")
    if name.endswith(UNMEASURED_SUFFIX):
        return replace(kind, label=_MODELLED)
    halves = name.split("+")
    return replace(kind, label=label_of(halves)) if len(halves) > 1 else kind


def sources_in(values: Iterable[object]) -> list[str]:
    """Returns the meters named in a column of energy sources, sorted, without `none`."""
    named = {part.strip() for v in set(values) if isinstance(v, str) for part in v.split(",")}
    return sorted(named - {NO_METER, ""})


def label_of(sources: Iterable[object]) -> Label | None:
    """Returns one label for all of these sources, or None if every joule was measured."""
    per_source = [kind_of(source).label for source in sources_in(sources)]
    labels = list(dict.fromkeys(label for label in per_source if label))
    if not labels:
        return None
    partly = None in per_source or any(label.word.startswith("partly ") for label in labels)
    words = dict.fromkeys(label.word.removeprefix("partly ") for label in labels)
    shorts = dict.fromkeys(label.short.removeprefix("part ") for label in labels)
    return Label(
        ("partly " if partly else "") + " and ".join(words),
        ("part " if partly else "") + "/".join(shorts),
        " or ".join(label.meaning for label in labels),
    )


def format_joules(value: float | None, source: str | None, note: str | None = None) -> str:
    """Formats joules, with a word if they were not measured and a star if they are flagged."""
    figure = text.number(value)
    if figure == text.UNKNOWN:
        return figure
    label = kind_of(source).label
    return f"{figure} J{f' {label.short}' if label else ''}{'*' if note else ''}"
