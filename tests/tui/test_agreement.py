"""One awkward session through the console, the command line, SQL and the report."""

import csv
import re
from pathlib import Path

import pytest

from labconsole.analysis.api import report_tables
from labconsole.cli.results import print_results
from labconsole.session.reading.reader import open_sessions
from tests.support import records
from tests.tui.driving import assert_agrees_with_sql, console
from tests.tui.recorded import Script

FIGURES = [
    f"{name}{end}" for name in ("balanced_accuracy", "joules") for end in ("", "_low", "_high")
]


@pytest.fixture
def awkward():
    """Two wattages of one variant, a failed seed, two row orders, a resume and an interruption."""
    script = Script("estimate")
    shuffled = script.dataset("wine", segments=1)
    in_order = script.dataset("wine", segments=1, order="original")
    for core_watts in (1, 100):
        script.open("estimate", settings=f"core_watts={core_watts}")
        for seed in range(3):
            watts = core_watts * (1 + seed / 50)
            script.finished("linear", shuffled, seed, 0.70 + seed / 100, watts, disturbed=seed == 1)
    for seed in range(2):
        script.finished("imlp", shuffled, seed, 0.90 + seed / 500, 300 + seed)
        script.finished("imlp", in_order, seed, 0.60 + seed / 50, 310 + seed)
        script.finished("mlp", in_order, seed, 0.61 + seed / 50, 900 + seed)
    failed, resumed, interrupted = (script.queue("imlp", shuffled, seed) for seed in (2, 3, 4))
    script.start(failed)
    script.segment(failed, 0, 0.1, watts=5.0)
    script.end(failed, "failed", "ValueError: diverged")
    script.start(resumed)
    script.segment(resumed, 0, 0.2, watts=7.0)
    script.open("estimate", settings="core_watts=100")
    script.start(resumed, attempt=2)
    script.segment(resumed, 0, 0.904, watts=302.0, attempt=2)
    script.end(resumed, attempt=2)
    script.start(interrupted)
    script.segment(interrupted, 0, 0.99, watts=1.0)
    return script.write(Path("awkward.duckdb"), closed=False)


async def test_console_command_line_sql_and_report_agree(awkward, capsys):
    async with console(session=awkward, size=(200, 60)) as user:
        await user.sees("15 runs")
        assert_agrees_with_sql(user.results, awkward)
        await user.press("a", "e")
        pane = user.main.pages.results
        cells = {
            row.label: {
                each.name: pane.table.cell(at, x).text for x, each in enumerate(pane.columns)
            }
            for at, row in enumerate(pane.table.rows)
        }
    with Path("awkward-means.csv").open() as file:
        exported = {row["variant"]: row for row in csv.DictReader(file)}
    shown = {label: [float(row[name]) for name in FIGURES] for label, row in exported.items()}

    # Known from the script: each run also infers for 0.05 s at 35 W.
    assert sorted(row[3] - 1.75 for row in shown.values()) == pytest.approx(
        [1.02, 102, 301, 310.5, 900.5]
    )
    assert sorted(int(row["runs"]) for row in exported.values()) == [2, 2, 3, 3, 3]

    in_sql = records(awkward, "FROM means ORDER BY joules")
    for figures, row in zip(sorted(shown.values(), key=lambda f: f[3]), in_sql, strict=True):
        assert figures == pytest.approx([row[name] for name in FIGURES])

    in_report = report_tables(awkward)["means"].set_index("model")
    assert set(in_report.index) == set(shown)
    for label, figures in shown.items():
        assert figures == pytest.approx([in_report.loc[label, name] for name in FIGURES])

    with open_sessions([awkward]) as sessions:
        print_results(sessions, "table", verbose=True)
    printed = capsys.readouterr().out.partition("Means, with")[2]
    marks = []
    for label, row in cells.items():
        [line] = [line for line in printed.splitlines() if f"  {label}  " in line]
        for name in ("balanced_accuracy", "joules"):
            figure = row[name].strip("★☆ †")
            assert re.search(rf" {re.escape(figure)}\S? \({row[f'{name}_low']}\)", line)
            marks.append(re.match("(★|)", row[name])[1])
    assert set(marks) == {"", "★"}
