import csv
import json
import random
import shlex
import signal
import sys
from pathlib import Path

import duckdb
import psutil
import pytest

from tests.support import PATIENCE, column, records, spawn, wait_for

CHEAP, COSTLY = "echo 1 >> spent", "echo 4 >> spent"


@pytest.fixture
def compare(labconsole, monkeypatch):
    """Each command states its CPU seconds, so that no verdict depends on the machine."""
    (spent := Path("spent").absolute()).touch()

    def stated_seconds():
        noise = random.Random(0)
        return sum(int(line) * noise.gauss(1, 0.02) for line in spent.read_text().split())

    def run(*arguments, session="c.duckdb"):
        return labconsole("compare", "--meter", "estimate", "--session", session, *arguments)

    monkeypatch.setattr("labconsole.power.sampling.estimate.work_seconds", stated_seconds)
    return run


def test_each_command_is_billed_its_own_cpu_time():
    def spin(seconds):
        code = f"import time\nwhile time.process_time() < {seconds}: pass"
        return shlex.join([sys.executable, "-IS", "-c", code])

    options = ("--repeats", 5, "--meter", "estimate", "--core-watts", 1, "--session", "c.duckdb")
    names = ("--name", "less", "--name", "more")  # A masked command sorts by its digest.
    spawn("compare", spin(0.05), spin(0.15), *names, *options).communicate(timeout=PATIENCE)
    # The least, since a disturbance only adds.
    least = column("c.duckdb", "SELECT min(joules) FROM results GROUP BY model ORDER BY model")
    assert least == pytest.approx([0.065, 0.165], abs=0.025)


def test_the_costlier_command_is_found_and_fails_the_gate(compare):
    reply = compare(CHEAP, COSTLY, "--repeats", 6, "--fail-above", "5%", "--format", "json")
    first, second = json.loads(reply.out)
    assert reply.status == 3
    assert (first["command"], first["ratio"], first["verdict"]) == (CHEAP, 1, "reference")
    assert (second["runs"], second["verdict"], second["energy_source"]) == (6, "higher", "estimate")
    assert 3 < second["ratio_low"] < second["ratio"] < second["ratio_high"] < 5
    assert second["ratio"] == pytest.approx(second["joules"] / first["joules"])
    assert "estimated, not measured" in reply.err
    means = {row["variant"]: row for row in records("c.duckdb", "SELECT * FROM means")}
    for name in ("joules", "joules_low", "joules_high", "seconds_high"):
        assert means[COSTLY][name] == pytest.approx(second[name])


def test_a_replay_and_a_report_give_the_names_and_the_ratio_of_compare(compare, labconsole):
    names = ("--name", "lean", "--name", "full")
    _, full = compare(CHEAP, COSTLY, *names, "--repeats", 5, "--format", "json").json()
    replay = labconsole("--replay", "c.duckdb", "--verbose").out
    assert "Means, with 95% intervals" in replay
    assert replay.splitlines()[-1].startswith("Answer: lean is the cheapest")
    assert labconsole("report", "c.duckdb", "--out", "out").status == 0
    opening, _, rest = Path("out/index.html").read_text().partition("</header>")
    assert f"full takes {full['ratio_low']:.2f} to {full['ratio_high']:.2f} times" in rest
    assert 'id="table-command_means"' in opening


def test_rounds_are_interleaved_and_only_the_commands_are_measured(compare):
    commands = [f"echo {letter} >> log; echo noise" for letter in "ab"]
    options = ("--prepare", "echo p >> log", "--name", "[/x]", "--name", "b")
    reply = compare(*commands, "--repeats", 30, *options)
    log = Path("log").read_text().split()
    assert log[::2] == ["p"] * 62
    assert set(zip(log[1::4], log[3::4], strict=True)) == {("a", "b"), ("b", "a")}
    assert column("c.duckdb", "SELECT count(*) FROM phases") == [60]
    assert (reply.status, reply.out.count("noise")) == (0, 2)
    assert "#1  [/x]: echo a" in reply.out
    assert "estimated energy" in reply.out


def test_precision_stops_early_or_says_where_it_gave_up(compare):
    loose = compare(COSTLY, "--precision", "20%", "--format", "json").json()
    assert loose[0]["runs"] == 5
    options = ("--precision", "0.01%", "--repeats", 2, "--max-repeats", 4, "--format", "csv")
    reply = compare(CHEAP, CHEAP, *options, session="tight.duckdb")
    assert [row["runs"] for row in csv.DictReader(reply.out.splitlines())] == ["4", "4"]
    assert reply.err.count("--precision 0.01% was not reached in 4 repeats") == 2


def test_a_failing_command_is_named_and_gets_no_verdict(compare):
    late = "[ -e once ] && { echo broken >&2; exit 7; }; touch once"
    options = ("--timeout", 1, "--repeats", 3, "--warmup", 0, "--format=json")
    reply = compare("true", late, "sleep 50", ":", *options)
    rows = json.loads(reply.out)
    assert reply.status == 1
    assert [(row["runs"], row["error"]) for row in rows] == [
        (3, None),
        (1, "exit status 7"),
        (0, "not finished within 1 s"),
        (3, None),
    ]
    assert (rows[1]["ratio"], rows[1]["verdict"], rows[1]["joules_low"]) == (None, "unclear", None)
    assert "It said: broken" in reply.err
    assert not [p for p in psutil.Process().children(recursive=True) if p.name() == "sleep"]


def test_the_reference_comes_from_an_earlier_session(compare):
    names = ("--name", "costly", "--name", "cheap")
    compare(COSTLY, CHEAP, "--repeats", 8, *names, session="old.duckdb")
    gate = ("--against", "old.duckdb", "--fail-above", "50%", "--repeats", 8, "--format", "json")
    reply = compare(CHEAP, *gate)
    assert [(row["session"], row["verdict"]) for row in reply.json()] == [
        ("old.duckdb", "reference"),
        ("c.duckdb", "lower"),
    ]
    assert "machine differs" not in reply.err
    with duckdb.connect("old.duckdb") as file:
        file.execute("UPDATE openings SET host = 'elsewhere'")
    reply = compare(COSTLY, *gate, "--reference", "cheap", session="d.duckdb")
    assert reply.status == 3
    assert "The machine differs from that of old.duckdb (host another" in reply.err
    reply = compare(COSTLY, *gate, "--core-watts", 1, session="e.duckdb")
    assert (reply.status, Path("e.duckdb").exists()) == (2, False)
    assert "joules do not compare" in reply.err


def test_the_default_reference_is_the_first_command_that_was_given(compare):
    compare(
        *(f"echo {seconds} >> spent" for seconds in range(1, 13)),
        "--repeats",
        2,
        session="o.duckdb",
    )
    reply = compare(COSTLY, "--against", "o.duckdb", "--repeats", 1, "--format", "json")
    assert reply.json()[0]["command"] == CHEAP
    variants = column("o.duckdb", "SELECT variant FROM results ORDER BY run_id")
    assert (
        variants[:12] == [f"echo {seconds} >> spent" for seconds in range(1, 13)] != variants[12:]
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["true", " "], "A command is empty"),
        (["a", "b", "--fail-above", "5"], "such as 5%"),
        (["a", "--fail-above", "5%"], "needs a reference"),
        (["a", "b", "--fail-above", "5%", "--repeats", "1"], "cannot fail"),
        (["a", "b", "--fail-above", "5%", "--meter", "none"], "no joules"),
        (["a", "b", "--name", "x"], "as many --name"),
        (["a", "--prepare", "x", "--prepare", "y"], "one for each"),
        (["a", "--max-repeats", "5"], "limits --precision"),
        (["a", "--against", "absent.duckdb"], "absent.duckdb"),
        (["a", "--reference", "x"], "--against"),
    ],
)
def test_bad_input_is_refused_before_a_file_is_made(labconsole, arguments, cause):
    reply = labconsole("compare", *arguments)
    assert (reply.status, reply.err.count("\n")) == (2, 1)
    assert cause in reply.err
    assert not list(Path().iterdir())


def test_ctrl_c_keeps_what_was_measured_and_stores_no_secret():
    line = "echo >> log; [ $(wc -l < log) -lt 4 ] || { touch begun; sleep 200; }; : --token=hunter2"
    process = spawn("compare", line, "--session", "c.duckdb", "--format", "json")
    wait_for(Path("begun").exists)
    process.send_signal(signal.SIGINT)
    out, _ = process.communicate(timeout=60)
    assert (process.returncode, json.loads(out)[0]["runs"]) == (130, 2)
    assert column("c.duckdb", "SELECT status FROM results") == ["done", "done", "interrupted"]
    assert "hunter2" not in out + str(records("c.duckdb", "SELECT * FROM runs"))
