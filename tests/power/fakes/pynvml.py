"""Stands in for nvidia-ml-py. A handle is the `Card` itself."""

import random
import time
from dataclasses import dataclass, field
from itertools import pairwise
from math import inf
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
    changes: list = field(default_factory=list)  # each is a time, and the watts from then on
    read_loss: float = 0.0  # the counter misses this many seconds after each read
    capability: tuple = (8, 9)  # above 8.0, the power reading is the mean of the last second
    noise: float = 0.0  # the relative spread of a power reading
    mig_uuid: str = ""
    mig_on: bool = False
    forbidden: bool = False
    counted_at: list = field(default_factory=list)

    def true_joules(self, start, end):
        levels = [(-inf, self.watts), *self.changes, (inf, 0)]
        return sum(
            watts * max(min(end, until) - max(start, since), 0)
            for (since, watts), (until, _) in pairwise(levels)
        )

    def last_step(self):
        return clock() - (clock() - self.counter_zero) % self.step_seconds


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
    now, window = card.last_step(), 1.0 if card.capability > (8, 0) else card.step_seconds
    watts = card.reported_watts or card.true_joules(now - window, now) / window
    return round(1000 * watts * random.Random(round(now, 3)).gauss(1, card.noise))


def nvmlDeviceGetCudaComputeCapability(card):
    return card.capability


def nvmlDeviceGetMigMode(card):
    if not (card.mig_uuid or card.mig_on):
        raise NVMLError_NotSupported
    return [int(card.mig_on), 1]


def nvmlDeviceGetTotalEnergyConsumption(card):
    if not card.has_counter:
        raise NVMLError_NotSupported
    now = round(card.last_step(), 6)
    reads = [at for at in card.counted_at if card.counter_zero <= at < now and card.read_loss]
    lost = sum(card.true_joules(at, min(at + card.read_loss, now)) for at in reads)
    card.counted_at.append(clock())
    return round(1000 * (card.true_joules(card.counter_zero, now) - lost))
