import pytest

from labconsole.tui.allowance import Allowance


@pytest.mark.parametrize(("frame_seconds", "frames"), [(0.001, 400), (0.01, 200), (0.2, 100)])
def test_dear_frames_come_less_often_but_never_stop(frame_seconds, frames):
    now = drawn = 0
    allowance = Allowance(0.02, lambda: now, lambda: drawn * frame_seconds)
    for _ in range(400):
        now += 0.25
        drawn += allowance.grants()
    assert drawn == pytest.approx(frames, abs=2)
