import csv
from pathlib import Path

import pytest

from labconsole.cli.main import main
from tests.analysis.synthetic import SyntheticSession


@pytest.fixture
def labconsole(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        return (stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    with SyntheticSession(tmp_path_factory.mktemp("report") / "s.duckdb") as made:
        for name in ("distance, km", "other"):
            dataset = made.dataset(name, 1)
            for model, joules in (("imlp", 10), ("mlp", 40), ("svm", 5)):
                made.run(dataset, model, joules=joules)
    return made.path


def test_the_options_reach_the_tables_and_the_page_s_path_is_printed(session, labconsole):
    before = session.read_bytes()
    options = ["--reference", "mlp", "--alpha", 10, "--net", "--models", "imlp,mlp"]
    status, out, errors = labconsole(
        "report",
        session,
        "--out",
        "a/b",
        *options,
        "--tables",
        "savings",
        "--datasets",
        "distance, km",
    )
    assert status == 0, errors
    assert out == "a/b/index.html\n"
    assert "Net of idle power. Inference counts 10 times." in Path("a/b/index.html").read_text()
    [row] = csv.DictReader(Path("a/b/tables/savings.csv").read_text().splitlines())
    assert (row["model"], row["reference"], row["datasets"]) == ("imlp", "mlp", "1")
    assert float(row["energy_saved"]) == pytest.approx(1 - (10 + 10) / (40 + 10))
    assert session.read_bytes() == before


def test_a_missing_file_is_one_line_and_makes_no_folder(session, labconsole):
    status, out, errors = labconsole("report", session, "absent.duckdb", "--out", "report")
    assert (status, out) == (2, "")
    assert len(errors.splitlines()) == 1
    assert "no file absent.duckdb" in errors
    assert not list(Path().iterdir())
