"""A plan outlives its terminal, and its user's other processes can reach it."""

import os
import signal
import sys
import termios
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from benchmarks.pseudo_terminal import Terminal
from labconsole.experiment.runner.remote import running_plans
from labconsole.session.files import wal_path
from tests.cli.test_survival import METRICS, has_ended
from tests.experiment.models import MEANS, REFIT
from tests.support import column, records, wait_for
from tests.tui.driving import preferences_of
from tests.tui.gated import CRASHING
from tests.tui.test_terminal import ENVIRONMENT

STATUSES = "SELECT status FROM queue ORDER BY run_id"
NOTIFY = 'cat > "$LABCONSOLE_EVENT.txt"'


def plan_of(*models):
    halting = ("--set", f"{MEANS}.halt_at=2", "--segment-size", "100")
    return ("--models", ",".join(models), *halting, "--meter", "emulated", "--idle", "0.1")


def started_here():
    """Every process that this test has started, whoever its parent now is."""
    processes = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            ours = process.environ().get("XDG_STATE_HOME") == os.environ["XDG_STATE_HOME"]
            if ours and process.pid != os.getpid() and not has_ended(process):
                processes.append(process)
    return processes


@pytest.fixture
def tidy(away_from_home):
    """Kills any process that a failed test leaves."""
    yield
    for process in started_here():
        with suppress(psutil.Error):
            process.kill()


@contextmanager
def halted_console(blobs, *models):
    """A console that stays inside its third fit until the file `halt` is removed."""
    Path("halt").touch()
    preferences_of([blobs]).save()
    options = (*plan_of(*models), "--session", "s.duckdb", "--notify", NOTIFY)
    with Terminal(
        [sys.executable, "-m", "labconsole", *options], (80, 24), ENVIRONMENT
    ) as terminal:
        terminal.wait_for(f"Start {len(models)} runs", 60)
        terminal.press("r")
        wait_for(lambda: terminal.watch(0.1) or Path("halt.reached").exists())
        yield terminal


def test_after_a_hangup_the_plan_ends_with_unbroken_scores_and_leaves_no_process(
    blobs, labconsole, tidy
):
    with halted_console(blobs, MEANS, REFIT) as terminal:
        terminal.hang_up()
        os.killpg(terminal.process.pid, signal.SIGHUP)  # as a shell passes it on
        terminal.wait_for_exit(60)
    assert column("s.duckdb", STATUSES) == ["running", "queued"]
    assert len(started_here()) >= 3  # the supervisor, the worker and the sampler
    Path("halt").unlink()
    wait_for(lambda: not started_here())
    assert column("s.duckdb", "SELECT [status, attempts::TEXT] FROM queue") == [["done", "1"]] * 2
    assert not wal_path(Path("s.duckdb")).exists()
    assert None not in column("s.duckdb", "SELECT train_joules FROM segments")
    unbroken = labconsole("run", blobs, *plan_of(MEANS, REFIT), "--session", "unbroken.duckdb")
    assert unbroken.status == 0
    assert records("s.duckdb", METRICS) == records("unbroken.duckdb", METRICS)
    assert MEANS in Path("ended.txt").read_text().splitlines()[-1]


def test_a_plan_left_running_gives_the_shell_back_and_survives_a_crash(blobs, tidy):
    with halted_console(blobs, MEANS, CRASHING, REFIT) as terminal:
        terminal.press("q")
        terminal.wait_for("Leave it running", 60)
        terminal.press("l")
        assert terminal.wait_for_exit(60) == 0
        assert termios.tcgetattr(terminal.slave) == terminal.modes_before
        device = os.ttyname(terminal.slave)
        held = [fd for p in started_here() for fd in Path(f"/proc/{p.pid}/fd").iterdir()]
        assert held and device not in map(os.path.realpath, held)
    Path("halt").unlink()
    wait_for(lambda: not started_here())
    assert column("s.duckdb", STATUSES) == ["done", "failed", "done"]
    assert "SIGSEGV" in Path("failed.txt").read_text()
    assert Path("ended.txt").exists()


def test_the_next_console_follows_pauses_and_stops_the_plan(blobs, labconsole, tidy):
    with halted_console(blobs, MEANS, REFIT) as terminal:
        terminal.hang_up()
        terminal.wait_for_exit(60)
    [plan] = running_plans()
    assert plan.entry.parent.stat().st_mode & 0o077 == 0
    with Terminal([sys.executable, "-m", "labconsole"], (80, 24), ENVIRONMENT) as terminal:
        terminal.wait_for("Follow s.duckdb", 60)
        terminal.press("2")
        terminal.wait_for("plan paused", 60)
        terminal.watch(1.5)  # The plan looks for requests twice a second.
        Path("halt").unlink()
        wait_for(lambda: column("s.duckdb", "SELECT segments FROM results") == [3])
        terminal.watch(1.5)
        assert column("s.duckdb", "SELECT segments FROM results") == [3]
        assert "paused" in labconsole("sessions").out
        terminal.press("C")
        terminal.wait_for("Let it go on", 60)
        terminal.press("2")
        wait_for(lambda: terminal.watch(0.1) or not running_plans())
        terminal.press("q")
        assert terminal.wait_for_exit(60) == 0
    wait_for(lambda: not started_here())
    assert column("s.duckdb", STATUSES) == ["interrupted", "queued"]
    assert not Path("ended.txt").exists()


def test_the_end_rings_the_bell_and_an_idle_console_ends_with_its_terminal(blobs, tidy):
    with halted_console(blobs, MEANS, REFIT) as terminal:
        terminal.wait_for("]2;labconsole: 0 of 2 runs\x07", 60)
        Path("halt").unlink()
        terminal.wait_for("]2;labconsole: finished\x07", 60)
        wait_for(
            lambda: (
                terminal.watch(0.1)
                or terminal.output.count(b"\x07") > terminal.output.count(b"]2;")
            )
        )
        terminal.hang_up()
        assert terminal.wait_for_exit(60) == 129
    assert not started_here()
