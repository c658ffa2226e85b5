"""The examples in the manual, run as they are written."""

import doctest
import os
import re
import shlex
import shutil
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import labconsole as package
from labconsole.experiment.plan.options import OPTIONS
from labconsole.experiment.plan.plan_file import plan_from_toml
from labconsole.experiment.plan.variants import variants_of
from labconsole.experiment.tuning.spaces import SPACES
from labconsole.learners import registry
from labconsole.session.reading.reader import open_sessions
from tests.support import ROOT, records

FORMAT_1 = ROOT / "tests" / "fixtures" / "session-format-1.duckdb"
PAGES = ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"]
PAGES += sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))


def blocks(page, language):
    found = re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert found
    return found


def commands(page):
    """The arguments of each `labconsole COMMAND ...` that the page sets apart as code."""
    text = (ROOT / page).read_text().replace("\\\n", "")
    lines = re.findall(r"^(?:    )?labconsole ([a-z]+\b.*)", text, re.MULTILINE)
    shown = "".join(
        re.findall(r"```sh\n.*?```|^    labconsole .*?$", text, re.DOTALL | re.MULTILINE)
    )
    return [shlex.split(line, comments=True) for line in lines if line in shown]


def table_rows(page, heading):
    section = (ROOT / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("| `")]


def names_in(cell):
    return re.findall(r"`([^`]+)`", cell)


def test_the_readmes_jobs_work_offline(labconsole, monkeypatch):
    *own_table, update, study, compare = commands("README.md")
    amounts = np.random.default_rng(0).normal(size=1300).round(3)
    flights = pd.DataFrame(
        {
            "date": pd.date_range("2024-01-01", periods=len(amounts), freq="h"),
            "amount": amounts,
            "late": np.where(amounts + np.roll(amounts, 500) > 0, "yes", "no"),
        }
    )
    flights[:1200].to_csv("flights.csv", index=False)
    flights[1200:].to_csv("yesterday.csv", index=False)
    flights[1200:].drop(columns="late").to_csv("tomorrow.csv", index=False)
    assert [labconsole(*words).status for words in own_table] == [0] * 4
    assert len(pd.read_csv("answers.csv")) == 100
    for job, runs in ((study, 15), (update, 9)):
        assert len(labconsole(*job, "--dry-run", "--format", "json").json()) == runs
    Path("examples").symlink_to(ROOT / "examples")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    rows = labconsole(*compare, "--repeats", 1, "--format", "json").json()
    assert [(row["runs"], row["error"]) for row in rows] == [(1, None)] * 2


def test_adding_a_model(labconsole, monkeypatch):
    Path("centres.py").write_text(*blocks("docs/how-to/add-a-model.md", "python"))
    monkeypatch.syspath_prepend(Path.cwd())
    for words in commands("docs/how-to/add-a-model.md"):
        runs = labconsole(*words, "--format", "json").json()
    assert [run["balanced_accuracy"] > 0.7 for run in runs] == [True] * 4


@pytest.mark.parametrize("page", PAGES)
def test_commands_have_the_options_that_a_page_gives_them(page):
    for name, *arguments in commands(page):
        import_module(f"labconsole.cli.{name}").command.make_context(name, arguments).close()


@pytest.mark.parametrize(("model", "column"), [("imlp-lean", 1), ("imlp-plus", 2)])
def test_a_table_of_settings_has_the_defaults(model, column):
    documented = {
        name: registry.check_setting(model, name, value.strip(" `"))
        for row in table_rows("docs/imlp-lean.md", "Settings")
        if row[column].strip()
        for name, value in zip(names_in(row[0]), row[column].split(","), strict=True)
    }
    assert documented == registry.full_settings(model, {})


def test_the_search_spaces():
    documented = {
        model: set(names_in(searched))
        for models, searched in table_rows("docs/tuning.md", "Spaces")[2:]  # below the study's
        for model in names_in(models)
    }
    assert documented.keys() == SPACES.keys() - {"mlp-c", "imlp-c"}
    for model, names in documented.items():
        assert names - {"stream"} == {dimension.name for dimension in SPACES[model]}


def test_the_readmes_queries():
    shutil.copy(FORMAT_1, "s.duckdb")
    queries = [query for block in blocks("README.md", "sql") for query in block.split(";")[:-1]]
    assert len(queries) == 3
    assert all(records("s.duckdb", query) for query in queries)


def test_the_python_reference(labconsole):
    page, scope = (ROOT / "docs" / "python.md").read_text(), {}
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            exec(block, scope)
        else:
            assert labconsole(*shlex.split(block)[1:]).status == 0
    assert [name for name in package.__all__ if f"`{name}" not in page] == []


NEED_A_SESSION = {"load_model", "report_tables", "deploy", "Deployment"}


@pytest.mark.parametrize("name", sorted(set(package.__all__) - NEED_A_SESSION))
def test_the_example_in_a_public_docstring(name):
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    tests = doctest.DocTestFinder(recurse=False).find(
        found := getattr(package, name), name, globs={name: found}
    )
    results = [runner.run(test) for test in tests]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


def test_every_option_of_a_plan_is_in_the_manual():
    manual = "".join(page.read_text() for page in ROOT.glob("docs/**/*.md"))
    flags = [option.flag for option in OPTIONS.values() if option.key != "datasets"]
    assert [flag for flag in flags if not re.search(f"{flag}(?![\\w-])", manual)] == []


def test_the_plan_file():
    assert len(variants_of(plan_from_toml(*blocks("docs/commands.md", "toml")))) == 4


def test_every_column_of_every_view_is_documented():
    pages = ("session-format.md", "uncertainty.md", "leakage.md")
    page = "".join((ROOT / "docs" / name).read_text() for name in pages)
    with open_sessions([FORMAT_1]) as sessions:
        names = {
            name for view, columns in sessions.schema().items() for name in (view, *dict(columns))
        }
    names = {name.removesuffix("_low").removesuffix("_high") for name in names}
    assert [name for name in names if f"`{name}`" not in page] == []


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES[1:] if f"({page})" not in readme] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, _, anchor in (
        link.partition("#")
        for link in re.findall(r"\]\((?!http)([^)]+)\)", (ROOT / page).read_text())
    ):
        file = (ROOT / page).parent / target if target else ROOT / page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
