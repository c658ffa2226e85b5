import shutil
import threading
from pathlib import Path

import pytest

from tests.tui.gated import Gated
from tests.tui.recorded import write_comparison, write_seeds


@pytest.fixture(scope="session")
def comparison_original(tmp_path_factory):
    return write_comparison(tmp_path_factory.mktemp("recorded") / "bench.duckdb")


@pytest.fixture(scope="session")
def seeds_session(tmp_path_factory):
    return write_seeds(tmp_path_factory.mktemp("recorded") / "seeds.duckdb")


@pytest.fixture
def comparison(comparison_original):
    """The fixed session, in this test's sessions/."""
    Path("sessions").mkdir()
    return Path(shutil.copy(comparison_original, "sessions"))


@pytest.fixture
def gate(monkeypatch):
    monkeypatch.setattr(Gated, "gate", threading.Semaphore(0))
    return Gated.gate
