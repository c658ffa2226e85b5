"""Asks the user whether a serial port is a meter's, before `auto` may open it."""

import sys
from collections.abc import Callable

import click

from labconsole import text
from labconsole.errors import LabError
from labconsole.exits import say
from labconsole.power.identity import AUTO


def ask_about_ports(meter_spec: Callable[[], str]) -> None:
    """Without a terminal it asks nothing, and opening the meter then names the options."""
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        return
    from labconsole.power.pmd.confirmed import ports_to_ask_about, question_about, remember_answer

    while (ports := ports_to_ask_about()) and meter_spec() == AUTO:
        question = f"{question_about(ports[0])} Is it a PMD? The answer is remembered."
        remember_answer(ports[0], click.confirm(text.printable(question), default=None, err=True))


def ignore_port(path: str) -> None:
    from labconsole.power.pmd.confirmed import remember_answer
    from labconsole.power.pmd.ports import named_port

    port = named_port(path)
    if port.usb_id is None:
        raise LabError(f"No USB device has the port {path}. Plug it in, and check the name.")
    remember_answer(port, False)
    say(f"{path} is left alone from now on. To undo that, give --meter pmd:{path} once.")
