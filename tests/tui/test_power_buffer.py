import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labconsole.power.readings import Channel, Layout
from labconsole.session.events import PowerSamples
from labconsole.tui.power import braille
from labconsole.tui.power.buffer import PowerBuffer
from tests.tui.recorded import LAYOUT, SECOND

HOUR = 3600 * SECOND


def samples(t_us, cpu, gpu=0.0, stretch=1, layout=LAYOUT):
    t_us = np.asarray(t_us, np.int64)
    watts = np.column_stack([np.broadcast_to(each, len(t_us)) for each in (cpu, gpu)])
    return PowerSamples(1, stretch, layout, t_us, watts.astype(float))


def test_fifty_watts_for_two_seconds_is_a_hundred_joules():
    buffer = PowerBuffer()
    buffer.add(samples(np.arange(0, 5 * SECOND, 1600), 30, 20))
    assert buffer.joules(SECOND, 3 * SECOND) == pytest.approx(100, rel=0.005)
    means = [buffer.trace(name, 0, 4 * SECOND, 40).mean for name in buffer.series]
    assert means == pytest.approx([50, 30, 20, 30, 20])


def test_twelve_hours_stay_bounded_and_keep_a_spike_and_a_dip_of_one_sample():
    buffer, t_us = PowerBuffer(), np.arange(0, 12 * HOUR, 50_000)
    watts = np.full(len(t_us), 40.0)
    watts[[123_456, 654_321]] = 300, 2
    for part in np.array_split(np.arange(len(t_us)), 200):
        buffer.add(samples(t_us[part], watts[part]))
    assert sum(len(level.block.t_us) for level in (buffer._whole, buffer._fine)) < 135_000
    whole = buffer.trace("total", 0, 12 * HOUR, 100)
    assert np.flatnonzero(whole.high == 300).tolist() == [14]
    assert np.flatnonzero(whole.low == 2).tolist() == [75]
    assert not np.isnan(buffer.trace("total", t_us[-1] - 2 * SECOND, t_us[-1], 200).high).any()


def test_a_gap_stays_blank_but_a_slow_meter_leaves_no_holes():
    buffer = PowerBuffer()
    buffer.add(samples(np.arange(0, 41) * 100_000, 10))
    buffer.add(samples(np.arange(60, 101) * 100_000, 10, stretch=2))
    trace = buffer.trace("total", 0, 10 * SECOND, 500)
    blank = np.flatnonzero(np.isnan(trace.high))
    assert blank.tolist() == list(range(200, 299))
    [line] = braille.draw([(trace.low, trace.high, "")], 10, 250, 1)
    assert "".join(span.text for span in line).count(" ") == 49
    assert buffer.trace("total", 20 * SECOND, 30 * SECOND, 10).latest is None


def test_a_counter_s_samples_are_weighed_by_their_time_and_its_first_is_no_reading():
    layout = Layout((Channel("package", "cpu", 1), Channel("psys", "ignored", 1)), averaged=True)
    buffer = PowerBuffer()
    buffer.add(samples([1, SECOND, SECOND + 1000, 2 * SECOND], [999, 10, 20, 10], 77, 1, layout))
    trace = buffer.trace("total", 0, 2 * SECOND, 20)
    assert (trace.peak, trace.mean) == (20, pytest.approx(10.005))
    assert buffer.trace("GPU", 0, 2 * SECOND, 20).peak is None


@given(st.lists(st.floats(0, 500), min_size=2, max_size=200), st.integers(1, 9), st.integers(2, 90))
def test_the_extremes_survive_however_samples_arrive(watts, batches, columns):
    buffer, t_us = PowerBuffer(), 1 + np.arange(len(watts)) * 3000
    for part in np.array_split(np.arange(len(watts)), batches):
        buffer.add(samples(t_us[part], np.array(watts)[part]))
    trace = buffer.trace("total", 0, int(t_us[-1]), columns)
    assert (np.nanmin(trace.low), np.nanmax(trace.high)) == (min(watts), max(watts))
