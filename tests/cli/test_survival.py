"""What is left after a recording is killed, hung up on, or runs out of disk."""

import os
import resource
import shutil
import signal
import time
from pathlib import Path

import duckdb
import psutil
import pytest

from tests.experiment.models import MEANS, REFIT
from tests.support import PATIENCE, column, records, spawn, wait_for

MODELS = ("--models", f"{MEANS},{REFIT}")
METRICS = "SELECT model, segment, log_loss, prequential_accuracy, forgetting FROM segments"


@pytest.fixture
def halted(blobs):
    """Starts a run that stays inside its third fit, with its first two segments stored."""
    processes = []

    def start(*options, **popen):
        Path("halt").touch()
        common = ("--segment-size", 100, "--session", "s.duckdb", "--set", f"{MEANS}.halt_at=2")
        processes.append(spawn("run", blobs, *MODELS, *common, *options, **popen))
        wait_for(Path("halt.reached").exists)
        wait_for(lambda: column("s.duckdb", "SELECT segments FROM results") == [2])
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_kill_9_loses_no_segment_and_a_resume_gives_the_unbroken_metrics(halted, labconsole, blobs):
    process = halted("--meter", "emulated", "--idle", 0.1)
    helpers = psutil.Process(process.pid).children(recursive=True)
    assert "still being recorded" in labconsole("--replay", "s.duckdb").out
    assert labconsole("sql", "select status from results", "s.duckdb").out.split()[-1] == "running"
    [seen] = column("s.duckdb", "SELECT count(*) FROM power")
    process.kill()
    process.wait()
    assert helpers
    wait_for(lambda: all(map(has_ended, helpers)))
    assert column("s.duckdb", "SELECT status FROM queue") == ["interrupted", "queued"]
    assert column("s.duckdb", "SELECT count(*) FROM power")[0] >= seen
    assert None not in column("s.duckdb", "SELECT train_joules FROM segments")
    Path("halt").unlink()
    assert labconsole("run", "--resume", "s.duckdb", *MODELS).status == 0
    labconsole("run", blobs, *MODELS, "--segment-size", 100, "--session", "unbroken.duckdb")
    assert records("s.duckdb", METRICS) == records("unbroken.duckdb", METRICS)
    assert column("s.duckdb", "SELECT DISTINCT energy_source FROM segments") == ["emulated"]
    assert column("s.duckdb", "SELECT count(*) FROM phases WHERE phase = 'idle'") == [2]


def test_a_plain_client_tells_running_from_interrupted_by_the_heartbeat(halted):
    process = halted()
    process.kill()
    process.communicate()
    with duckdb.connect(shutil.copy("s.duckdb", "bare.duckdb"), read_only=True) as without_log:
        assert without_log.sql("SELECT count(*) FROM queue").fetchall() == [(2,)]
    with duckdb.connect("s.duckdb") as plain:
        for age, status in ((0, "running"), (60, "interrupted")):
            plain.execute("UPDATE heartbeats SET unix_us = ?", [int((time.time() - age) * 1e6)])
            assert plain.sql("SELECT status FROM results").fetchall() == [(status,)]


@pytest.mark.parametrize(("number", "deaf"), [(signal.SIGINT, False), (signal.SIGTERM, True)])
def test_a_signal_flushes_everything_even_during_a_fit_that_will_not_stop(halted, number, deaf):
    process = halted("--set", f"{MEANS}.deaf={deaf}")
    sent_us = time.time_ns() // 1000
    process.send_signal(number)
    _, err = process.communicate(timeout=PATIENCE)
    assert process.returncode == 128 + number
    assert "--resume s.duckdb" in err
    assert not Path("s.duckdb.wal").exists()
    assert column("s.duckdb", "SELECT status FROM endings") == ["interrupted"]
    last = "SELECT max(s.t_us) - max(o.t_us) + max(unix_us) FROM samples AS s, openings AS o"
    assert column("s.duckdb", last)[0] >= sent_us - 1000


def test_a_run_goes_on_when_its_terminal_closes(halted):
    process = halted(start_new_session=True)
    process.stderr.close()
    process.stderr = None
    os.killpg(process.pid, signal.SIGHUP)  # as a shell passes it on
    Path("halt").unlink()
    assert process.wait(PATIENCE) == 0
    assert column("s.duckdb", "SELECT status FROM endings") == ["done", "done"]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
def test_a_full_disk_stops_the_run_with_one_line_and_loses_nothing_stored(halted, labconsole):
    process = halted("--notify", 'cat > "$LABCONSOLE_EVENT.txt"')
    room = Path("s.duckdb.wal").stat().st_size + 300  # so that a commit is torn
    for child in psutil.Process(process.pid).children():
        resource.prlimit(child.pid, resource.RLIMIT_FSIZE, (room, room))
    _, err = process.communicate(timeout=PATIENCE)
    assert process.returncode == 1
    assert "Traceback" not in err
    assert "the disk is full" in err.splitlines()[-1]
    assert [path.stem for path in Path().glob("*.txt")] == ["stopped"]
    assert "the disk is full" in Path("stopped.txt").read_text()
    assert records("s.duckdb", "SELECT status, segments FROM results") == [
        {"status": "interrupted", "segments": 2}
    ]
    Path("halt").unlink()
    assert labconsole("run", "--resume", "s.duckdb", *MODELS).status == 0
    assert column("s.duckdb", "SELECT segments FROM results") == [5, 5]


def test_a_disk_too_full_to_start_leaves_no_file(blobs):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    process = spawn("run", blobs, *MODELS, "--session", "s.duckdb", preexec_fn=limit)
    _, err = process.communicate(timeout=PATIENCE)
    assert (process.returncode, "the disk is full" in err) == (2, True)
    assert [path.name for path in Path().iterdir()] == ["blobs.csv"]


def test_ctrl_c_cancels_a_query_that_never_ends(halted):
    halted()
    query = spawn("sql", "select sum(hash(range)) from range(1000000000000000)", "s.duckdb")
    wait_for(lambda: psutil.Process(query.pid).cpu_times().user > 1.2)
    query.send_signal(signal.SIGINT)
    assert query.communicate(timeout=PATIENCE) == ("", "")
    assert query.returncode == -signal.SIGINT


def test_a_suspended_run_is_warned_of(halted):
    process = halted()
    process.send_signal(signal.SIGSTOP)
    time.sleep(1.7)
    process.send_signal(signal.SIGCONT)
    wait_for(lambda: records("s.duckdb", "FROM warnings WHERE kind = 'suspended' AND run_id = 1"))
