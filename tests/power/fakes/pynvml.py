"""Stands in for nvidia-ml-py. A handle is the `Card` itself."""

import time
from dataclasses import dataclass
from types import SimpleNamespace


class NVMLError(Exception):
    pass


class NVMLError_NotSupported(NVMLError):
    pass


class NVMLError_NoPermission(NVMLError):
    pass


@dataclass
class Card:
    uuid: str = "GPU-aaaa"
    model: str = "Test GPU"
    bus: int = 1
    watts: float = 200.0
    reported_watts: float | None = None  # where the power reading disagrees with the counter
    has_counter: bool = True
    has_power: bool = True
    counter_zero: float = 0.0
    step_seconds: float = 0.1  # the counter moves only this often, as a real one does
    earlier_joules: float = 0.0
    mig_uuid: str = ""
    forbidden: bool = False


cards = [Card()]
clock = time.monotonic
init_error = None
initialised = 0


def nvmlInit():
    global initialised
    if init_error:
        raise NVMLError(init_error)
    initialised += 1


def nvmlShutdown():
    global initialised
    initialised = max(initialised - 1, 0)


def nvmlDeviceGetCount():
    return len(cards)


def nvmlDeviceGetHandleByIndex(index):
    if cards[index].forbidden:
        raise NVMLError_NoPermission
    return cards[index]


def nvmlDeviceGetHandleByUUID(uuid):
    for card in cards:
        if card.mig_uuid == uuid:
            return SimpleNamespace(parent=card)
    raise NVMLError("Not Found")


def nvmlDeviceGetDeviceHandleFromMigDeviceHandle(piece):
    return piece.parent


def nvmlDeviceGetPciInfo(card):
    return SimpleNamespace(domain=0, bus=card.bus, device=0)


def nvmlDeviceGetName(card):
    return card.model


def nvmlDeviceGetUUID(card):
    return card.uuid.encode()  # older bindings give bytes


def nvmlDeviceGetPowerUsage(card):
    if not card.has_power:
        raise NVMLError_NotSupported
    return round(1000 * (card.reported_watts or card.watts))


def nvmlDeviceGetTotalEnergyConsumption(card):
    if not card.has_counter:
        raise NVMLError_NotSupported
    counted_seconds = (clock() - card.counter_zero) // card.step_seconds * card.step_seconds
    return round(1000 * (card.earlier_joules + card.watts * counted_seconds))
