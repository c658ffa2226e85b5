"""Remembers which serial ports the user says are a PMD's.

Many gadgets share the PMD's USB ids, and opening a port can reset them. A port's name changes from
plug to plug, so an answer holds for a USB id in one socket of one machine.
"""

import socket

from labconsole.errors import LabError
from labconsole.files import StateFile
from labconsole.power.meter import MeterUnusable
from labconsole.power.pmd.ports import Port, candidate_ports

ANSWERS = StateFile("serial-ports.json", "ports")


def is_pmd(port: Port) -> bool | None:
    """Returns the user's answer, or None if there is none."""
    answer = ANSWERS.entries().get(_key(port))
    return answer if isinstance(answer, bool) else None


def remember_answer(port: Port, answer: bool) -> None:
    ANSWERS.store(_key(port), answer)


def ports_to_ask_about() -> list[Port]:
    """Returns the ports that have no answer. Beside a confirmed PMD, none needs one."""
    try:
        ports = candidate_ports()
    except MeterUnusable:
        return []
    return [] if any(map(is_pmd, ports)) else [port for port in ports if is_pmd(port) is None]


def question_about(port: Port) -> str:
    return (
        f"The device on {port.path} has a USB id ({port.usb_id}) that ElmorLabs' power meter, the "
        "PMD, shares with other gadgets, and opening its port can reset a 3D printer or an Arduino."
    )


def require_answers() -> None:
    """Raises a LabError if `auto` cannot choose without asking about a port."""
    for port in ports_to_ask_about():
        raise LabError(
            f"{question_about(port)} If it is a PMD, give --meter pmd:{port.path} once. If not, "
            f"run `labconsole meter --ignore-port {port.path}`. Either answer is remembered."
        )


def _key(port: Port) -> str:
    return f"{socket.gethostname()}: {port.usb_id} in {port.usb_socket}"
