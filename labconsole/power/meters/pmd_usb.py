"""The ElmorLabs PMD-USB: voltage and current on four 12 V cables."""

import contextlib
import struct
import time

import numpy as np

from labconsole.power.meter import Lost, Meter, MeterUnusable, Output
from labconsole.power.pmd import protocol
from labconsole.power.pmd.handshake import identify, not_a_pmd
from labconsole.power.pmd.link import Link
from labconsole.power.pmd.polling import Poller
from labconsole.power.pmd.stream import StreamDecoder
from labconsole.power.readings import Channel, Layout, Notice, Role, SampleBatch, monotonic_us

_ROLES: tuple[Role, ...] = ("gpu", "gpu", "cpu", "cpu")
_REPLY_SECONDS = 1.0
_SILENCE_SECONDS = 1.5
_SETTLE_SECONDS = 0.1
_READ_BYTES = 2000  # half of the kernel's buffer for a terminal
_POLLED_RATE = 100.0
_SATURATION_REMINDER_US = 30_000_000
_UNPOWERED_VOLTS = 1.0

_POLLED_LAYOUT = Layout(
    tuple(
        Channel(name, role, protocol.AMPS_PER_VALUE, volts_scale=protocol.VOLTS_PER_VALUE)
        for name, role in zip(protocol.CHANNELS, _ROLES, strict=True)
    )
)


def stream_layout(offsets: tuple[int, ...] = (0,) * 8) -> Layout:
    """`offsets` are the calibration's: volts then amps, for each channel."""
    return Layout(
        tuple(
            Channel(name, role, protocol.AMPS_PER_COUNT, amps, protocol.VOLTS_PER_COUNT, volts)
            for name, role, volts, amps in zip(
                protocol.CHANNELS, _ROLES, offsets[0::2], offsets[1::2], strict=True
            )
        )
    )


def decode_values(reply: bytes, t_us: int) -> SampleBatch | None:
    values = struct.unpack("<8h", reply)
    volts, amps = values[0::2], values[1::2]
    if min(volts) < -100 or max(volts) > 1600 or max(map(abs, amps)) > 1100:
        return None
    readings, voltages = np.array([amps], np.int32), np.array([volts], np.int16)
    return SampleBatch(_POLLED_LAYOUT, np.array([t_us]), readings, voltages)


class PmdUsb(Meter):
    source = "pmd-usb"

    def __init__(self, link: Link, firmware: int, baud: int) -> None:
        self._link = link
        self._outputs: list[Output] = []
        self._decoder: StreamDecoder | None = None
        self._poller = Poller(link, protocol.READ_VALUES, 16, decode_values)
        self._found_at = 0.0
        self._reminder_due_us = [0] * len(protocol.CHANNELS)
        try:
            self._change_baud(baud)
            self.layout = stream_layout(self._read_offsets(firmware))
            self._find_unpowered()
            self._start()
        except BaseException:
            self.close()
            raise
        self.description = (
            f"PMD-USB on {link.port.path}, firmware {firmware}, {link.baud} baud"
            f"{'' if self._decoder else ', polled'}"
        )

    def read(self) -> list[Output]:
        if self._decoder is None:
            self._keep(self._poller.poll())
        elif not self._read_stream(self._decoder):
            self._stop()
            self._outputs.append(Lost("The meter's stream stopped, or could not be decoded"))
            self._start()
        outputs, self._outputs = self._outputs, []
        return outputs

    def close(self) -> list[Output]:
        with contextlib.suppress(MeterUnusable):
            self._stop()
            if self._link.baud != protocol.START_BAUD:
                self._link.send(protocol.set_baud(protocol.START_BAUD))
                time.sleep(_SETTLE_SECONDS)
        self._link.close()
        outputs, self._outputs = self._outputs, []
        return outputs

    def _change_baud(self, baud: int) -> None:
        for settle_seconds in (_SETTLE_SECONDS, 1.0):
            if self._link.baud == baud:
                return
            self._link.send(protocol.set_baud(baud))
            time.sleep(settle_seconds)
            self._link.switch(baud)
            identify(self._link)
        if self._link.baud != baud:
            self._notice("baud", f"The PMD-USB refused {baud} baud and runs at {self._link.baud}.")

    def _read_offsets(self, firmware: int) -> tuple[int, ...]:
        """A damaged reply would bend every figure, so two have to agree."""
        size = protocol.config_bytes(firmware)
        replies = set()
        for _ in range(4):
            self._link.receive()
            reply = self._link.ask(protocol.READ_CONFIG, size, _REPLY_SECONDS)
            if len(reply) == size and reply in replies:
                return struct.unpack_from("8b", reply, 4)
            replies.add(reply)
        raise not_a_pmd(self._link)

    def _find_unpowered(self) -> None:
        sample = Poller(self._link, protocol.READ_VALUES, 16, decode_values).first_sample()
        assert sample.voltages is not None
        dead = sample.voltages[0] * protocol.VOLTS_PER_VALUE < _UNPOWERED_VOLTS
        if dead.all():
            raise MeterUnusable(
                f"The PMD-USB on {self._link.port.path} sees no voltage on any channel",
                "Run the CPU's and the GPU's power cables through it",
            )
        self.unpowered = frozenset(np.array(protocol.CHANNELS)[dead].tolist())

    def _start(self) -> None:
        """Streams if the firmware will, and polls if not."""
        self._link.send(protocol.START_STREAM)
        self._decoder = decoder = StreamDecoder(self._link.baud, self.layout)
        self._found_at = time.monotonic()
        while self._read_stream(decoder):
            if decoder.frames_found:
                self.sample_rate = protocol.frames_per_second(self._link.baud)
                return
        self._stop()
        self._poller.first_sample()
        self.sample_rate, self.poll_seconds = _POLLED_RATE, 1 / _POLLED_RATE
        self._notice(
            "polling",
            f"The PMD-USB will not stream, so it is polled up to {_POLLED_RATE:g} times a second.",
        )

    def _stop(self) -> None:
        decoder, self._decoder = self._decoder, None
        if decoder is None:
            return
        tail, arrived_us = b"", monotonic_us()
        try:
            self._link.send(protocol.STOP_STREAM)
            deadline = time.monotonic() + 0.5
            while time.monotonic() < deadline and (more := self._link.receive(_SETTLE_SECONDS)):
                tail, arrived_us = tail + more, monotonic_us()
        finally:
            self._keep(decoder.feed(tail, arrived_us, last=True))

    def _read_stream(self, decoder: StreamDecoder) -> bool:
        """False once no frame has come for too long."""
        found_before = decoder.frames_found
        # Waiting for the very next bytes gives the clock a sighting with almost no delay.
        data = self._link.receive() + self._link.receive(0.05)
        self._keep(decoder.feed(data, monotonic_us()))
        full_seconds = _READ_BYTES * protocol.byte_us(self._link.baud) / 1e6
        self.poll_seconds = full_seconds if decoder.settled else 0.01
        if decoder.frames_found > found_before:
            self._found_at = time.monotonic()
        return time.monotonic() - self._found_at < _SILENCE_SECONDS

    def _keep(self, outputs: list[Output]) -> None:
        self._outputs += outputs
        for output in outputs:
            if isinstance(output, SampleBatch):
                self._check_saturation(output)

    def _check_saturation(self, batch: SampleBatch) -> None:
        assert batch.voltages is not None
        top_amps = top_volts = protocol.FULL_SCALE_COUNT
        if batch.layout is _POLLED_LAYOUT:  # calibration moves full scale a little
            top_amps, top_volts = 990, 1540
        if batch.readings.max() < top_amps and batch.voltages.max() < top_volts:
            return
        saturated = (batch.readings >= top_amps) | (batch.voltages >= top_volts)
        for channel in np.flatnonzero(saturated.any(axis=0)):
            t_us = int(batch.t_us[saturated[:, channel].argmax()])
            if t_us >= self._reminder_due_us[channel]:
                self._reminder_due_us[channel] = t_us + _SATURATION_REMINDER_US
                message = (
                    f"Channel {protocol.CHANNELS[channel]} is at the top of its range "
                    "(99.9 A or 15.5 V), so its power reads too low."
                )
                self._outputs.append(Notice(t_us, "saturation", message))

    def _notice(self, kind: str, message: str) -> None:
        self._outputs.append(Notice(monotonic_us(), kind, message))
