"""`pmd[:PORT]`: whichever ElmorLabs meter answers."""

from contextlib import suppress
from dataclasses import replace

from labconsole.errors import LabError
from labconsole.power.choice import with_roles
from labconsole.power.meter import Meter, MeterHeld, MeterUnusable, Request
from labconsole.power.pmd import protocol
from labconsole.power.pmd.capture import CapturingLink
from labconsole.power.pmd.confirmed import is_pmd, remember_answer, require_answers
from labconsole.power.pmd.handshake import identify, not_a_pmd
from labconsole.power.pmd.link import Link, SerialLink
from labconsole.power.pmd.pmd2 import Pmd2
from labconsole.power.pmd.pmd_usb import PmdUsb
from labconsole.power.pmd.ports import Port, candidate_ports, named_port
from labconsole.power.sampling.judge import Judge


def open_meter(request: Request) -> Meter:
    ports = _ports_to_open(request)
    request.stop_if_only_looking()
    errors = []
    for port in ports:
        try:
            meter = open_port(port, request)
        except MeterUnusable as error:
            errors.append(error)
            continue
        if port.usb_id and not is_pmd(port):  # the user named it, and it answered as a PMD
            with suppress(LabError):  # a home folder may be read-only
                remember_answer(port, True)
        if len(ports) > 1:  # a search after an unplug could find the wrong one
            meter.reopen_spec = f"pmd:{port.path}"
        return meter
    held = any(isinstance(error, MeterHeld) for error in errors)
    raise (MeterHeld if held else MeterUnusable)(
        ". ".join(error.cause for error in errors),
        ". ".join(dict.fromkeys(error.fix for error in errors)),
    )


def _ports_to_open(request: Request) -> list[Port]:
    """`auto` opens only confirmed ports, also when it looks for a meter that was unplugged."""
    ports = [named_port(request.argument)] if request.argument else candidate_ports()
    if request.argument and not request.by_auto:
        return ports
    if request.by_auto:
        require_answers()
    unanswered = [] if request.by_auto else [port for port in ports if is_pmd(port) is None]
    if allowed := [port for port in ports if is_pmd(port)] or unanswered:
        return allowed
    raise MeterUnusable(
        f"The device on {ports[0].path} is not confirmed as a PMD, and is left alone",
        f"If it is one, give --meter pmd:{ports[0].path} once",
        absent=True,
    )


def open_port(port: Port, request: Request) -> Meter:
    link = CapturingLink(port, request.capture) if request.capture else SerialLink(port)
    return open_link(link, request)


def open_link(link: Link, request: Request) -> Meter:
    baud = request.settings.baud
    meter: PmdUsb | Pmd2 | None = None
    try:
        product, firmware = identify(link, baud)
        if product == protocol.PMD_USB and not link.port.could_be_pmd2:
            meter = PmdUsb(link, firmware, baud)
        elif product in (protocol.PMD2, protocol.PMD2X):
            meter = Pmd2(link, product, firmware)
        else:
            raise not_a_pmd(link)
        if request.judged:  # a night of unknown joules is worse than a refusal now
            first = meter.first_samples
            first = replace(first, layout=with_roles(first.layout, request.settings.roles))
            Judge(meter.sound, meter.sample_rate).refuse_miswired(first)
    except BaseException:
        (meter or link).close()
        raise
    if link.port.is_pseudo_terminal:  # no physical meter is, so its joules are not measured
        meter.source = "emulated"
        meter.description = f"emulated {meter.description}"
    return meter
