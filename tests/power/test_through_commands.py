"""Plug-in meters, plugs, counters and worker processes, from the command line to the session."""

import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from labconsole import record
from labconsole.errors import LabError
from labconsole.power.cpu_time import work_seconds
from labconsole.power.identity import kind_of
from labconsole.power.opening import open_second
from labconsole.power.settings import MeterSettings
from labconsole.power.specs import spec_to_resume
from labconsole.power.survey import try_meter
from tests.experiment.models import MEANS, Means
from tests.power.fakes.bench_meter import WATTS
from tests.power.fakes.plugs import LaterShelly
from tests.support import column, records, spawn, wait_for

SESSION = ("--session", "s.duckdb", "--idle", 0)
WITH_WORKER = f"{__name__}:WithWorker"


class WithWorker(Means):
    """Leaves its work to a process that outlives the fit, as joblib's workers do."""

    def fit(self, train, validation, monitor):
        if seconds := self.settings["seconds"]:
            code = f"import time\nwhile time.process_time() < {seconds}: pass\nprint(flush=True)"
            worker = subprocess.Popen(
                [sys.executable, "-S", "-c", f"{code}; time.sleep(0.5)"], stdout=subprocess.PIPE
            )
            worker.stdout.readline()
            threading.Thread(target=worker.communicate).start()


@pytest.fixture
def plug_ins(tmp_path, monkeypatch):
    """Installed in the working folder, where a command in another process finds them too."""
    (metadata := tmp_path / "bench-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: bench\nVersion: 1.0\n")
    targets = {"bench": "BenchSupply", "guess": "Guess", "late": "open_late"}
    lines = [f"{name} = tests.power.fakes.bench_meter:{to}" for name, to in targets.items()]
    (metadata / "entry_points.txt").write_text("\n".join(["[labconsole.meters]", *lines]))
    monkeypatch.syspath_prepend(tmp_path)


def mean_watts(path):
    return records(path, "SELECT energy_source, status, joules / seconds AS watts FROM results")


def test_a_plug_in_gives_one_answer_through_run_resume_and_measure(labconsole, blobs, plug_ins):
    Path("halt").touch()
    model = ("--models", MEANS, "--set", f"{MEANS}.halt_at=1", "--segment-size", 200)
    with spawn("run", blobs, *model, "--meter", "bench", *SESSION) as process:
        wait_for(lambda: Path("halt.reached").exists() or process.poll() is not None)
        process.terminate()
        said = process.communicate()[1]
    assert column("s.duckdb", "SELECT status FROM queue") == ["interrupted"], said
    Path("halt").unlink()
    resumed = labconsole("run", "--resume", "s.duckdb", "--models", MEANS)
    assert resumed.status == 0, resumed.err
    measured = labconsole(
        "measure", "--meter", "bench", "--session", "m.duckdb", "--idle", 0, "--", "sleep", 0.1
    )
    assert measured.status == 0, measured.err
    expected = {"energy_source": "bench-supply", "status": "done", "watts": pytest.approx(WATTS)}
    assert mean_watts("s.duckdb") == [expected] == mean_watts("m.duckdb")
    assert column("s.duckdb", "SELECT stated_error FROM results") == ["about 1%"]


def test_a_resume_finds_the_plug_in_behind_a_source(plug_ins):
    assert spec_to_resume("bench-supply", "auto") == "bench"
    assert spec_to_resume("late-supply", "late:/dev/ttyS0") == "late"
    assert spec_to_resume("rapl", "bench") == "rapl"


def test_a_plug_in_that_measures_nothing_is_labelled(plug_ins):
    source = try_meter(MeterSettings("guess"), 0).info.source
    assert kind_of(source).label.word == "estimated"
    assert spec_to_resume(source, "guess") == "guess"


def test_a_run_at_the_wall_stores_no_password_and_resumes_only_when_told_where(labconsole, blobs):
    with LaterShelly(password="open-sesame") as plug:
        spec = f"shelly:admin:open-sesame@{plug.address}"
        reply = labconsole("run", blobs, "--models", MEANS, "--meter", spec, *SESSION, "--debug")
        assert reply.status == 0, reply.err
        plug.asked.clear()
        again = labconsole("run", "--resume", "s.duckdb", "--models", f"{MEANS},majority")
        assert "--meter shelly:HOST" in again.err
        assert not plug.asked
    [run] = mean_watts("s.duckdb")
    assert (run["energy_source"], run["watts"]) == ("shelly", pytest.approx(plug.watts))
    assert "too short" in column("s.duckdb", "SELECT energy_note FROM results")[0]
    assert "open-sesame" not in reply.out + reply.err + again.err
    texts = column(
        "s.duckdb", "SELECT p::VARCHAR FROM plans p UNION ALL SELECT m::VARCHAR FROM meters m"
    )
    assert plug.address in texts[0]
    assert not any("open-sesame" in text for text in texts)


@pytest.mark.parametrize(
    ("first", "second", "said"),
    [("rapl", "auto", "Name a meter"), ("rapl", "rapl", "same meter"), ("none", "rapl", "a first")],
)
def test_a_second_meter_is_named_and_differs_from_the_first(first, second, said):
    with pytest.raises(LabError, match=said):
        open_second(MeterSettings(first, also=second))


def test_the_second_meter_does_not_get_the_roles_of_the_first():
    assert open_second(MeterSettings("pmd")) is None
    second = open_second(MeterSettings("pmd", roles={"EPS1": "gpu"}, also="estimate"))
    second.close()
    assert second.info.source == "estimate"


def test_a_memory_counter_that_sticks_marks_the_phase(machine):
    machine.zone("intel-rapl:0", "package-0", 50)
    memory = machine.zone("intel-rapl:0:0", "dram", 10)
    recorded = record("s.duckdb", meter="rapl", idle=0)
    with machine.running(), recorded as recording, recording.phase("stuck"):
        machine.set_watts(memory, 0)
        time.sleep(0.5)
    notes = column("s.duckdb", "SELECT energy_note FROM phases WHERE phase = 'stuck'")
    assert "stuck channel" in notes[0]


@pytest.mark.parametrize(("meter", "idle_watts"), [("estimate", 0), ("emulated", 20)])
def test_a_models_workers_are_billed_and_are_not_other_processes(
    labconsole, blobs, monkeypatch, machine_times, meter, idle_watts
):
    def quiet_machine():  # on which only this process and its workers run
        return SimpleNamespace(user=work_seconds(), nice=0, system=0)

    monkeypatch.setattr(psutil, "cpu_times", quiet_machine)
    machine_times.unlink()
    model = ("--models", WITH_WORKER, "--set", f"{WITH_WORKER}.seconds=0.4")
    reply = labconsole("run", blobs, *model, "--meter", meter, *SESSION)
    assert reply.status == 0, reply.err
    [run] = records("s.duckdb", "SELECT cpu_seconds, seconds, joules, segments FROM results")
    assert run["cpu_seconds"] == pytest.approx(0.4 * run["segments"], rel=0.2)
    busy_joules = run["joules"] - idle_watts * run["seconds"]
    assert busy_joules == pytest.approx(15 * run["cpu_seconds"], rel=0.15)
    assert "busy" not in column("s.duckdb", "SELECT kind FROM warnings")


def test_absurd_core_watts_are_refused(labconsole, blobs):
    reply = labconsole("run", blobs, "--meter", "estimate", "--core-watts", "1e308")
    assert reply.status == 2
    assert "up to 1000" in reply.err
