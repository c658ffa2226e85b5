"""What a user can choose about the meter."""

import math
from dataclasses import dataclass, field

from labconsole.errors import LabError, suggest

METERS = ("auto", "pmd", "rapl", "nvml", "rapl+nvml", "estimate", "emulated", "none")
BAUD_RATES = (115_200, 230_400, 460_800, 921_600)
ROLES = ("cpu", "gpu", "other", "ignored")


@dataclass(frozen=True)
class MeterSettings:
    spec: str = "auto"  # one of METERS, pmd:PORT, or the name of an installed meter
    baud: int = 115_200  # PMD-USB and its emulator
    roles: dict[str, str] = field(default_factory=dict)  # channel name to role, where unusual
    core_watts: float = 15.0  # what `estimate` charges for one busy core

    def unusual(self, source: str) -> str:
        """What is set so that this source gives other joules than it would by default."""
        changes = [f"{channel.upper()}={role}" for channel, role in sorted(self.roles.items())]
        if source in ("estimate", "emulated") and self.core_watts != MeterSettings.core_watts:
            changes.append(f"core_watts={self.core_watts:g}")
        return " ".join(changes)

    def __post_init__(self) -> None:
        if not isinstance(self.spec, str) or not self.spec:
            raise LabError(f"{self.spec!r} is not a meter. Choose from {', '.join(METERS)}.")
        if not isinstance(self.baud, int) or self.baud not in BAUD_RATES:
            rates = ", ".join(map(str, BAUD_RATES))
            raise LabError(f"A PMD-USB cannot run at {self.baud!r} baud. Choose from {rates}.")
        if not isinstance(self.roles, dict) or not all(isinstance(c, str) for c in self.roles):
            raise LabError("Roles must pair a channel with a role. Write them like EPS1=gpu.")
        for channel, role in self.roles.items():
            if role not in ROLES:
                fix = suggest(str(role), ROLES)
                raise LabError(f"Channel {channel!r} cannot have the role {role!r}. {fix}")
        watts = self.core_watts
        if (
            isinstance(watts, bool)
            or not isinstance(watts, int | float)
            or not 0 < watts < math.inf
        ):
            raise LabError(f"A busy core cannot draw {watts!r} watts. Give a number above 0.")
