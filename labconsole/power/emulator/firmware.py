"""The emulated firmware turns commands into bytes. Its caller gives the time and does the I/O."""

import struct
from collections import deque
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from labconsole.power.emulator.faults import ChannelFault, Fault, FaultyLink, FaultySensors
from labconsole.power.emulator.loads import Floats, Load
from labconsole.power.pmd import protocol

_PAYLOAD_BYTES = {0x07: 3, 0x08: 16}
_WRITE_CONFIG = 0x05
_VOLTS = np.array([12.12, 12.13, 12.07, 12.09])
_SAG_VOLTS_PER_WATT = 0.0006
_NOISE_COUNTS = np.tile([1.0, 1.5], 4)
_JITTER = 0.01  # of the time between frames


@dataclass(frozen=True)
class EmulatorSettings:
    load: Load
    clock_error: float = -0.0218  # a recorded meter ran this far from its nominal 3 MHz
    noise: float = 1.0  # times the usual
    offsets: tuple[int, ...] = (3, -2, -1, 1, 2, -3, 0, 2)
    firmware: int = 6
    unpowered: tuple[int, ...] = ()  # channels with no cable
    can_stream: bool = True
    can_change_baud: bool = True
    garbled_stream: bool = False  # frames that no alignment fits
    left_at_baud: int = protocol.START_BAUD
    left_streaming: bool = False
    seed: int = 0
    lag: float = 0.0  # the seconds by which readings trail the load
    wiring: tuple[int, ...] = (0, 1, 2, 3)  # for each channel, the load's cable that is in it
    faults: tuple[Fault, ...] = ()


@dataclass
class FirmwareState:
    baud: int
    streaming: bool
    frames_sent: int = 0
    bytes_dropped: int = 0  # because the host did not read them in time
    commands: set[int] = field(default_factory=set)  # every command byte that it has understood


class Firmware:
    def __init__(self, settings: EmulatorSettings, now: float) -> None:
        self.status = FirmwareState(settings.left_at_baud, settings.left_streaming)
        self._settings = settings
        self._random = np.random.default_rng(settings.seed)
        self._ticks_per_second = protocol.NOMINAL_TICKS_PER_US * 1e6 * (1 + settings.clock_error)
        self._next_frame = now
        self._received = b""
        self._ready = b""
        self._on_the_wire = b""  # the rest of a frame that has begun
        self._wire_free_at = now
        self._slips: deque[int] = deque()
        self._losing = (0, 0)  # from which byte of the next output, and how many
        self._sensors, self.link = FaultySensors(), FaultyLink()
        for fault in settings.faults:
            self.inject(fault)

    def inject(self, fault: Fault) -> None:
        if isinstance(fault, ChannelFault):
            self._sensors.faults.append(fault)
        else:
            self.link.faults.append(fault)

    def slip(self, count: int) -> None:
        """Adds this many bytes to the next output, or loses as many if it is negative."""
        self._slips.append(count)

    def stop_streaming(self) -> None:
        self.status.streaming = False

    def receive(self, data: bytes, host_baud: int, now: float) -> None:
        if host_baud != self.status.baud:
            return
        self._advance(now)
        self._received += data
        while self._received:
            command = self._received[0]
            size = 1 + _PAYLOAD_BYTES.get(command, 0)
            if command == _WRITE_CONFIG:
                size += protocol.config_bytes(self._settings.firmware)
            self.status.commands.add(command)
            if len(self._received) < size:
                break
            payload, self._received = self._received[1:size], self._received[size:]
            self._obey(command, payload, now)

    def output(self, host_baud: int, now: float) -> bytes:
        """Returns the bytes that have reached the host by now."""
        self._advance(now)
        data, self._ready = self._ready, b""
        if self._slips and data:
            count = self._slips.popleft()
            at = int(self._random.integers(len(data)))
            data = data[:at] + self._random.bytes(max(count, 0)) + data[at:]
            self._losing = (at, -min(count, 0))
        at, lost = self._losing
        self._losing = (0, max(at + lost - len(data), 0) if self.status.streaming else 0)
        data = self.link.carry(data[:at] + data[at + lost :], now)
        if host_baud != self.status.baud:
            return self._random.bytes(len(data) * host_baud // self.status.baud)
        return data

    def _obey(self, command: int, payload: bytes, now: float) -> None:
        settings = self._settings
        if command == 0x00:
            self._ready += b"ElmorLabs PMD-USB"
        elif command == 0x01:
            self._ready += bytes([protocol.VENDOR, protocol.PMD_USB, settings.firmware])
        elif command == 0x03:
            counts = self._counts(np.array([now]))[0] + settings.offsets
            volts = protocol.VOLTS_PER_COUNT / protocol.VOLTS_PER_VALUE
            amps = protocol.AMPS_PER_COUNT / protocol.AMPS_PER_VALUE
            self._ready += np.rint(counts * np.tile([volts, amps], 4)).astype("<i2").tobytes()
        elif command == 0x04:
            head = struct.pack("<BxH8b", 5 if settings.firmware >= 6 else 4, 0, *settings.offsets)
            self._ready += head.ljust(protocol.config_bytes(settings.firmware), b"\0")
        elif command == 0x06:
            self._ready += (self._counts(np.array([now])) << 4).astype("<i2").tobytes()
        elif command == 0x07 and settings.can_stream:
            self._ready, self._on_the_wire = self._ready + self._on_the_wire, b""
            self.status.streaming = bool(payload[0])
            self._next_frame = now
        elif command == 0x08 and settings.can_change_baud:
            self.status.baud = struct.unpack_from("<I", payload)[0]

    def _advance(self, now: float) -> None:
        """Takes the frames that are due, and lets through the bytes that have had time to pass."""
        period = 1 / protocol.frames_per_second(self.status.baud)
        byte_seconds = protocol.byte_us(self.status.baud) / 1e6
        due = int((now - self._next_frame) // period) + 1 if self.status.streaming else 0
        if due > 0:
            times = self._next_frame + period * (
                np.arange(due) - _JITTER * self._random.random(due)
            )
            self._next_frame += due * period
            self._wire_free_at = float(times[-1]) + protocol.FRAME_BYTES * byte_seconds
            self._on_the_wire += self._frames(times)
            self.status.frames_sent += due
        unsent = max(int(np.ceil((self._wire_free_at - now) / byte_seconds)), 0)
        passed = max(len(self._on_the_wire) - unsent, 0)
        self._ready += self._on_the_wire[:passed]
        self._on_the_wire = self._on_the_wire[passed:]

    def _frames(self, times: Floats) -> bytes:
        words = np.empty((len(times), 9), "<u2")
        words[:, 0] = (times * self._ticks_per_second).astype(np.int64) % protocol.TIMESTAMP_WRAP
        words[:, 1:] = self._counts(times) << 4 | 5 * self._settings.garbled_stream
        return words.tobytes()

    def _counts(self, times: Floats) -> NDArray[np.int64]:
        settings = self._settings
        watts = settings.load.channel_watts(times - settings.lag)[:, settings.wiring]
        volts = np.maximum(_VOLTS - _SAG_VOLTS_PER_WATT * watts, 11.0)
        counts = np.empty((len(times), 8))
        counts[:, 0::2] = volts / protocol.VOLTS_PER_COUNT
        counts[:, 1::2] = watts / volts / protocol.AMPS_PER_COUNT
        for channel in settings.unpowered:
            counts[:, 2 * channel : 2 * channel + 2] = 0
        noise = self._random.standard_normal(counts.shape) * (_NOISE_COUNTS * settings.noise)
        counts = self._sensors.apply(times, counts, noise)
        limit = protocol.FULL_SCALE_COUNT
        return np.rint(counts - settings.offsets).clip(-limit - 1, limit).astype(np.int64)
