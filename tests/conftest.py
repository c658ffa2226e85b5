import gc
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

SHARED = Path(__file__).resolve().parents[2] / "shared"

# Idle library threads spin by default, which takes the cores from the other test workers.
os.environ |= {"OMP_WAIT_POLICY": "PASSIVE", "OPENBLAS_THREAD_TIMEOUT": "4"}

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # what has been imported stays, so no collection need walk it


@pytest.fixture
def tmp_path(tmp_path_factory):
    """Pytest's own lists all earlier folders to number each new one."""
    return Path(tempfile.mkdtemp(dir=tmp_path_factory.getbasetemp()))


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's data, which is not part of the project."""
    if not SHARED.is_dir():
        pytest.skip("needs the reference data in ../shared, which is not part of the project")
    return SHARED


def quiet_machine(root):
    (root / "proc").mkdir()
    (root / "proc/stat").write_text("cpu 0 0 0")
    return root


@pytest.fixture(scope="session", autouse=True)
def machine_for_shared_fixtures(tmp_path_factory):
    os.environ["LABCONSOLE_DEVICE_ROOT"] = str(quiet_machine(tmp_path_factory.mktemp("machine")))


@pytest.fixture(autouse=True)
def away_from_home(tmp_path, tmp_path_factory, monkeypatch):
    """Each test works in an empty folder, with none of the user's settings or caches."""
    monkeypatch.chdir(tmp_path)
    home = Path(tempfile.mkdtemp(dir=tmp_path_factory.getbasetemp()))
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME", "OPENML_CACHE_DIR"):
        monkeypatch.setenv(name, str(home / name.lower()))
    monkeypatch.setenv("OPENML_SERVER", "http://127.0.0.1:1")  # never the live service
    # Discovery looks for meters under this folder, so no test touches a real device.
    # The line of measurements is there too, and a machine on which no other program works.
    monkeypatch.setenv("LABCONSOLE_DEVICE_ROOT", str(quiet_machine(home)))


@pytest.fixture
def machine_times(away_from_home):
    """The file that states the machine's CPU time. Without it, the real machine's is read."""
    return Path(os.environ["LABCONSOLE_DEVICE_ROOT"], "proc/stat")


@pytest.fixture
def labconsole(capsys, monkeypatch):
    """Runs a command in this process. `--dry-run` times no model, which would take seconds."""
    from labconsole.cli.main import main
    from tests.support import Reply

    monkeypatch.setattr("labconsole.experiment.estimate.estimating.MOST_SECONDS", 0)

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return Reply(int(stopped.value.code), *capsys.readouterr())

    return run


@pytest.fixture
def blobs(tmp_path):
    from tests.support import write_blobs

    return write_blobs(tmp_path / "blobs.csv")
