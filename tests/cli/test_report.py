import csv
import subprocess
import sys
from pathlib import Path

import pytest

from labconsole.analysis.api import report_tables
from tests.analysis.made_up import MadeUpSession


def labconsole(*arguments):
    command = [sys.executable, "-m", "labconsole", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    with MadeUpSession(tmp_path_factory.mktemp("report") / "s.duckdb") as made:
        for name in ("distance, km", "other"):
            dataset = made.dataset(name, 1)
            for model, joules in (("imlp", 10), ("mlp", 40), ("svm", 5)):
                made.run(dataset, model, joules=joules)
    return made.path


def test_the_options_reach_the_tables_and_the_page_s_path_is_printed(session):
    before = session.read_bytes()
    options = ["--reference", "mlp", "--alpha", 10, "--net", "--models", "imlp,mlp"]
    done = labconsole("report", session, "--out", "a/b", *options, "--dataset", "distance, km")
    assert done.returncode == 0, done.stderr
    assert done.stdout == "a/b/index.html\n"
    assert "Net of idle power. Inference counts 10 times." in Path("a/b/index.html").read_text()
    [row] = csv.DictReader(Path("a/b/tables/savings.csv").read_text().splitlines())
    assert (row["model"], row["reference"], row["datasets"]) == ("imlp", "mlp", "1")
    assert float(row["energy_saved"]) == pytest.approx(1 - (10 + 10) / (40 + 10))
    assert {path.stem for path in Path("a/b/tables").glob("*.csv")} == set(
        report_tables(session, models=["imlp", "mlp"], datasets=["distance, km"])
    )
    assert session.read_bytes() == before


def test_a_missing_file_is_one_line_and_makes_no_folder(session):
    done = labconsole("report", session, "absent.duckdb", "--out", "report")
    assert (done.returncode, done.stdout) == (2, "")
    assert len(done.stderr.splitlines()) == 1
    assert "no file absent.duckdb" in done.stderr
    assert not list(Path().iterdir())
