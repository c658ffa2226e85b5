import pytest

from tests.power.fakes.machine import Machine
from tests.power.fakes.rig import Rig


@pytest.fixture
def machine(tmp_path, monkeypatch):
    return Machine(tmp_path / "machine", monkeypatch)


@pytest.fixture
def rig(machine, monkeypatch):
    return Rig(machine, monkeypatch)
