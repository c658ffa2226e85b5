"""Smart plugs measure power at the wall, and are read over HTTP about once a second.

The plug powers this machine, so a driver only ever asks for its status.
"""

from abc import abstractmethod

import numpy as np

from labconsole.notices.meters import MeterCoverage
from labconsole.power.meter import Lost, Meter, MeterUnusable, Output, SoundReadings
from labconsole.power.meters.plug_client import PlugClient
from labconsole.power.readings import Channel, Layout, SampleBatch, monotonic_us

_SHORTEST_US = 300_000
_LONGEST_US = 5_000_000
_MOST_WATTS = 1e6  # so that milliwatts fit a reading


class Plug(Meter):
    sample_rate = 1.0
    poll_seconds = 1.0

    def __init__(self, client: PlugClient) -> None:
        self._client = client
        first = self.watts_by_outlet()
        self.description = f"{client.name}, at the wall"
        if client.encrypted:
            self.description += ", over HTTPS with its certificate unchecked"
        if not first:
            raise client.unexpected("no power reading")
        drawing = [name for name, watts in first.items() if _is_watts(watts) and watts]
        if not drawing:
            raise MeterUnusable(
                f"The {client.name} reads no power, so it does not feed this machine",
                "Plug the machine into it, or check the address",
            )
        self.layout = Layout(tuple(Channel(name, "system", 1e-3) for name in first))
        self.sound = SoundReadings(may_rest=frozenset(first.keys() - drawing))
        self._read_us = 0
        self._pending: list[Output] = []
        if len(drawing) > 1:
            self._pending.append(MeterCoverage("outlets", drawing[-1], len(drawing), client.name))

    @abstractmethod
    def watts_by_outlet(self) -> dict[str, object]:
        """Returns the values that the plug reports, with None for one that it calls invalid."""

    def read(self) -> list[Output]:
        if monotonic_us() - self._read_us < _SHORTEST_US:
            return []
        outlets = self.watts_by_outlet()
        outputs, self._pending = self._pending, []
        before_us, self._read_us = self._read_us, self._client.answered_us
        if before_us and self._read_us - before_us > _LONGEST_US:
            outputs.append(Lost(f"The {self._client.name} went unread for too long"))
        watts = [outlets.get(channel.name) for channel in self.layout.channels]
        if not all(map(_is_watts, watts)):
            return [*outputs, Lost(f"The {self._client.name} has no valid reading")]
        readings = np.rint(np.array([watts], np.float64) * 1e3).astype(np.int32)
        return [*outputs, SampleBatch(self.layout, np.array([self._read_us]), readings, None)]

    def close(self) -> list[Output]:
        self._client.session.close()
        return []


def _is_watts(value: object) -> bool:
    return (
        isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < _MOST_WATTS
    )
