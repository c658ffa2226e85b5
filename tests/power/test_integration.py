from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labconsole.power.integration import Integrator
from labconsole.power.readings import Channel, Layout

CPU = Layout((Channel("cpu", "cpu", 1.0),))
COUNTER = Layout(CPU.channels, averaged=True)
SECOND = 1_000_000


def integrate(stretches, windows, layout=CPU, chunk=None):
    integrator, found = Integrator(), []
    for key, (start, end) in enumerate(windows):
        integrator.start(key, start)
        integrator.end(key, end)
    for number, (t_us, watts) in enumerate(stretches):
        t_us = np.asarray(t_us, dtype=np.int64)
        watts = np.asarray(watts, dtype=float).reshape(len(t_us), -1)
        for first in range(0, len(t_us), chunk or len(t_us)):
            part = slice(first, first + (chunk or len(t_us)))
            integrator.add(number, layout, t_us[part], watts[part])
            found += integrator.settle(int(t_us[part][-1]))
    return sorted(found + integrator.settle(2**62), key=lambda window: window.key)


def steady(watts, start, end, step=1600):
    t_us = np.arange(start, end + 1, step)
    return t_us, np.full(len(t_us), watts)


def test_fifty_watts_for_two_seconds():
    [window] = integrate([steady(50, 0, 4 * SECOND)], [(777, 777 + 2 * SECOND)])
    assert window.joules == pytest.approx(100)
    assert (window.coverage, window.samples) == (1, 1250)


def test_a_thousand_back_to_back_phases_sum_to_the_whole():
    edges = np.linspace(100, SECOND + 100, 1001).astype(int).tolist()
    windows = integrate([steady(100, 0, 2 * SECOND)], list(pairwise(edges)), chunk=7)
    assert min(window.joules for window in windows) > 0.09
    assert sum(window.joules for window in windows) == pytest.approx(100)


def test_a_phase_between_two_samples():
    [window] = integrate([steady(100, 0, 3200)], [(200, 700)])
    assert (window.joules, window.samples, window.coverage) == (pytest.approx(0.05), 0, 1)


def test_edges_are_interpolated_on_a_ramp():
    [window] = integrate([([0, SECOND], [0, 100])], [(SECOND // 4, SECOND // 2)])
    assert window.joules == pytest.approx(37.5 * 0.25)


def test_a_counter_holds_its_value_over_the_interval_before_it():
    [window] = integrate([([0, SECOND, 2 * SECOND], [999, 10, 30])], [(0, 1_500_000)], COUNTER)
    assert window.joules == pytest.approx(10 + 15)


def test_a_gap_is_never_integrated_as_zero():
    stretches = [steady(100, 0, SECOND, 1000), steady(100, 2 * SECOND, 5 * SECOND, 1000)]
    windows = [
        (1_200_000, 1_800_000),
        (0, 4 * SECOND),
        (900_000, 2_100_000),
        (6 * SECOND, 7 * SECOND),
    ]
    inside, mostly, barely, after = integrate(stretches, windows)
    assert (inside.joules, inside.coverage) == (None, 0)
    assert (mostly.joules, mostly.coverage) == (pytest.approx(400), 0.75)
    assert (barely.joules, barely.coverage) == (None, pytest.approx(1 / 6))
    assert after.joules is None


def test_a_few_lost_frames_are_bridged_and_still_lower_the_coverage():
    stretches = [steady(100, 0, 10_000, 1000), steady(200, 20_000, 40_000, 1000)]
    across, inside = integrate(stretches, [(0, 40_000), (10_001, 15_000)])
    assert (across.joules, across.coverage, across.samples) == (pytest.approx(6.5), 0.75, 32)
    assert (inside.joules, inside.coverage, inside.samples) == (pytest.approx(0.625, 1e-3), 0, 0)


def test_roles_split_the_total_and_an_unseen_part_is_unknown():
    roles = ("cpu", "other", "ignored")
    layout = Layout(tuple(Channel(role, role, 1.0) for role in roles))
    [window] = integrate([([0, SECOND], [[10, 5, 99]] * 2)], [(0, SECOND)], layout)
    assert (window.joules, window.cpu_joules, window.gpu_joules) == (15, 10, None)


def test_an_edge_may_be_reported_after_its_samples():
    integrator = Integrator()
    for second in range(3):
        t_us, watts = steady(10.0, second * SECOND, second * SECOND + 999_000, 1000)
        integrator.add(1, CPU, t_us, watts[:, None])
        integrator.settle(int(t_us[-1]))
    integrator.start(1, 500_000)
    integrator.end(1, 2_500_000)
    assert integrator.settle(2_999_000)[0].joules == pytest.approx(20)


@given(
    steps=st.lists(
        st.tuples(st.integers(1, 5_000_000), st.floats(-5, 900)), min_size=2, max_size=60
    ),
    shares=st.tuples(st.floats(0, 0.49), st.floats(0.51, 1)),
    chunk=st.integers(1, 20),
)
def test_it_is_the_trapezoid_rule_however_the_samples_arrive(steps, shares, chunk):
    t_us, watts = np.cumsum([step for step, _ in steps]), [level for _, level in steps]
    start, end = (round(t_us[0] + share * (t_us[-1] - t_us[0])) for share in shares)
    grid = np.unique([start, end, *t_us[(t_us > start) & (t_us < end)]])
    [window] = integrate([(t_us, watts)], [(start, end)], chunk=chunk)
    expected = np.trapezoid(np.interp(grid, t_us, watts), grid) / 1e6
    assert window.joules == pytest.approx(expected, abs=1e-6)
    assert window.samples == ((t_us >= start) & (t_us <= end)).sum()
