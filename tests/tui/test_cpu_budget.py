import pytest

from labconsole.tui.frames import CpuBudget


@pytest.mark.parametrize(("frame_seconds", "frames"), [(0.001, 400), (0.01, 200), (0.2, 100)])
def test_expensive_frames_come_less_often_but_never_stop(frame_seconds, frames):
    now = drawn = 0
    budget = CpuBudget(0.02, lambda: now, lambda: drawn * frame_seconds)
    for _ in range(400):
        now += 0.25
        drawn += budget.allows_frame()
    assert drawn == pytest.approx(frames, abs=2)
