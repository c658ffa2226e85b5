"""One whole report, written from a thread as the console does, with awkward names throughout."""

import csv
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser
from types import SimpleNamespace
from xml.etree import ElementTree

import matplotlib
import pytest

from labconsole.analysis.api import write_report
from tests.analysis.made_up import MadeUpSession

NAMES = ["<script>", "=1+1", "a_b & 50%", "$x$", "[/x] \\ it's", "数据 é", "x" * 80]
MODELS = ["imlp", "imlp (window=5)", "<script>", "$\\x$ a_b & 50%"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.texts = set(), [], []
        self.feed(path.read_text("utf-8"))
        self.text = " ".join("".join(self.texts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    with MadeUpSession(folder / "s.duckdb", "estimate") as made:
        for name in NAMES:
            dataset = made.dataset(name, 5)
            for place, model in enumerate(MODELS):
                joules = [9, 9, [2, 8, 14, 20, 26], 4][place]
                made.run(dataset, model, 0.8 + place / 100, joules, sampled=name == NAMES[0])
        made.run(dataset, "svm", status="failed")
        made.search(dataset, "search", 100, range(2))
        made.command("echo <i>", 5)
        made.warn("<u>recorded</u>")
    steps = []
    # The user's own settings must neither reach the figures nor be lost.
    with matplotlib.rc_context({"text.usetex": True}), ThreadPoolExecutor(1) as thread:
        options = {"progress": lambda _, fraction: steps.append(fraction)}
        path = thread.submit(write_report, [made.path], folder / "out", **options).result()
        assert matplotlib.rcParams["text.usetex"]
    return SimpleNamespace(out=path.parent, page=Page(path), steps=steps)


def test_every_table_and_figure_comes_in_three_formats(report):
    def stems(pattern):
        return {path.stem for path in report.out.glob(pattern)}

    assert stems("tables/*.csv") == stems("tables/*.md") == stems("tables/*.tex") - {"all"}
    assert stems("figures/*.svg") == stems("figures/*.pdf") == stems("figures/*.png")
    assert {"pareto", "ranks_joules", "scaling", "power_trace", "ablation"} < stems("figures/*")
    for path in report.out.glob("figures/*.svg"):
        assert ElementTree.parse(path).getroot().tag.endswith("svg")
        assert b"/Type3" not in path.with_suffix(".pdf").read_bytes()
    assert sum(a.startswith("data:") for a in report.page.addresses) == len(stems("figures/*"))


def test_progress_only_rises_and_reaches_the_end(report):
    assert report.steps == sorted(report.steps)
    assert (report.steps[0], report.steps[-1]) == (0, 1)


def test_the_page_needs_nothing_else_and_names_stay_text(report):
    assert all(address.startswith(("data:", "#")) for address in report.page.addresses)
    assert not report.page.tags & {"script", "link", "u"}
    for words in (*NAMES, *MODELS, "It <b>broke</b>", "<u>recorded</u>", "echo <i>"):
        assert words in report.page.text


def test_the_findings_are_computed_and_come_first(report):
    findings = report.page.text.split("Read with care")[0]
    best = MODELS[3]
    for sentence in (
        f"{best} has the highest mean balanced accuracy over 7 datasets, 0.830, against 0.820",
        f"{best} has the lowest mean estimated energy over 7 datasets, 25.0 J",
        "imlp takes 2.00 times the estimated energy and 2.00 times",
        "its balanced accuracy is 0.030 lower",
        "too few datasets for a test to tell any two",
        "quadratic for <script>",
        f"never gets under that of {best}",
        "changes by +0.010 for imlp (window=5). Wilcoxon-Holm tells imlp (window=5) from it.",
    ):
        assert sentence in findings


def test_every_table_that_uses_energy_says_that_it_is_estimated(report):
    marked = set()
    for path in report.out.glob("tables/*.csv"):
        rows = list(csv.DictReader(path.read_text("utf-8").splitlines()))
        about = " ".join([path.stem, *rows[0], *(row.get("measure", "") for row in rows)])
        if re.search("joules|energy|netscore|scaling|break_even", about):
            marked.add(path.stem)
            assert any(row["energy_source"] == "estimate" for row in rows), path
            for suffix in (".md", ".tex"):
                assert "estimated, not measured" in path.with_suffix(suffix).read_text("utf-8")
    assert {"means", "friedman", "wins", "pareto", "searches", "commands", "ablation"} < marked


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs TeX")
def test_the_latex_compiles(report, tmp_path):
    if subprocess.run(["kpsewhich", "booktabs.sty"], capture_output=True).returncode:
        pytest.skip("needs TeX's booktabs package")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape"]
    done = subprocess.run(
        [*command, f"-output-directory={tmp_path}", "all.tex"],
        cwd=report.out / "tables",
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert done.returncode == 0, done.stdout[-2000:]
    assert not re.search("Overfull|too large|multiply defined", done.stdout)


def test_without_a_meter_time_stands_in_and_no_joule_is_made_up():
    with MadeUpSession("s.duckdb", "none") as made:
        dataset = made.dataset("d", 1)
        made.run(dataset, "imlp", 0.8, 9)
        made.run(dataset, "mlp", 0.9, 19)
    page = Page(write_report([made.path], "out"))
    assert "The Pareto set of accuracy against time, cheapest first, is imlp and mlp" in page.text
    assert "No run has known energy" in page.text
    assert not re.search(r"\d J\b", page.text)


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ([], "No model finished a stream"),
        ([("d", "imlp")], "The balanced accuracy of imlp on d is 0.800."),
        ([("d", "imlp"), ("e", "mlp")], "No dataset was finished by every model"),
    ],
)
def test_the_thinnest_sessions_still_get_a_page(runs, expected):
    with MadeUpSession("s.duckdb") as made:
        made.command("true", 1)
        for name, model in runs:
            made.run(made.dataset(name, 1), model)
    assert expected in Page(write_report([made.path], "out")).text
