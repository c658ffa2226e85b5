"""A user's own training loop is recorded from a callback, a decorator or a notebook."""

import subprocess
import sys
import time
from pathlib import Path

import pytest
from jupyter_client.manager import KernelManager

import labconsole as package
from labconsole.analysis.api import write_report
from tests.support import column, records
from tests.tui.driving import console

FILE = "loop.duckdb"


def work():
    until = time.process_time() + 0.02
    while time.process_time() < until:
        pass


@pytest.mark.parametrize("in_segments", [False, True])
async def test_phases_curves_and_the_energy_spent_are_shown(labconsole, capsys, in_segments):
    recording = package.record(FILE, meter="estimate").start()
    for epoch in range(8):
        segment = recording.segment().start() if in_segments else None
        forward = recording.phase("forward").start()
        work()
        forward.stop()
        with recording.phase("backward"):
            work()
        recording.log(reward=-10.0 * (8 - epoch))
        if segment:
            segment.stop()
    recording.stop()
    assert FILE in capsys.readouterr().err
    assert forward.joules > 0
    [joules] = column(FILE, "SELECT sum(joules) FROM phases WHERE phase = 'forward'")

    replay = labconsole("--replay", FILE, "--intensity", 250).out
    assert all(words in replay for words in ("By phase", "reward ▁▂▃▄▅▆▇█", "kWh", "CO2e"))
    tables = package.report_tables(FILE, intensity=250)
    assert list(tables["phases"]["times"]) == [8, 8]
    assert tables["phases"]["joules"][0] == pytest.approx(joules)
    [spent] = tables["spent"].to_dict("records")
    assert spent["kwh"] * 3.6e6 == pytest.approx(recording.total.joules)
    assert spent["g_co2e"] == pytest.approx(250 * spent["kwh"])
    if in_segments:
        write_report(FILE, "report", figures="logged")
        assert len(Path("report/figures/logged.csv").read_text().splitlines()) == 9

    async with console(session=Path(FILE), size=(160, 50)) as user:
        await user.sees("forward ×8")
        pane = user.main.pages.progress
        assert [y for _, y in pane.accuracy.figure.marks[0].points] == list(range(-80, 0, 10))
        assert pane.energy.figure.marks[0].points[-1][1] == pytest.approx(joules)


def test_a_decorated_function_has_one_file_and_one_idle():
    recording = package.record(meter="emulated", idle=0.2)

    @recording
    def fit(depth):
        recording.log(depth=depth)
        return fit(depth - 1) if depth else "fitted"

    assert [fit(1) for _ in range(10)] == ["fitted"] * 10
    with pytest.raises(TypeError):
        fit()
    recording.stop()
    [path] = Path("sessions").glob("*.duckdb")
    assert records(path, "SELECT model, runs FROM means") == [{"model": "fit", "runs": 10}]
    assert column(path, "SELECT count(*) FROM phases WHERE phase = 'idle'") == [1]
    assert column(path, "SELECT joules FROM spent") == pytest.approx(
        column(path, "SELECT sum(joules) FROM phases")
    )


def test_a_program_that_crashes_before_stop_leaves_no_finished_run():
    program = f"import labconsole; labconsole.record({FILE!r}).start().phase('a').start(); 1 / 0"
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert FILE in ended.stderr.splitlines()[-1]
    assert column(FILE, "SELECT status FROM results") == ["interrupted"]
    assert column(FILE, "SELECT phase FROM phases WHERE joules NOT NULL") == ["total", "a"]


def test_the_public_names_are_listed():
    assert set(package.__all__) <= set(dir(package))


def test_a_notebook_without_widgets_records_and_reports():
    cell = f"""
import sys
sys.modules["ipywidgets"] = None
import labconsole
with labconsole.record({FILE!r}, meter="estimate"):
    sum(range(10**6))
assert len(labconsole.report_tables({FILE!r})["commands"]) == 1
"""
    kernel = KernelManager(transport="ipc")
    kernel.start_kernel()
    client, messages = kernel.client(), []
    try:
        client.start_channels()
        client.wait_for_ready(90)
        reply = client.execute_interactive(cell, timeout=90, output_hook=messages.append)
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
    assert reply["content"]["status"] == "ok", reply["content"]
    assert any(FILE in message["content"].get("text", "") for message in messages)


def test_compare_runs_each_value_of_a_list(labconsole):
    quick = ("--meter", "estimate", "--repeats", 1, "--warmup", 0, "--format", "json")
    lists = ("-L", "threads", "1,2,4", "-L", "size", "8,9")
    rows = labconsole(
        "compare", *lists, "touch {threads}-{size} # {x}", "--name", "t{threads}", *quick
    )
    assert [row["name"] for row in rows.json()][:3] == ["t1 size=8", "t1 size=9", "t2 size=8"]
    assert len(list(Path().glob("[124]-[89]"))) == 6
    assert labconsole("compare", *lists, "true {threads}", *quick).status == 2
