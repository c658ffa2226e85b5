"""The ElmorLabs PMD2 and PMD2X: every DC rail of a power supply, polled.

Apart from the request for its identity, it is only ever sent the command that reads its sensors.
"""

import numpy as np

from labconsole.power.meter import Meter, Output
from labconsole.power.pmd import protocol
from labconsole.power.pmd.link import Link
from labconsole.power.pmd.polling import Poller
from labconsole.power.readings import Channel, Layout, Role, SampleBatch

_READ_SENSORS = b"\x04"
_RAIL = np.dtype([("millivolts", "<i2"), ("milliamps", "<i4"), ("milliwatts", "<i4")])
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


class Pmd2(Meter):
    source = "pmd2"
    layout = Layout(tuple(Channel(name, role, 1e-3) for name, role in _RAILS.items()))
    sample_rate = 100.0
    poll_seconds = 1 / sample_rate

    def __init__(self, link: Link, product: int, firmware: int) -> None:
        name, reply_bytes, self._rails_at = _MODELS[product]
        self.description = f"{name} on {link.port.path}, firmware {firmware}"
        self._link = link
        self._millivolts = np.zeros(len(_RAILS))
        self._poller = Poller(link, _READ_SENSORS, reply_bytes, self._decode)
        self._poller.first_sample()
        dead = self._millivolts < _UNPOWERED_MILLIVOLTS
        self.unpowered = frozenset(np.array(list(_RAILS))[dead].tolist())

    def read(self) -> list[Output]:
        return self._poller.poll()

    def close(self) -> list[Output]:
        self._link.close()
        return []

    def _decode(self, reply: bytes, t_us: int) -> SampleBatch | None:
        rails = np.frombuffer(reply, _RAIL, len(_RAILS), self._rails_at)
        # Volts times amps must give the watts, which is as good as a checksum.
        product = rails["millivolts"] * 1e-3 * rails["milliamps"]
        if (np.abs(product - rails["milliwatts"]) > 2000 + 0.1 * np.abs(product)).any():
            return None
        self._millivolts = rails["millivolts"]
        return SampleBatch(self.layout, np.array([t_us]), rails["milliwatts"][None].copy(), None)
