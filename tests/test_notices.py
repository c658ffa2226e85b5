"""Warnings are records: they are stored with their fields, and merged by those."""

import json
import shutil
import subprocess
import sys
from dataclasses import asdict
from string import Formatter

import pytest

from labconsole.notices import data, meters, runs
from labconsole.notices.base import StoredText, all_types, restore
from labconsole.notices.results import Disturbed
from labconsole.results.notices import merge_warnings, notice_of
from labconsole.session.events import Warned
from tests.support import ROOT, records

SAMPLES = [
    runs.Unbilled(),
    runs.ModelNote("m", "{braces} stay as they are"),
    runs.ModelsLeftOut("d", ("a", "b"), "regression"),
    runs.OtherMachine("old.duckdb", (("host", "a", "b"),)),
    runs.PrecisionMissed("a", 0.05, 20, None, has_joules=True),
    data.RowsDropped(1, "{y}", "label"),
    meters.OfSecondMeter("rapl", meters.SampleGap(0.5, "unplugged")),
    meters.BadReadings("wrong voltage", "EPS1", 9.5, 12.0),
]


def row(notice, variant=None, run_id=None):
    return asdict(Warned.of(0, notice, run_id)) | {"variant": variant, "dataset": "d"}


@pytest.mark.parametrize("notice", SAMPLES, ids=lambda notice: type(notice).__name__)
def test_a_stored_warning_comes_back_as_its_record_whatever_its_text(notice):
    assert restore(notice.kind, "reworded", notice.details()) == notice


@pytest.mark.parametrize(
    "details",
    [
        None,
        "{",
        "[]",
        {"type": "OfALaterRelease"},
        {"type": "Busy", "cores": 1},
        {"type": "Busy", "cores": "many", "during": "run"},
        {"type": "Busy", "cores": 1, "during": "lunch"},
        {"type": "Unbilled"},
    ],
    ids=str,
)
def test_details_that_do_not_fit_leave_the_stored_text(details):
    stored = json.dumps(details) if isinstance(details, dict) else details
    notice = restore("busy", "The old {words}.", stored)
    assert (notice.kind, str(notice), notice.details()) == ("busy", "The old {words}.", None)


def test_every_template_names_only_its_records_fields():
    worded = [cls for cls in all_types().values() if "wording" in vars(cls)]
    assert len(worded) > 40
    for cls in worded:
        names = {name for _, name, _, _ in Formatter().parse(cls.wording) if name}
        assert names <= set(cls.__new__(cls).__dataclass_fields__), cls


def test_the_package_needs_only_the_standard_library():
    code = (
        "import sys; before = set(sys.modules); "
        "from labconsole.notices.base import all_types; all_types(); "
        "print(*{name.split('.')[0] for name in set(sys.modules) - before})"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert set(loaded.stdout.split()) - sys.stdlib_module_names == {"labconsole"}


def test_warnings_merge_if_only_their_numbers_differ_unless_they_are_about_data():
    first, dropped = runs.NotServed(1, "MemoryError"), data.RowsDropped(3, "y", "label")
    merged = merge_warnings(
        [
            row(first, "a", 1),
            row(runs.NotServed(64, "MemoryError"), "b", 2),
            row(runs.NotServed(1, "ValueError"), "c", 3),
            row(dropped),
            row(data.RowsDropped(4, "y", "label")),
        ]
    )
    assert merged[0] == (first, "2 runs (a and b on d)", 1)
    assert [(warning.subject, warning.others) for warning in merged[1:]] == [
        ("c on d", 0),
        ("d", 0),
        ("d", 0),
    ]


def test_a_busy_idle_baseline_is_told_from_a_busy_run_by_its_fields():
    idle = row(runs.Busy(0.9, "idle")) | {"message": "reworded"}
    [merged] = merge_warnings([idle, row(runs.Busy(2.0, "run"), "a", 1)])
    assert merged.notice == Disturbed(("0.90", "2.0"), (("idle", 0), ("run", 1)), True)


def test_an_old_sessions_busy_runs_keep_their_text_and_are_one_entry():
    rows = [row(StoredText("busy", f"{n} cores."), "a", n) | {"disturbed": True} for n in (1, 2)]
    assert merge_warnings(rows, rows) == [(StoredText("busy", "1 cores."), "2 runs (a on d)", 1)]


@pytest.mark.parametrize("name", ["format-1/mid-run", "format-2/commands", "format-2/mid-policy"])
def test_an_older_format_has_the_column_and_no_details(name):
    for path in (ROOT / "tests" / "fixtures").glob(f"{name}.duckdb*"):
        if path.is_file():
            shutil.copy(path, ".")
    counts = records(f"{name.split('/')[1]}.duckdb", "SELECT count(details) AS n FROM warnings")
    assert counts == [{"n": 0}]


def test_no_stored_warning_quotes_a_cell_of_a_feature(labconsole, tmp_path):
    lines = ["mail,size,team,x,y"]
    for n in range(200):
        team = ("SECRET-team", "secret-team", "other")[n % 3]
        lines.append(f"secret{n}@example.org,{n % 7} secrets,{team},{n * 37 % 11},{'ab'[n % 2]}")
    (path := tmp_path / "table.csv").write_text("\n".join(lines))
    assert labconsole("run", path, "--models", "majority", "--session", "s.duckdb").status == 0
    stored = records("s.duckdb", "FROM warnings")
    assert data.ColumnsLeftOut(("mail",), "id") in set(map(notice_of, stored))
    assert "secret" not in str(stored).lower()
