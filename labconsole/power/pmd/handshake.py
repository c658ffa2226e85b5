"""Finds out which meter is on a port, whatever state the last program left it in."""

from typing import NamedTuple

from labconsole.power.meter import MeterUnusable
from labconsole.power.pmd import protocol
from labconsole.power.pmd.link import Link

_LISTEN_SECONDS = 0.03
_QUICK_SECONDS = 0.12
_PATIENT_SECONDS = 1.0
_PMD2_SIGNS = (
    b"ElmorLabs PMD2",
    bytes([protocol.VENDOR, protocol.PMD2]),
    bytes([protocol.VENDOR, protocol.PMD2X]),
)
_LONGEST_GREETING = 64


class Identity(NamedTuple):
    product: int
    firmware: int


def identify(link: Link, likely_baud: int = protocol.START_BAUD) -> Identity:
    """Leaves the link at the meter's baud rate, and the meter silent."""
    may_stop = not link.port.could_be_pmd2
    likely = list(dict.fromkeys([link.baud, protocol.START_BAUD, likely_baud]))
    others = [baud for baud in protocol.EVERY_BAUD if may_stop and baud not in likely]
    attempts = [(baud, _QUICK_SECONDS) for baud in likely + others]
    attempts += [(baud, _PATIENT_SECONDS) for baud in likely]
    for baud, timeout in attempts:
        link.switch(baud)
        for _ in range(2):
            heard = link.receive_until_quiet(_LISTEN_SECONDS, _QUICK_SECONDS)
            may_stop = may_stop and not heard.startswith(_PMD2_SIGNS)
            # To a PMD2 this sequence writes calibration, and to other gadgets it could mean
            # anything. So it goes only to a device that is sending unasked, and is not a PMD2.
            if may_stop and len(heard) > _LONGEST_GREETING:
                link.send(protocol.STOP_STREAM)
                link.receive_until_quiet(timeout / 2, timeout * 1.5)
            reply = link.ask(protocol.IDENTIFY, 3, timeout)
            if len(reply) == 3 and reply[0] == protocol.VENDOR:
                return Identity(reply[1], reply[2])
            may_stop = may_stop and not reply.startswith(_PMD2_SIGNS)
            if not reply:
                break
    raise not_a_pmd(link)


def not_a_pmd(link: Link) -> MeterUnusable:
    return MeterUnusable(
        f"The device on {link.port.path} does not answer as a PMD",
        "If it is one, replug it; if not, name the meter's port with --meter pmd:PORT",
    )
