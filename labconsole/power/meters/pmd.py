"""`pmd[:PORT]`: whichever ElmorLabs meter answers."""

from labconsole.power.meter import Meter, MeterUnusable, Request
from labconsole.power.meters.pmd2 import Pmd2
from labconsole.power.meters.pmd_usb import PmdUsb
from labconsole.power.pmd import protocol
from labconsole.power.pmd.handshake import identify, not_a_pmd
from labconsole.power.pmd.link import Link
from labconsole.power.pmd.ports import Port, candidate_ports, named_port


def open_meter(request: Request) -> Meter:
    ports = [named_port(request.argument)] if request.argument else candidate_ports()
    errors = []
    for port in ports:
        try:
            meter = open_port(port, request.settings.baud)
        except MeterUnusable as error:
            errors.append(error)
            continue
        if len(ports) > 1:  # a search after an unplug could find the wrong one
            meter.reopen_spec = f"pmd:{port.path}"
        return meter
    raise MeterUnusable(
        ". ".join(error.cause for error in errors),
        ". ".join(dict.fromkeys(error.fix for error in errors)),
    )


def open_port(port: Port, baud: int) -> Meter:
    link = Link(port)
    try:
        product, firmware = identify(link, baud)
        meter: Meter
        if product == protocol.PMD_USB and not port.could_be_pmd2:
            meter = PmdUsb(link, firmware, baud)
        elif product in (protocol.PMD2, protocol.PMD2X):
            meter = Pmd2(link, product, firmware)
        else:
            raise not_a_pmd(link)
    except BaseException:
        link.close()
        raise
    if port.is_pseudo_terminal:  # no physical meter is, so its joules must not pass as measured
        meter.source = "emulated"
        meter.description = f"emulated {meter.description}"
    return meter
