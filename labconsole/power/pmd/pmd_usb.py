"""Drives the ElmorLabs PMD-USB, which measures voltage and current on four 12 V cables.

It resets a meter that was left streaming or at another baud, and leaves it stopped at 115200.
"""

import contextlib
import math
import struct
from dataclasses import replace

import numpy as np

from labconsole.notices.meters import BaudRefused, Saturated, WillNotStream
from labconsole.power.meter import Lost, Meter, MeterUnusable, Output, SoundReadings
from labconsole.power.pmd import protocol
from labconsole.power.pmd.handshake import identify, not_a_pmd
from labconsole.power.pmd.link import Link
from labconsole.power.pmd.polling import Poller, stopped_answering
from labconsole.power.pmd.stream import StreamDecoder, late_frames
from labconsole.power.readings import Channel, Layout, Role, SampleBatch

_ROLES: tuple[Role, ...] = ("gpu", "gpu", "cpu", "cpu")
_REPLY_SECONDS = 1.0
_SILENCE_SECONDS = 1.5
_SETTLE_SECONDS = 0.1
_READ_BYTES = 2000  # half of the kernel's buffer for a terminal
_DECODE_SECONDS = 0.45  # decoding costs much the same for few frames as for many
_YOUNG_SECONDS = 3.0  # until then the clock's fit needs every sighting
_HURRIED_SECONDS = 0.01
_FIRST_SAMPLES = 8
_ROUND_TRIPS = 8
_ROUND_TRIP_SLACK = 0.015  # over the one measured on opening
_LONGEST_ROUND_TRIP = 0.06
_RETEST_SECONDS = 5.0
_RESTART_SECONDS = 8.0
_MOST_FRUITLESS_STARTS = 3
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
    # An empty channel wanders by two counts, and 1,000 W is near the top of a channel's range.
    sound = SoundReadings((12.0,) * 4, zero_watts=1.25, most_watts=1000.0, noisy=True)

    def __init__(self, link: Link, firmware: int, baud: int) -> None:
        self._link = link
        self._outputs: list[Output] = []
        self._decoder: StreamDecoder | None = None
        self._poller = Poller(link, protocol.READ_VALUES, 16, decode_values)
        self._undecoded = b""
        self._started_at = self._found_at = self._decoded_at = 0.0
        self._restarting_since: float | None = None
        self._fruitless_starts = 0
        self._longest_round_trip = _LONGEST_ROUND_TRIP
        self._late = False  # the link is slow, so frames look later than they were taken
        self._reminder_due_us = [0] * len(protocol.CHANNELS)
        try:
            self._change_baud(baud)
            self.layout = stream_layout(self._read_offsets(firmware))
            self.first_samples = self._poller.several_samples(_FIRST_SAMPLES)
            self.unpowered = self._find_unpowered()
            self._start()
        except BaseException:
            self.close()
            raise
        self.description = (
            f"PMD-USB on {link.port.path}, firmware {firmware}, {link.baud} baud"
            f"{'' if self._decoder else ', polled'}"
        )

    def read(self) -> list[Output]:
        if self._restarting_since is not None:
            self._restart(self._restarting_since)
        elif self._decoder is None:
            self._keep(self._poller.poll())
        elif reason := self._read_stream(self._decoder):
            self._fruitless_starts = 0 if self._decoder.frames_found else self._fruitless_starts + 1
            self._stop()
            self._outputs.append(Lost(reason))
            self._restarting_since, self.poll_seconds = self._link.now(), _HURRIED_SECONDS
        outputs, self._outputs = self._outputs, []
        return outputs

    def hurry(self) -> bool:
        self._decoded_at = -math.inf
        return self._decoder is not None

    def close(self) -> list[Output]:
        with contextlib.suppress(MeterUnusable):
            self._stop()
            if self._link.baud != protocol.START_BAUD:
                self._link.send(protocol.set_baud(protocol.START_BAUD))
                self._link.sleep(_SETTLE_SECONDS)
        self._link.close()
        outputs, self._outputs = self._outputs, []
        return outputs

    def _change_baud(self, baud: int) -> None:
        for settle_seconds in (_SETTLE_SECONDS, 1.0):
            if self._link.baud == baud:
                return
            self._link.send(protocol.set_baud(baud))
            self._link.sleep(settle_seconds)
            self._link.switch(baud)
            identify(self._link)
        if self._link.baud != baud:
            self._outputs.append(BaudRefused(baud, self._link.baud))

    def _read_offsets(self, firmware: int) -> tuple[int, ...]:
        """A damaged reply would distort every figure, so two replies have to agree."""
        size = protocol.config_bytes(firmware)
        replies = set()
        for _ in range(4):
            self._link.receive()
            reply = self._link.ask(protocol.READ_CONFIG, size, _REPLY_SECONDS)
            if len(reply) == size and reply in replies:
                return struct.unpack_from("8b", reply, 4)
            replies.add(reply)
        raise not_a_pmd(self._link)

    def _find_unpowered(self) -> frozenset[str]:
        assert self.first_samples.voltages is not None
        volts = self.first_samples.voltages.max(axis=0) * protocol.VOLTS_PER_VALUE
        return frozenset(np.array(protocol.CHANNELS)[volts < _UNPOWERED_VOLTS].tolist())

    def _start(self) -> None:
        """Streams if the firmware will, and polls if not."""
        round_trip = self._round_trip()
        if round_trip is None:
            raise stopped_answering(self._link)
        self._longest_round_trip = min(round_trip + _ROUND_TRIP_SLACK, _LONGEST_ROUND_TRIP)
        decoder = self._start_stream(round_trip)
        while not self._read_stream(decoder):
            if decoder.frames_found:
                self.sample_rate = protocol.frames_per_second(self._link.baud)
                return
        self._stop()
        self._poll_instead()

    def _restart(self, since: float) -> None:
        """A reply queues behind any old frames, so once one has come, all that follow are new."""
        round_trip = self._round_trip()
        if round_trip is None:
            if self._link.now() - since > _RESTART_SECONDS:
                raise stopped_answering(self._link)
            self._link.send(protocol.STOP_STREAM)
            return
        self._restarting_since = None
        if self._fruitless_starts < _MOST_FRUITLESS_STARTS:
            self._start_stream(round_trip)
        else:
            self._poll_instead()

    def _round_trip(self) -> float | None:
        """Returns the seconds that a reply takes. A single reply might be to an earlier request."""
        trips: list[float] = []
        best = None
        for _ in range(_ROUND_TRIPS):
            self._link.receive()
            asked = self._link.now()
            reply = self._link.ask(protocol.IDENTIFY, 3, _REPLY_SECONDS)
            if not reply:
                break
            sound = len(reply) == 3 and reply[0] == protocol.VENDOR
            trips = [*trips[-1:], self._link.now() - asked] if sound else []
            if len(trips) == 2:
                best = min(max(trips), best or math.inf)
                if best <= _ROUND_TRIP_SLACK:
                    break
        return best

    def _start_stream(self, round_trip: float) -> StreamDecoder:
        self._link.send(protocol.START_STREAM)
        self._decoder = StreamDecoder(self._link.baud, self.layout)
        self._late = round_trip > self._longest_round_trip
        self._started_at = self._found_at = self._decoded_at = self._link.now()
        self.poll_seconds = _HURRIED_SECONDS
        return self._decoder

    def _poll_instead(self) -> None:
        self._poller = Poller(self._link, protocol.READ_VALUES, 16, decode_values)
        self._poller.first_sample()
        self.sample_rate, self.poll_seconds = _POLLED_RATE, 1 / _POLLED_RATE
        self.sound, self._late = replace(self.sound, noisy=False), False
        self._outputs.append(WillNotStream(_POLLED_RATE))

    def _stop(self) -> None:
        decoder, self._decoder = self._decoder, None
        if decoder is None:
            return
        link = self._link
        tail, self._undecoded, arrived_us = self._undecoded, b"", link.now_us()
        try:
            link.send(protocol.STOP_STREAM)
            deadline = link.now() + 0.5
            while link.now() < deadline and (more := link.receive(_SETTLE_SECONDS)):
                tail, arrived_us = tail + more, link.now_us()
        finally:
            self._keep(decoder.feed(tail, arrived_us, last=True))

    def _read_stream(self, decoder: StreamDecoder) -> str | None:
        """Returns the reason if the stream has to be started again."""
        link = self._link
        self._undecoded += link.receive()
        young = not decoder.settled or link.now() - self._started_at < _YOUNG_SECONDS
        if not young and link.now() - self._decoded_at < _DECODE_SECONDS:
            return None
        # Waiting for the very next bytes gives the clock a sighting with almost no delay.
        data, self._undecoded = self._undecoded + link.receive(0.05), b""
        found_before = decoder.frames_found
        self._keep(decoder.feed(data, link.now_us()))
        now = self._decoded_at = link.now()
        if decoder.settled:
            self.poll_seconds = _READ_BYTES * protocol.byte_us(link.baud) / 1e6
        if decoder.frames_found > found_before:
            self._found_at = now
        if now - self._found_at >= _SILENCE_SECONDS:
            return "The meter's stream stopped, or could not be decoded"
        if decoder.guessed or (self._late and now - self._started_at > _RETEST_SECONDS):
            return "The meter's frames came late, so its stream was started again"
        return None

    def _keep(self, outputs: list[Output]) -> None:
        for output in outputs:
            self._outputs.append(output)
            if isinstance(output, SampleBatch):
                self._check_saturation(output)
                if self._late:
                    self._outputs.append(late_frames(output.t_us[0], output.t_us[-1]))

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
                self._outputs.append(Saturated(protocol.CHANNELS[channel]))
