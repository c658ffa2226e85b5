"""The console as a process on a pseudo-terminal."""

import signal
import subprocess
import sys
import termios
from pathlib import Path

import pytest

from benchmarks.pseudo_terminal import Terminal
from labconsole.session.files import list_sessions, wal_path
from labconsole.session.reading.reader import open_sessions
from tests.support import column, wait_for
from tests.tui.driving import preferences_of
from tests.tui.gated import CRASHING, STUCK

ROOT = str(Path(__file__).resolve().parents[2])
ENVIRONMENT = {"PYTHONPATH": ROOT, "LABCONSOLE_LOG": "log"}
RUNS = "SELECT [model, status, error] FROM queue ORDER BY run_id"


def test_the_first_frame_needs_nothing_heavy():
    heavy = {"numpy", "duckdb", "plotext", "pandas", "pyarrow", "torch", "sklearn"}
    heavy |= {"labconsole.tui.dialogs.form", "labconsole.tui.choose.dataset_dialog"}
    script = f"import sys, labconsole.tui.app; print(sorted({heavy} & set(sys.modules)))"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert loaded.stdout == "[]\n"


@pytest.mark.parametrize("way_out", ["quit", "SIGTERM"])
def test_a_stuck_fit_keeps_neither_the_shell_nor_the_recording(way_out):
    preferences_of(models=[STUCK]).save()
    with Terminal([sys.executable, "-m", "labconsole"], (80, 24), ENVIRONMENT) as terminal:
        terminal.wait_for("Start 1 run", 60)
        terminal.press("r")
        terminal.wait_for("epoch 1", 60)
        assert b"scribble" not in terminal.output
        wait_for(lambda: "scribblescribblescribble by Python" in Path("log").read_text())
        if way_out == "SIGTERM":
            terminal.process.send_signal(signal.SIGTERM)
        else:
            terminal.press("q")
            terminal.wait_for("Quit now", 60)
            terminal.press("y")
        status = terminal.wait_for_exit(60)  # the fit would take ten minutes
        assert status == {"quit": 0, "SIGTERM": 143}[way_out]
        assert termios.tcgetattr(terminal.slave) == terminal.modes_before
        assert b"\x1b[?1049l" in terminal.output
    [path] = list_sessions()
    assert not wal_path(path).exists()
    with open_sessions([path]) as sessions:
        assert sessions.query("SELECT status FROM endings").rows == [("interrupted",)]


def test_the_options_of_run_override_the_remembered_choices():
    preferences_of(models=[STUCK]).save()
    options = "--models linear --seeds 3,4 --meter none --session mine.duckdb --set linear.C=2"
    with Terminal([sys.executable, "-m", "labconsole", *options.split()], (80, 24), {}) as terminal:
        terminal.wait_for("Start 2 runs", 60)
        terminal.press("r")
        terminal.wait_for("mine", 60)
        wait_for(lambda: column("mine.duckdb", "SELECT status FROM queue") == ["done"] * 2)
    runs = column(
        "mine.duckdb", "SELECT [variant, seed::TEXT, energy_source] FROM results ORDER BY seed"
    )
    assert runs == [["linear (C=2.0)", seed, "none"] for seed in "34"]


def test_a_session_that_exists_is_opened_and_left_as_it_is(comparison):
    before, command = comparison.read_bytes(), ["-m", "labconsole", "--session", str(comparison)]
    with Terminal([sys.executable, *command], (80, 24), {}) as terminal:
        terminal.wait_for("7 of 7 runs", 60)
    assert comparison.read_bytes() == before


def test_a_crash_gives_the_terminal_back_and_a_second_one_is_the_last():
    preferences_of(models=[CRASHING, "majority"]).save()
    starts = [("Start 2 runs", "r"), ("Crashing was cut short", "y")]
    for shown, key in starts:
        with Terminal([sys.executable, "-m", "labconsole"], (80, 24), ENVIRONMENT) as terminal:
            terminal.wait_for(shown, 60)
            terminal.press(key)
            assert terminal.wait_for_exit(90) == 1
            assert termios.tcgetattr(terminal.slave) == terminal.modes_before
            assert b"SIGSEGV" in terminal.output.rpartition(b"\x1b[?1049l")[2]
    with Terminal([sys.executable, "-m", "labconsole"], (80, 24), ENVIRONMENT) as terminal:
        terminal.wait_for("Failed runs are left out", 60)
        terminal.press("y")
        terminal.wait_for("2 of 2 runs", 90)
    [path] = list_sessions()
    assert [run[1] for run in column(path, RUNS)] == ["failed", "done"]


def test_a_fit_that_outlasts_the_time_limit_fails_and_the_console_goes_on():
    preferences_of(models=[STUCK, "majority"], timeout=1.5).save()
    with Terminal([sys.executable, "-m", "labconsole"], (80, 24), ENVIRONMENT) as terminal:
        terminal.wait_for("Start 2 runs", 60)
        terminal.press("r")
        terminal.wait_for("2 of 2 runs", 90)
        terminal.wait_for("Finished", 90)
        terminal.press("q")
        assert terminal.wait_for_exit(60) == 0
    [path] = list_sessions()
    stuck, majority = column(path, RUNS)
    assert (stuck[1], majority[1]) == ("failed", "done")
    assert "--timeout" in stuck[2]
