"""A saved check plays at the pace at which it was recorded."""

import json

import pytest

from labconsole.power.pmd.capture import RecordedLink


@pytest.fixture
def recording(tmp_path):
    def link(*entries):
        lines = [{"t": 100.0, "port": "/dev/ttyUSB0", "usb_id": "1a86:7523"}, *entries]
        (path := tmp_path / "check.jsonl").write_text("\n".join(map(json.dumps, lines)))
        return RecordedLink(path)

    return link


def test_each_sleep_ends_when_the_recorded_drivers_did(recording):
    woke = [100.13, 100.2, 100.39, 100.5]  # late and early, for sleeps of 0.1 s
    link = recording(*({"t": t, "received": f"{n:02x}"} for n, t in enumerate(woke)))
    for number, t in enumerate(woke):
        link.sleep(0.1)
        assert (link.now(), link.receive()) == (t, bytes([number]))


@pytest.mark.parametrize(
    "following",
    [
        [{"t": 100.25, "received": "01"}],
        [{"t": 100.15, "sent": "01"}],
        [{"t": 99.95, "received": "01"}],
        [],
    ],
    ids=["a stall", "a command", "bytes that wait", "the end"],
)
def test_any_other_sleep_takes_its_own_time(recording, following):
    link = recording(*following)
    link.sleep(0.1)
    assert link.now() == pytest.approx(100.1, abs=1e-9)
