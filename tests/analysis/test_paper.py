"""The bare `tabular` for a paper."""

import shutil
import subprocess
from pathlib import Path

import pytest

from labconsole.analysis.api import paper_table
from labconsole.errors import LabError
from tests.analysis.synthetic import SyntheticSession

AWKWARD = "[x] $a_b$ & 50% \\input{y}"


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    """The seeds move both datasets alike, so the deviation is 0.01, whatever the datasets' gap."""
    with SyntheticSession(tmp_path_factory.mktemp("paper") / "s.duckdb", "estimate") as made:
        for name, level in (("easy_1", 0.9), ("hard", 0.7)):
            dataset = made.dataset(name, 1)
            for seed in range(3):
                made.run(dataset, "imlp", level + (seed - 1) / 100, 9 + seed, seed=seed)
                made.run(dataset, AWKWARD, level - 0.2, 99, seed=seed)
            made.run(dataset, "svm", status="failed", finished=0)
        for name in ("load", "price"):
            made.run(made.dataset(name, 1, classes=0), "mlp", -0.5, retrain="every:2")
    return made.path


def rows_of(latex):
    lines = (line.removesuffix(r" \\") for line in latex.splitlines() if " & " in line)
    return {cells[0]: cells[1:] for cells in (line.split(" & ") for line in lines)}


def test_a_cell_is_a_mean_with_its_deviation_over_the_seeds(session, labconsole):
    words = ("--columns", "Energy,balanced_accuracy", "--datasets", "easy_1,hard")
    reply = labconsole("table", str(session), *words)
    rows = rows_of(reply.out)
    assert rows["Model"] == ["Estimated energy (J)", "Balanced accuracy"]
    assert rows["imlp"][0].endswith(r" $\pm$ 1.0")
    assert rows["imlp"][1] == r"\textbf{0.800} $\pm$ 0.010"
    assert rows["svm {[}failed{]}"] == ["--", "--"]
    assert reply.out.count(r"\begin") == 1
    assert r"\caption" not in reply.out


def test_tasks_stand_in_blocks_and_datasets_can_be_the_rows(session):
    assert rows_of(paper_table(session))["mlp {[}retrain every:2{]}"][:2] == ["--", "$-$0.500"]
    rows = rows_of(paper_table(session, "balanced_accuracy", by_dataset=True))
    cells = dict(zip(rows["Dataset"], rows[r"easy\_1"], strict=True))
    assert (cells["imlp"], cells["svm"]) == (r"\textbf{0.900} $\pm$ 0.010", "failed")


@pytest.mark.parametrize(
    ("column", "cause"),
    [("joule", "Did you mean 'joules'"), ("rmse", "--by-dataset"), ("netscore_r2", "skip fits")],
)
def test_a_column_that_cannot_be_given_is_refused(session, column, cause):
    with pytest.raises(LabError, match=cause):
        paper_table(session, [column])


def test_commands_have_their_energy_and_time():
    with SyntheticSession("s.duckdb") as made:
        for repeat, joules in enumerate((9, 10, 11)):
            made.command("a_b", joules, repeat)
    assert rows_of(paper_table(made.path))[r"a\_b"] == [r"10.0 $\pm$ 1.0", r"0.200 $\pm$ 0.020"]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs TeX")
def test_it_compiles_with_booktabs_alone(session):
    if subprocess.run(["kpsewhich", "booktabs.sty"], capture_output=True).returncode:
        pytest.skip("needs TeX's booktabs package")
    body = paper_table(session) + paper_table(session, by_dataset=True)
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    Path("paper.tex").write_text(f"{start}\n{body}\\end{{document}}\n", "ascii")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape"]
    done = subprocess.run([*command, "-draftmode", "paper.tex"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:]
