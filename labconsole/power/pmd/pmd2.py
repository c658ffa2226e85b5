"""Drives the ElmorLabs PMD2 and PMD2X, which are polled for every DC rail of a power supply.

Apart from the request for its identity, it is only ever sent the command that reads its sensors.
"""

import struct

import numpy as np

from labconsole.power.meter import Meter, Output, SoundReadings
from labconsole.power.pmd import protocol
from labconsole.power.pmd.link import Link
from labconsole.power.pmd.polling import Poller
from labconsole.power.readings import Channel, Layout, Role, SampleBatch

_READ_SENSORS = b"\x04"
_RAIL = struct.Struct("<hii")  # millivolts, milliamps, milliwatts
# The PMD2X's six further rails are the wires of 12VHPWR, which is counted already.
_RAILS: dict[str, Role] = {
    "ATX12V": "other",
    "ATX5V": "other",
    "ATX5VSB": "other",
    "ATX3V3": "other",
    "12VHPWR": "gpu",
    "EPS1": "cpu",
    "EPS2": "cpu",
    "PCIE1": "gpu",
    "PCIE2": "gpu",
    "PCIE3": "gpu",
}
# Name, bytes in a reply, and where its rails begin.
_MODELS = {protocol.PMD2: ("PMD2", 122, 4), protocol.PMD2X: ("PMD2X", 192, 8)}
_UNPOWERED_MILLIVOLTS = 1000
_NOMINAL_VOLTS = {"ATX5V": 5.0, "ATX5VSB": 5.0, "ATX3V3": 3.3}  # the others carry 12 V
_FIRST_SAMPLES = 2


class Pmd2(Meter):
    source = "pmd2"
    layout = Layout(tuple(Channel(name, role, 1e-3) for name, role in _RAILS.items()))
    sample_rate = 50.0  # each poll wakes the CPU that is being measured
    poll_seconds = 1 / sample_rate
    sound = SoundReadings(
        nominal_volts=tuple(_NOMINAL_VOLTS.get(rail, 12.0) for rail in _RAILS),
        zero_watts=1.0,
        most_watts=1500.0,
    )

    def __init__(self, link: Link, product: int, firmware: int) -> None:
        name, reply_bytes, self._rails_at = _MODELS[product]
        self.description = f"{name} on {link.port.path}, firmware {firmware}"
        self._link = link
        self._millivolts: dict[str, int] = {}
        self._poller = Poller(link, _READ_SENSORS, reply_bytes, self._decode)
        self.first_samples = self._poller.several_samples(_FIRST_SAMPLES)
        self.unpowered = frozenset(
            r for r, mv in self._millivolts.items() if mv < _UNPOWERED_MILLIVOLTS
        )

    def read(self) -> list[Output]:
        return self._poller.poll()

    def close(self) -> list[Output]:
        self._link.close()
        return []

    def _decode(self, reply: bytes, t_us: int) -> SampleBatch | None:
        rails = list(_RAIL.iter_unpack(reply[self._rails_at :][: len(_RAILS) * _RAIL.size]))
        # Volts times amps must be near the watts. A slipped byte puts them far apart.
        if any(abs(mv * ma / 1e3 - mw) > 5000 + abs(mv * ma) / 4e3 for mv, ma, mw in rails):
            return None
        millivolts, _, milliwatts = zip(*rails, strict=True)
        self._millivolts = dict(zip(_RAILS, millivolts, strict=True))
        readings, volts = np.array([milliwatts], np.int32), np.array([millivolts], np.int16)
        return SampleBatch(self.layout, np.array([t_us]), readings, None, rail_millivolts=volts)
