"""What a user can choose about the meter."""

from dataclasses import dataclass, field

METERS = ("auto", "pmd", "rapl", "nvml", "rapl+nvml", "estimate", "emulated", "none")


@dataclass(frozen=True)
class MeterSettings:
    spec: str = "auto"  # one of METERS, or pmd:PORT
    baud: int = 115_200  # PMD-USB and its emulator
    roles: dict[str, str] = field(default_factory=dict)  # channel name to role, where unusual
    core_watts: float = 15.0  # what `estimate` charges for one busy core
