from functools import cache
from itertools import cycle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.waveforms import Square
from labconsole.power.emulator.firmware import EmulatorSettings, Firmware
from labconsole.power.meter import Lost
from labconsole.power.pmd import protocol
from labconsole.power.pmd.frames import FrameFinder
from labconsole.power.pmd.pmd_usb import decode_values, stream_layout
from labconsole.power.pmd.stream import StreamDecoder
from tests.power.tape import Tape

RECORDINGS = {
    "rtx3090-step": (66_852, [1018.80, 2132.62, 550.36, 12.39], 3714.16),
    "a100-square": (47_735, [9.89, 16.35, 70.25, 1059.36], 1155.85),
}
RECORDED_TICKS_PER_US = 2.9345
read_sizes = st.lists(st.integers(1, 300), min_size=1, max_size=20)


def cut(data, sizes):
    at = 0
    for size in cycle(sizes):
        if at >= len(data):
            return
        yield data[at : at + size]
        at += size


def table(data):
    words = np.frombuffer(data, "<i2").reshape(-1, 9).copy()
    words[:, 1:] >>= 4
    return words


def find(data, sizes=(10**9,), baud=115_200):
    finder = FrameFinder(baud)
    found = [frames for piece in cut(data, sizes) for frames in finder.feed(piece)]
    found += finder.feed(b"", last=True)
    rows = [np.column_stack([f.timestamps.view(np.int16), f.counts]) for f in found]
    return np.concatenate([np.empty((0, 9), np.int16), *rows]), sum(f.after_break for f in found)


@cache
def synthetic_stream(unpowered=()):
    """100 frames, with a few steps in the load."""
    load = Square(40, 400, 0.1)
    firmware = Firmware(EmulatorSettings(load, left_streaming=True, unpowered=unpowered), 0.0)
    return firmware.output(115_200, 1.0)[:1800]


def assert_nothing_absurd(rows, original):
    """Each frame is a real one, or too close to one to matter, and they are in order."""
    distance = np.abs(rows[:, None, 1:] - original[None, :, 1:]).max(axis=2).min(axis=1)
    assert distance.max() <= 32
    assert len(rows) <= len(original)


def watts_of(words, offsets=(0,) * 8):
    counts = np.frombuffer(bytes.fromhex(words), "<i2")[None] >> 4
    return stream_layout(offsets).channel_watts(counts[:, 1::2], counts[:, 0::2])[0]


def test_worked_examples_of_the_protocol():
    polled = decode_values(bytes.fromhex("B5047D00B0045300BA042A00AB04FFFF"), 0)
    assert Tape().add([polled]).channel_watts[0] == pytest.approx([150.625, 99.6, 50.82, -1.195])
    frame = "2064E0033064A007B0636002E0632000"
    assert watts_of(frame) == pytest.approx([36.682, 72.226, 22.384, 1.180], abs=1e-3)
    assert watts_of("0064E0FF" * 4)[3] == pytest.approx(-1.182, abs=1e-3)
    assert watts_of(frame, (3, -2) + (0,) * 6)[0] == pytest.approx(35.565, abs=1e-3)
    assert protocol.set_baud(921_600).hex() == "0800100e00020000000000000000000000"


@given(read_sizes)
def test_frames_do_not_depend_on_how_the_bytes_are_cut(sizes):
    rows, breaks = find(synthetic_stream(), sizes)
    assert np.array_equal(rows, table(synthetic_stream()))
    assert breaks == 0


@pytest.mark.parametrize("unpowered", [(), (0, 1, 3)])
@pytest.mark.parametrize("change", [-2, -1, 1])
def test_a_slip_at_any_byte_costs_a_few_frames_and_leaves_nothing_absurd(change, unpowered):
    data, lost = synthetic_stream(unpowered), []
    for at in range(29 * 18, 34 * 18):  # across a step in the load
        damaged = data[:at] + b"\x70" * change + data[at - min(change, 0) :]
        rows, breaks = find(damaged)
        assert breaks == 1
        assert_nothing_absurd(rows, table(data))
        lost.append(100 - len(rows))
    assert max(lost) <= 4
    assert np.median(lost) == 1


@settings(max_examples=150)
@given(st.integers(200, 1400), st.integers(0, 60), st.binary(max_size=60), read_sizes)
def test_any_slip_is_realigned_within_20_frames(at, lost, added, sizes):
    data = synthetic_stream()
    if (len(added) - lost) % 18 == 0:  # bytes changed in place leave no trace without a checksum
        added += b"\x01"
    rows, breaks = find(data[:at] + added + data[at + lost :], sizes)
    assert breaks >= 1
    assert len(rows) >= 100 - 8
    assert np.array_equal(rows[-10:], table(data)[-10:])
    assert_nothing_absurd(rows, table(data))


@given(st.integers(1, 17))
def test_a_stream_joined_in_mid_frame(skipped):
    rows, _ = find(synthetic_stream()[skipped:])
    assert np.array_equal(rows, table(synthetic_stream())[1:])


@given(st.binary(min_size=1, max_size=40), st.integers(0, 2**32))
def test_noise_is_never_taken_for_frames(pattern, seed):
    assert len(find(pattern * 100 + np.random.default_rng(seed).bytes(1500))[0]) == 0


@pytest.mark.parametrize("name", RECORDINGS)
@pytest.mark.parametrize("sizes", [(10**9,), (4095,), (1, 7, 32, 18, 1000, 3001)])
def test_recordings_hold_their_frames_however_they_are_cut(shared, name, sizes):
    data = (shared / "power-traces" / name / "PMD_data.bin").read_bytes()
    rows, breaks = find(data, sizes, baud=921_600)
    assert (len(rows), breaks) == (RECORDINGS[name][0], 0)
    assert np.array_equal(rows, table(data))


@pytest.mark.parametrize("name", RECORDINGS)
@pytest.mark.parametrize("sizes", [(16_384,), (1999,), (1, 7, 32, 18, 1000, 3001)])
def test_recordings_decode_to_their_joules(shared, name, sizes):
    """The decoder is not told the meter's clock rate: it sees only when the bytes arrive."""
    data = (shared / "power-traces" / name / "PMD_data.bin").read_bytes()
    steps = np.diff(np.frombuffer(data, "<u2")[::9]).astype(np.int64)
    taken_us = 1e9 + np.concatenate([[0], steps.cumsum()]) / RECORDED_TICKS_PER_US
    decoder, tape, received = StreamDecoder(921_600, stream_layout()), Tape(), 0
    random, arrived_us = np.random.default_rng(0), 0
    for piece in cut(data, sizes):
        received += len(piece)
        frame, byte = divmod(received - 1, 18)
        delay_us = (byte + 1) * protocol.byte_us(921_600) + random.exponential(1000)
        arrived_us = max(arrived_us, round(taken_us[frame] + delay_us))
        tape.add(decoder.feed(piece, arrived_us))
    tape.add(decoder.feed(b"", arrived_us, last=True))

    frames, channel_joules, joules = RECORDINGS[name]
    assert len(tape.t_us) == frames
    assert not tape.of(Lost)
    assert tape.energy().joules == pytest.approx(joules, rel=1e-3)
    by_channel = np.trapezoid(tape.channel_watts, tape.t_us / 1e6, axis=0)
    assert by_channel == pytest.approx(channel_joules, rel=1.5e-3)
