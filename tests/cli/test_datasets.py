import csv
import json

import pytest
from click.testing import CliRunner

from labconsole.cli.datasets import command
from labconsole.data.sources import catalogue
from labconsole.errors import LabError
from tests.data import openml_server
from tests.data.tables import as_text, sample_rows, save


@pytest.fixture(autouse=True)
def server(monkeypatch):
    with openml_server.serve(monkeypatch) as running:
        yield running


def datasets(*arguments):
    return CliRunner().invoke(command, arguments, catch_exceptions=False)


def listing():
    return {row["name"]: row for row in json.loads(datasets("--format", "json").stdout)}


def test_the_catalogue_is_listed_with_no_network(server):
    rows = listing()
    assert len(rows) == 40
    assert rows["diabetes"]["classes"] == 0
    assert "regression" in rows["diabetes"]["note"]
    assert rows["phoneme"] == {
        "name": "phoneme",
        "task_id": 9952,
        "rows": 5404,
        "features": 5,
        "classes": 2,
        "segments": 8,
        "cached": False,
        "note": "",
    }
    assert ["phoneme", "5404", "2"] in [line.split() for line in datasets().stdout.splitlines()]
    table = [line.split() for line in datasets("--verbose").stdout.splitlines()]
    assert ["phoneme", "9952", "5404", "5", "2", "8", "no"] in table
    assert server.requests == []


def test_fetch_fills_the_cache_and_goes_on_past_a_missing_task(server):
    server.add_task(9952)
    with pytest.raises(LabError, match=r"^wilt: OpenML has no task 146820.*1 of 2 tasks"):
        datasets("--fetch", "wilt", "phoneme")
    assert (listing()["phoneme"]["cached"], listing()["wilt"]["cached"]) == (True, False)
    server.requests.clear()
    assert json.loads(datasets("--fetch", "phoneme", "--format", "json").stdout)[0]["rows"] == 90
    assert server.requests == []


def test_fetch_alone_takes_the_whole_suite(server, monkeypatch):
    monkeypatch.setattr(catalogue, "TASKS", catalogue.TASKS[:3])
    for task in catalogue.TASKS:
        server.add_task(task.task_id)
    datasets("--fetch")
    assert [row["cached"] for row in listing().values()] == [True] * 7


def test_fetch_stops_at_a_silent_server(server, monkeypatch):
    server.silent = True
    monkeypatch.setenv("OPENML_TIMEOUT", "0.2")
    with pytest.raises(LabError, match=r"^wilt: .*timed out.*0 of 36 tasks"):
        datasets("--fetch")


@pytest.mark.parametrize("status", [429, 503])
def test_fetch_stops_at_an_outage(server, status):
    first = f"{openml_server.API}/task/{catalogue.TASKS[0].task_id}"
    server.replies[first] = status, b"<html><body>Back soon</body></html>"
    with pytest.raises(LabError, match=rf"HTTP status {status}.*0 of 36 tasks"):
        datasets("--fetch")
    assert server.requests == [first]


def test_a_file_is_described_with_the_data_options():
    rows = [[*row, f"tree{number}"] for number, row in enumerate(sample_rows())]
    rows[0][5] = None
    save(as_text(rows, ["[/x]", "count", "weight", "town", "member", "Kind", "id"], delimiter=";"))
    shown = datasets("table.csv", "--target", "kind", "--drop", "count", "--segment-size", "50")
    for fact in (
        "table: 119 rows, 1 more dropped",
        "Kind, 3 classes: ash = ",
        "2 columns: [/x], weight",
        "2 columns: town, member",
        "2 columns: count, id",
        "2 segments of 50 to 51 rows, original order; 18 test rows",
        "semicolons between cells; header on line 1",
    ):
        assert fact in shown.stdout
    assert "Warning: Left out 'id'" in shown.stderr


def test_summaries_for_scripts():
    found = json.loads(datasets("digits", "drift", "--format", "json").stdout)
    assert [(each["name"], each["generated"]) for each in found] == [("digits", 0), ("drift", 1)]
    (row,) = csv.DictReader(datasets("digits", "--format", "csv").stdout.splitlines())
    assert json.loads(row["segment_sizes"]) == found[0]["segment_sizes"] == [509, 509, 509]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.csv"], "no file or dataset"),
        (["--fetch", "digits"], "not an OpenML task"),
        (["--target", "y"], "Name one"),
    ],
)
def test_bad_input_is_refused(arguments, cause):
    with pytest.raises(LabError, match=cause):
        datasets(*arguments)
