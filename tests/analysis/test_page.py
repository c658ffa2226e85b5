"""Whole reports, as files and in headless Chromium."""

import base64
import csv
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import matplotlib
import pytest

from labconsole.analysis.api import write_report
from labconsole.errors import LabError
from labconsole.learners.registry import list_groups
from tests.analysis.synthetic import SyntheticSession, block_sums

NAMES = ["<script>", "=1+1", "a_b & 50%", "$x$", "[/x] \\ it's", "数据 é", "x" * 80]
# What a page opens with, whether it has one task or both.
FIGURE = ":is(#figure-pareto, #figure-pareto_classification)"
MEANS = ":is(#table-means, #table-means_classification)"
A4_LESS_MARGINS = 680  # CSS pixels
MODELS = ["imlp", "imlp (window=5)", "<script>", "$\\x$ a_b & 50%"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.texts = set(), [], []
        self.feed(path.read_text("utf-8"))
        self.text = " ".join("".join(self.texts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [
            value for name, value in attributes if name in ("src", "href", "xlink:href")
        ]

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Written from a thread as the console does, with awkward names throughout."""
    folder = tmp_path_factory.mktemp("page")
    with SyntheticSession(folder / "s.duckdb", "estimate") as made:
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
        options |= {"tables": "all", "figures": "all", "formats": ["pdf,tex", "PNG", "md"]}
        path = thread.submit(write_report, [made.path], folder / "out", **options).result()
        assert matplotlib.rcParams["text.usetex"]
    return SimpleNamespace(out=path.parent, page=Page(path), steps=steps)


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """The folder of a report on 15 models and both tasks, under a meter that measures."""
    folder = tmp_path_factory.mktemp("crowded")
    with SyntheticSession(folder / "s.duckdb", "pmd-usb") as made:
        classes, number = made.dataset("wine", 1), made.dataset("load", 1, classes=0)
        models = [*list_groups()["all"][:-1], "lightgbm-lean (retrain=growth:0.3)"]
        for place, model in enumerate(models):
            for seed in range(2):
                score, joules = 0.6 + place / 50 + seed / 200, (1 + place * 7 % 15) ** 3.5
                sums = block_sums(score, 200, seed=seed)
                spent = joules * (1 + seed / 50)
                made.run(classes, model, score, spent, loss=1 - score, seed=seed, sums=sums)
                if model in ("imlp", "lightgbm", "linear"):
                    made.run(number, model, score, spent, seed=seed)
    return write_report([made.path], folder / "out", tables="all", formats="tex").parent


@pytest.fixture(scope="module")
def tabs(report, crowded, tmp_path_factory):
    """A function that shows either report's page, copied away from its folder as if sent alone."""
    playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking"]
        )
        context, pages, complaints = browser.new_context(offline=True), {}, []
        context.set_default_timeout(60_000)
        context.on("console", lambda message: complaints.append(message.text))
        for name, out in (("awkward", report.out), ("crowded", crowded)):
            alone = Path(shutil.copy(out / "index.html", tmp_path_factory.mktemp("sent")))
            pages[name] = context.new_page()
            pages[name].goto(alone.as_uri())
        # Such as that the page's policy kept it from fetching something.
        assert not complaints

        def show(name, width=1440, height=900, media="screen", theme="light"):
            page = pages[name]
            page.set_viewport_size({"width": width, "height": height})
            page.emulate_media(media=media, color_scheme=theme)
            page.evaluate("scrollTo(0, 0)")
            return page

        yield show
        browser.close()


def measure(page, selector, expression):
    """For each element `e` that is shown, with its place `box`."""
    return page.eval_on_selector_all(
        selector,
        "found => found.filter(e => e.checkVisibility()).map(e => {"
        f"const box = e.getBoundingClientRect(); return {expression}}})",
    )


def lines_broken_in_words(page, table):
    """Gives the words in the rows' names that stand on more than one line."""
    return page.evaluate(
        """table => [...document.querySelectorAll(`${table} td:first-child`)].flatMap(cell => {
            const texts = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT), broken = [];
            while (texts.nextNode()) {
                for (const word of texts.currentNode.data.matchAll(/[^ =]+/g)) {
                    const range = new Range();
                    range.setStart(texts.currentNode, word.index);
                    range.setEnd(texts.currentNode, word.index + word[0].length);
                    if (range.getClientRects().length > 1) broken.push(word[0]);
                }
            }
            return broken;
        })""",
        table,
    )


def test_every_table_and_figure_comes_in_every_format(report):
    def stems(pattern):
        return {path.stem for path in report.out.glob(pattern)}

    assert stems("tables/*.csv") == stems("tables/*.md") == stems("tables/*.tex") - {"all"}
    for suffix in ("svg", "pdf", "png", "csv", "tex"):
        assert stems(f"figures/*.{suffix}") == stems("figures/*")
    assert {"pareto", "ranks_joules", "scaling", "power_trace", "ablation"} < stems("figures/*")
    for path in report.out.glob("figures/*.svg"):
        assert ElementTree.parse(path).getroot().tag.endswith("svg")
        assert b"/Type3" not in path.with_suffix(".pdf").read_bytes()
    held = [base64.b64decode(a.split(",")[1]) for a in report.page.addresses if a[0] != "#"]
    files = [path.read_bytes() for path in report.out.glob("*/*") if path.name != "all.tex"]
    assert sorted(held) == sorted(files)


def test_other_figures_and_formats_come_on_request(crowded):
    assert {path.suffix for path in crowded.glob("figures/*")} == {".svg", ".csv"}
    with SyntheticSession("s.duckdb") as made:
        dataset = made.dataset("d", 5)
        made.run(dataset, "imlp")
        made.run(dataset, "mlp")
    page = Page(write_report([made.path], "out", figures=["scaling,segments_seconds"]))
    saved = {path.stem for path in Path("out/figures").iterdir()}
    assert saved == {"pareto", "scaling", "segments_seconds"}
    assert 'id="figure-segments_balanced_accuracy"' in Path("out/index.html").read_text("utf-8")
    assert "segments_log_loss" in page.text
    with pytest.raises(LabError, match="Did you mean 'scaling'"):
        write_report([made.path], "out", figures=["scalling"])
    with pytest.raises(LabError, match="'gif'"):
        write_report([made.path], "out", formats=["gif"])


def test_progress_only_rises_and_reaches_the_end(report):
    assert report.steps == sorted(report.steps)
    assert (report.steps[0], report.steps[-1]) == (0, 1)


def test_the_page_needs_nothing_else_and_names_stay_text(report):
    assert all(address.startswith(("data:", "#")) for address in report.page.addresses)
    assert not report.page.tags & {"script", "link", "u"}
    for words in (*NAMES, *MODELS, "It <b>broke</b>", "<u>recorded</u>", "echo <i>"):
        assert words in report.page.text


def test_the_findings_are_computed(report):
    findings = report.page.text
    best = MODELS[3]
    for sentence in (
        f"On 7 datasets, {best} has the highest mean balanced accuracy of",
        f"On 7 datasets, {best} has the lowest mean estimated energy of",
        "imlp (the reference) takes 2.00 times the estimated energy and 2.00 times",
        "its balanced accuracy is 0.030 lower",
        "(sign test, p = 0.016)",
        "of <script> grows faster than linearly",
        f"does not end under that of {best}",
        "Read with care: energy not measured",
        "changes by +0.010 for imlp (window=5). Among these alone, Wilcoxon-Holm tells",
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
def test_the_latex_compiles_and_fits_the_page_unscaled(report, crowded, tmp_path):
    if subprocess.run(["kpsewhich", "booktabs.sty"], capture_output=True).returncode:
        pytest.skip("needs TeX's booktabs package")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape"]
    for out in (report.out, crowded):
        done = subprocess.run(
            [*command, "-draftmode", f"-output-directory={tmp_path}", "all.tex"],
            cwd=out / "tables",
            capture_output=True,
            text=True,
            errors="replace",
        )
        assert done.returncode == 0, done.stdout[-2000:]
        assert not re.findall(r"(?:Overfull|too large|multiply defined).*", done.stdout)
        assert not any("resizebox" in path.read_text() for path in out.glob("tables/*.tex"))


def test_without_a_meter_time_stands_in_and_no_joule_is_synthetic():
    with SyntheticSession("s.duckdb", "none") as made:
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
        ([("d", "imlp")], "imlp 0.800"),
        ([("d", "imlp"), ("e", "mlp")], "use the 1 of 2 with the most models"),
    ],
)
def test_the_thinnest_sessions_still_get_a_page(runs, expected):
    with SyntheticSession("s.duckdb") as made:
        made.command("true", 1)
        for name, model in runs:
            made.run(made.dataset(name, 1), model)
    assert expected in Page(write_report([made.path], "out")).text


@pytest.mark.parametrize("screen", [(1440, 900), (1366, 768)])
@pytest.mark.parametrize("name", ["awkward", "crowded"])
def test_the_answer_the_figure_and_the_results_are_on_the_first_screen(tabs, name, screen):
    page = tabs(name, *screen)
    corners = measure(page, f"#answer, {FIGURE} svg, {MEANS} table", "[box.right, box.bottom]")
    assert len(corners) == 3
    assert all(right <= screen[0] and bottom <= screen[1] for right, bottom in corners)
    assert measure(page, f"{MEANS} .scroll", "e.scrollWidth - e.clientWidth") == [0]


def test_a_mixed_session_opens_with_each_task_and_measured_energy_is_called_so(tabs):
    page = tabs("crowded")
    shown = measure(page, "header figure, header .results", "e.id")
    assert shown == [
        "table-means_classification",
        "figure-pareto_classification",
        "table-means_regression",
        "figure-pareto_regression",
    ]
    assert all(words in page.inner_text("#answer") for words in ("accuracy", "R squared"))
    assert "Energy is measured (source: pmd-usb)." in page.inner_text(MEANS)
    assert not re.search("estimated|emulated|, not measured", page.text_content("body"), re.I)


@pytest.mark.parametrize("name", ["awkward", "crowded"])
def test_a_phone_gets_legible_figures_and_keeps_the_rows_names(tabs, name):
    page = tabs(name, 390, 844)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    # One unit of a drawing is a point, and its labels have 8.
    labels = measure(page, "figure svg", "8 * box.width / e.viewBox.baseVal.width")
    assert len(labels) == page.locator("figure").count()
    assert min(labels) > 11
    first = measure(
        page, f"{MEANS} th:is(:nth-child(2), :nth-child(3))", "[e.innerText, box.right]"
    )
    assert first[0][0] == "Balanced accuracy" and first[1][0].lower().endswith("energy (j)")
    assert first[1][1] <= 390 - 16
    assert lines_broken_in_words(page, MEANS) == []
    [scrolled] = measure(page, f"{MEANS} .scroll", "(e.scrollLeft = 999, e.scrollLeft)")
    assert scrolled > 100
    names = measure(page, f"{MEANS} tr > :first-child", "[box.left, box.right]")
    assert all(left == 16 and right < 390 / 2 for left, right in names)


def test_the_page_and_its_figures_follow_a_dark_theme_but_print_light(tabs):
    def lightness(page):
        found = [
            *measure(page, "body", "getComputedStyle(e).backgroundColor"),
            *measure(page, f"{FIGURE} svg > g > g:first-child path", "getComputedStyle(e).fill"),
            *measure(page, "#answer", "getComputedStyle(e).color"),
            measure(page, f"{FIGURE} svg text", "getComputedStyle(e).fill")[-1],
        ]
        return [int(re.findall(r"\d+", colour)[1]) > 128 for colour in found]

    assert lightness(tabs("crowded")) == [True, True, False, False]
    assert lightness(tabs("crowded", theme="dark")) == [False, False, True, True]
    assert lightness(tabs("crowded", theme="dark", media="print")) == [True, True, False, False]


@pytest.mark.parametrize(
    ("clicked", "folder", "names"),
    [
        (f"{FIGURE} .drawing", "figures", ".pdf .svg .png _figure.csv _figure.tex"),
        ("button[popovertarget=files-tables-pareto]", "tables", ".csv .tex .md"),
    ],
)
def test_a_click_gives_the_files_from_a_page_sent_alone(tabs, report, clicked, folder, names):
    page = tabs("awkward")
    page.evaluate("location.hash = '#table-pareto'")
    page.click(clicked)
    for link, ending in zip(page.locator(":popover-open a").all(), names.split(), strict=True):
        with page.expect_download() as started:
            link.click()
        assert started.value.suggested_filename == f"pareto{ending}"
        saved = report.out / folder / f"pareto{ending.removeprefix('_figure')}"
        assert started.value.path().read_bytes() == saved.read_bytes()
    page.keyboard.press("Escape")


@pytest.mark.parametrize("target", ["#table-joules", "#table-scaling_by_dataset"])
def test_a_link_to_a_folded_table_opens_it(tabs, target):
    page = tabs("awkward")
    assert not page.is_visible(target)
    page.evaluate(f"location.hash = '{target}'")
    assert page.is_visible(target)
    page.evaluate("location.hash = ''")


@pytest.mark.parametrize("name", ["awkward", "crowded"])
def test_every_cell_of_every_table_is_printed_within_a4(tabs, name):
    page = tabs(name, A4_LESS_MARGINS, media="print")
    assert len(measure(page, "[id^=table-]", "0")) == page.locator("[id^=table-]").count() > 20
    spills = measure(
        page, "th, td", "Math.max(e.scrollWidth - e.clientWidth, box.right - innerWidth)"
    )
    assert len(spills) == page.locator("th, td").count()
    assert max(spills) <= 1
    assert max(measure(page, "table, svg", "box.right")) <= A4_LESS_MARGINS
    assert len(measure(page, "figure svg", "0")) == page.locator("figure").count()


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs Poppler's pdftotext")
def test_the_printed_pages_hold_the_folded_tables_and_the_last_column(tabs):
    page = tabs("crowded", media="print")
    page.pdf(path="report.pdf", format="A4")
    read = subprocess.run(["pdftotext", "report.pdf", "-"], capture_output=True, check=True)
    printed = " ".join(read.stdout.decode().split())
    assert all(title in printed for title in page.locator("summary h3").all_inner_texts())
    assert page.text_content("#table-joules_classification .scroll td:last-child small") in printed
