"""Lists the serial ports whose USB ids could be a PMD's. No port is opened here."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path

from labconsole.power.meter import MeterUnusable, device_root

CH340 = "1a86:7523"  # the PMD-USB's bridge, shared with many other gadgets
STM32 = "0483:5740"  # the PMD2, likewise


@dataclass(frozen=True)
class Port:
    path: str
    usb_id: str | None = None
    usb_socket: str = ""  # such as "1-4.2"

    @property
    def is_pseudo_terminal(self) -> bool:
        return str(Path(self.path).resolve()).startswith(("/dev/pts/", "/dev/ttys"))

    @property
    def could_be_pmd2(self) -> bool:
        if self.usb_id is not None:
            return self.usb_id == STM32
        return any(part in Path(self.path).resolve().name for part in ("ttyACM", "usbmodem"))


def named_port(path: str) -> Port:
    target = Path(path).resolve()
    same = (port for port in _scan() if port.path and Path(port.path).resolve() == target)
    return replace(next(same, Port(path)), path=path)


def candidate_ports() -> list[Port]:
    devices = [port for port in _scan() if port.usb_id in (CH340, STM32)]
    ports = [port for port in devices if port.path]
    if ports:
        return ports
    if any(device.usb_id == CH340 for device in devices):
        raise MeterUnusable(
            f"A USB device that may be a PMD-USB ({CH340}) is plugged in but has no serial port, "
            "most likely because brltty took it",
            "Unless you use a braille display, run `sudo apt remove brltty` and replug the meter; "
            "without brltty, run `sudo modprobe ch341`",
        )
    if devices:
        raise MeterUnusable(
            f"A USB device that may be a PMD2 ({STM32}) is plugged in but has no serial port",
            "Run `sudo modprobe cdc_acm` and replug the meter",
        )
    raise MeterUnusable(
        "No PMD is plugged in",
        "Connect its USB cable, or name its port with --meter pmd:PORT",
        absent=True,
    )


def _scan() -> list[Port]:
    """Lists every USB device, even one without a port, which pyserial would omit."""
    root = device_root()
    if sys.platform != "linux" and root == Path("/"):
        from serial.tools.list_ports import comports

        usb = [p for p in comports() if p.vid and p.pid]
        return [Port(p.device, f"{p.vid:04x}:{p.pid:04x}", p.location or p.device) for p in usb]
    ports = []
    for device in sorted(root.glob("sys/bus/usb/devices/*")):
        try:
            usb_id = ":".join((device / n).read_text().strip() for n in ("idVendor", "idProduct"))
            ttys = [*device.glob("*:*/ttyUSB*"), *device.glob("*:*/tty/tty*")]
        except OSError:  # an interface, or a device that has just been unplugged
            continue
        paths = [str(root / "dev" / tty.name) for tty in ttys] or [""]
        ports += [Port(path, usb_id, device.name) for path in paths]
    return ports
