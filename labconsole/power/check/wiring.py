"""Works out from the channels' responses what each one feeds, and the role it should have."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from labconsole.power.check.response import PowerSeries, Response
from labconsole.power.readings import Role

_LEAST_VOLTS = 1.0
_CPU_PART = 1.2  # feeding a GPU keeps a core busy, so the CPU's channels may rise this much too
PARTS = {"cpu": "the CPU", "gpu": "the GPU"}


@dataclass(frozen=True)
class ChannelFinding:
    name: str
    role: Role
    proposed_role: Role
    idle_watts: float
    volts: float | None
    rises: Mapping[str, float]  # by the part that was loaded
    follows: tuple[str, ...]
    empty: str = ""  # "no voltage" or "no current"

    @property
    def miswired(self) -> bool:
        """Whether the channel's power is counted for the wrong part."""
        return self.role in PARTS and bool(self.follows) and self.proposed_role != self.role

    @property
    def finding(self) -> str:
        if self.follows:
            return f"follows {' and '.join(PARTS[part] for part in self.follows)}"
        if self.empty:
            return f"dead: {self.empty}"
        return "not tested" if self.role in PARTS and self.role not in self.rises else "steady"


def read_wiring(
    series: PowerSeries,
    idle: tuple[float, float],
    responses: Mapping[str, Response],
    zero_watts: float,
) -> list[ChannelFinding]:
    channels = []
    for place, (channel, watts) in enumerate(
        zip(series.layout.channels, series.mean(*idle).tolist(), strict=True)
    ):
        rises = {part: float(response.rises[place]) for part, response in responses.items()}
        follows = tuple(part for part, response in responses.items() if response.follows[place])
        if (
            len(follows) == 2
            and channel.role != "system"
            and rises["gpu"] < _CPU_PART * rises["cpu"]
        ):
            follows = ("cpu",)
        volts = None if series.volts is None else float(series.volts[place])
        empty = ""
        if volts is not None and volts < _LEAST_VOLTS:
            empty = "no voltage"
        elif abs(watts) <= zero_watts and not follows:
            empty = "no current"
        role = channel.role
        channels.append(
            ChannelFinding(channel.name, role, role, watts, volts, rises, follows, empty)
        )
    if not any(channel.follows for channel in channels):
        return channels
    return [replace(channel, proposed_role=_role(channel, channels)) for channel in channels]


def _role(channel: ChannelFinding, channels: list[ChannelFinding]) -> Role:
    role = channel.role
    if role == "system":
        return role
    if len(channel.follows) == 2:
        return "system" if len(channels) == 1 else "other"
    if channel.follows:
        part: Role = "cpu" if channel.follows == ("cpu",) else "gpu"
        # Memory and the board rise with the load too, beside the part's own channels.
        beside = any(other.role == part and part in other.follows for other in channels)
        return role if role == "other" and beside else part
    untested = role in PARTS and role not in channel.rises
    if channel.empty == "no voltage" or (channel.empty and role in PARTS and not untested):
        return "ignored"
    if role not in PARTS or untested:
        return role
    swapped = any(other.role == "gpu" and other.follows == ("cpu",) for other in channels)
    return "gpu" if swapped and "gpu" not in channel.rises else "other"
