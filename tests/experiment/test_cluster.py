import asyncio
import json
import os
import random
import socket
import subprocess
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path

import psutil
import pytest

from benchmarks.waveforms import Steady
from labconsole.data.options import DataOptions
from labconsole.errors import LabError
from labconsole.experiment.cluster import joining
from labconsole.experiment.plan.plan import Plan
from labconsole.power.emulator.control import Emulator
from labconsole.power.emulator.firmware import EmulatorSettings
from labconsole.power.settings import MeterSettings
from labconsole.privacy.digests import this_machine
from labconsole.session import events as ev
from tests.experiment.models import MEANS, REFIT
from tests.experiment.timed import REFIT_DRAWING
from tests.support import column, records, spawn, wait_for

distributed = pytest.importorskip("distributed")

METRICS = "SELECT model, seed, segment, log_loss, balanced_accuracy, forgetting FROM segments"
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class Dask:
    """A real scheduler and real workers on loopback, each worker in a folder of its own."""

    def __init__(self, folder):
        self.folder, self.workers = folder, []
        file = folder / "scheduler.json"
        self.scheduler = spawn(
            *("--host", "127.0.0.1", "--port", 0, "--no-dashboard", "--scheduler-file", file),
            *("--dashboard-address", "127.0.0.1:0"),
            module="distributed.cli.dask_scheduler",
            **QUIET,
        )
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = distributed.Client(self.address, set_as_default=False)

    def scale(self, count):
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) > count:
            self.kill(self.workers[-1].pid)
        while len(self.workers) < count:
            arguments = ("--host", "127.0.0.1", "--nthreads", 1, "--no-nanny", "--no-dashboard")
            arguments += ("--dashboard-address", "127.0.0.1:0")
            module = "distributed.cli.dask_worker"
            self.workers += [
                spawn(self.address, *arguments, module=module, cwd=self.folder, **QUIET)
            ]
        wait_for(lambda: len(self.client.nthreads()) == count)

    def kill(self, pid):
        [worker] = [worker for worker in self.workers if worker.pid == pid]
        worker.kill()
        worker.wait()
        self.workers.remove(worker)

    def busy_workers(self):
        pids, tasks = self.client.run(os.getpid), self.client.processing()
        return [pids[address] for address in pids if tasks.get(address)]

    def close(self):
        self.client.close()
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LABCONSOLE_DEVICE_ROOT", str(folder))
        patch.setenv("DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL", "500ms")
        cluster = Dask(folder)
        yield cluster
    cluster.close()


def test_a_lost_workers_run_is_done_again_and_counts_once(dask, new_lab):
    dask.scale(2)
    local = new_lab().run(MEANS, REFIT)
    lab = new_lab()
    lab.start_halted(MEANS, REFIT, cluster=dask.address, save_models="kept", meter=MeterSettings())
    wait_for(lambda: lab.heard(ev.RunEnded))  # the other model, side by side with the halted one
    [halted] = dask.busy_workers()
    dask.kill(halted)
    Path("halt").unlink()
    path = lab.finish()
    assert records(path, METRICS) == records(local, METRICS)
    runs = records(path, "SELECT status, segments, host, joules FROM results")
    assert runs == [{"status": "done", "segments": 5, "host": this_machine(), "joules": None}] * 2
    assert "joules are unknown" in column(path, "SELECT message FROM warnings")[0]
    assert len(list(Path("kept").iterdir())) == 2


def test_policies_and_repeats_run_on_a_cluster_as_they_do_here(dask, new_lab):
    dask.scale(2)
    data = DataOptions(protocol="temporal", segment_size=100)
    options = {"data": data, "delay": 1, "retrain": ("drift", "every:2"), "history": ("3",)}
    options |= {"repeats": 2}
    fits = "SELECT variant, segment, retrained, log_loss FROM segments ORDER BY ALL"
    local = records(new_lab().run(REFIT_DRAWING, **options), fits)
    path = new_lab().run(REFIT_DRAWING, cluster=dask.address, **options)
    assert records(path, fits) == local
    assert column(path, "SELECT repeats FROM means") == [2, 2]

    def sizing_a_result_draws():
        from dask.sizeof import sizeof

        before = random.getstate()
        sizeof(list(range(100)))
        return random.getstate() != before

    assert not all(dask.client.run(sizing_a_result_draws).values())  # a worker may have had no run


def test_a_worker_serves_and_audits_with_a_second_meter_and_adds_rounds(dask, lab):
    dask.scale(1)
    meter = MeterSettings("emulated", also="estimate")
    options = {"idle": 0, "serve": (4,), "precision": 1e-9, "max_repeats": 2, "leakage": True}
    path = lab.run(cluster=dask.address, meter=meter, **options)
    assert column(path, "SELECT count(*) FROM leakage WHERE age_from IS NULL") == [1]
    assert column(path, "SELECT repeat FROM results WHERE status = 'done'") == [0, 1]
    assert column(path, "SELECT joules_per_prediction > 0 FROM serving") == [True]
    assert column(path, "SELECT count(DISTINCT run_id) FROM side_by_side WHERE billed") == [2]


def test_a_worker_times_a_run_out(dask, lab):
    dask.scale(1)
    path = lab.run(cluster=dask.address, timeout=0.5, settings={"seconds": 60.0})
    assert "--timeout" in column(path, "SELECT error FROM results")[0]


def test_a_worker_alone_on_its_host_measures_with_its_meter(dask, lab):
    dask.scale(1)
    options = {"meter": MeterSettings("emulated"), "idle": 0.1, "settings": {"seconds": 0.02}}
    path = lab.run(cluster=dask.address, seeds=(1, 2), **options)
    runs = records(path, "SELECT * FROM results")
    assert [run["energy_source"] for run in runs] == ["emulated"] * 2
    assert all(run["joules"] > 0 and run["net_joules"] is not None for run in runs)
    derived = column(path, "SELECT joules FROM results", derive=True)
    assert derived == pytest.approx([run["joules"] for run in runs])


def test_a_worker_that_joins_mid_run_makes_the_joules_unknown(dask, lab):
    dask.scale(1)
    lab.start_halted(cluster=dask.address, meter=MeterSettings("emulated"), idle=0)
    dask.scale(2)
    Path("halt").unlink()
    path = lab.finish()
    assert column(path, "SELECT joules FROM results", derive=True) == [None]
    assert column(path, "SELECT joules FROM results") == [None]


def test_a_worker_whose_meter_goes_leaves_the_runs_resumable(dask, lab):
    dask.scale(1)
    with Emulator(EmulatorSettings(Steady(50)), Path("port").resolve()) as emulator:
        meter = MeterSettings(f"pmd:{Path('port').absolute()}")
        lab.start_halted(cluster=dask.address, seeds=(1, 2), meter=meter, idle=0)
        emulator.unplug()
        Path("halt").unlink()
        assert column(lab.finish(), "SELECT status FROM queue") == ["done", "queued"]
    assert "cannot measure" in lab.heard(ev.RecordingFailed)[0].message


def test_a_killed_client_resumes_and_frees_its_workers(dask, blobs, labconsole):
    dask.scale(2)
    halt = Path("halt").resolve()
    halt.touch()
    options = ("--models", f"{MEANS},{REFIT}", "--cluster", dask.address)
    settings = ("--set", f"{MEANS}.halt_at=0", "--set", f"{MEANS}.halt={halt}")
    client = spawn(
        "run", blobs, *options, *settings, "--meter", "estimate", "--session", "s.duckdb"
    )
    wait_for(Path("halt.reached").exists)
    wait_for(lambda: column("s.duckdb", "SELECT status FROM results") == ["done"])
    client.kill()
    client.communicate()
    wait_for(
        lambda: (
            not any(dask.client.run(lambda dask_worker: len(dask_worker.state.executing)).values())
        )
    )
    halt.unlink()
    assert "--cluster" in labconsole("run", "--resume", "s.duckdb", *options[:2]).err
    runs = labconsole("run", "--resume", "s.duckdb", *options, "--format", "json").json()
    assert [(run["status"], run["energy_source"]) for run in runs] == [("done", "estimate")] * 2
    assert all(run["joules"] > 0 for run in runs)


def test_a_run_on_a_worker_can_be_skipped(dask, lab):
    dask.scale(2)
    lab.start_halted(MEANS, REFIT, cluster=dask.address)
    lab.runner.skip(1)
    assert column(lab.finish(), "SELECT status FROM queue") == ["cancelled", "done"]


def test_trials_are_spread_over_the_workers(dask, blobs, labconsole):
    dask.scale(2)
    options = ("--model", "lightgbm", "--set", "lightgbm.rounds=5", "--session", "s.duckdb")
    assert labconsole("tune", blobs, *options, "--trials", 4, "--cluster", dask.address).status == 0
    assert column("s.duckdb", "SELECT state FROM trials") == ["complete"] * 4
    assert column("s.duckdb", "SELECT joules FROM results") == [None]
    assert "trials: 4" in Path("tuning/blobs.yaml").read_text()


def test_a_local_cluster_listens_on_loopback_only(blobs):
    Path("halt").touch()
    options = ("--models", MEANS, "--set", f"{MEANS}.halt_at=0", "--cluster", "local")
    process = spawn("run", blobs, *options, "--workers", 1)
    wait_for(Path("halt.reached").exists)
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    sockets = [each for member in family for each in member.net_connections()]
    Path("halt").unlink()
    assert "Answer:" in process.communicate()[0]
    assert process.returncode == 0
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


def test_a_local_cluster_admits_only_the_holder_of_its_key():
    with ExitStack() as stack:
        local = joining._start_local(Plan(workers=1), stack)
        [nanny] = local.workers.values()
        stranger = distributed.Security.temporary()
        for address in (local.scheduler_address, nanny.address, nanny.worker_address):
            assert address.startswith("tls://127.0.0.1:")
            asyncio.run(joining._check_reachable(address, local.security))
            with pytest.raises(Exception, match=r"(?i)certificate|TLS"):
                asyncio.run(joining._check_reachable(address, stranger))
        page = HTTPConnection("127.0.0.1", local.scheduler.http_server.port)
        stack.callback(page.close)
        page.request("GET", "/json/identity.json")
        assert page.getresponse().status == 404


@pytest.mark.parametrize(
    ("given", "contacted"),
    [
        ("tcp://192.0.2.7:8786", None),
        ("scheduler.invalid:8786", None),
        ("ws://scheduler.invalid:8786", None),
        ("tcp://[2001:db8::7]:8786", None),
        ("tcp://127.0.0.1.invalid:8786", None),
        ("insecure:tcp://192.0.2.7:8786", "tcp://192.0.2.7:8786"),
        *((safe, safe) for safe in ("tls://scheduler.invalid:1", "localhost:1", "tcp://[::1]:1")),
    ],
)
def test_plain_text_beyond_loopback_must_be_insisted_on(monkeypatch, given, contacted):
    asked = []

    async def connect_to_nothing(address, security):
        asked.append(address)
        raise OSError("this test connects to nothing")

    monkeypatch.setattr(joining, "_check_reachable", connect_to_nothing)
    with pytest.raises(LabError) as refusal:
        joining.join_cluster(Plan(cluster=given))
    assert asked == ([contacted] if contacted else [])
    assert (f"--cluster insecure:{given}" in str(refusal.value)) == (not contacted)


def test_a_remote_workers_profiler_is_stopped_before_it_measures(dask, lab):
    def profiling(dask_worker):
        return dask_worker.periodic_callbacks["profile"].is_running()

    dask.scale(0)
    dask.scale(1)
    assert list(dask.client.run(profiling).values()) == [True]
    lab.run(cluster=f"insecure:{dask.address}")
    assert list(dask.client.run(profiling).values()) == [False]


def test_a_local_cluster_closes_fully_although_its_worker_will_not_stop():
    local = distributed.LocalCluster(
        n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0", silence_logs=50
    )
    [worker] = [psutil.Process(nanny.pid) for nanny in local.workers.values()]
    worker.suspend()
    joining._stop_local(local)
    assert (local.status.name, worker.is_running()) == ("closed", False)


def test_without_dask_the_install_line_is_given(labconsole, blobs, monkeypatch):
    monkeypatch.setattr("labconsole.libraries.find_spec", lambda _: None)
    reply = labconsole("run", blobs, "--models", MEANS, "--cluster", "local")
    assert (reply.status, "pip install -e '.[cluster]'" in reply.err) == (2, True)
    assert not Path("sessions").exists()


def test_an_absent_scheduler_is_named(labconsole, blobs, monkeypatch):
    monkeypatch.setattr(joining, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        reply = labconsole("run", blobs, "--models", MEANS, "--cluster", address)
    assert (reply.status, address in reply.err) == (2, True)
    assert not Path("sessions").exists()
