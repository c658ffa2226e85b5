"""The examples in the manual, run as they are written."""

import doctest
import re
import shlex
import shutil

import pytest

import labconsole as package
from labconsole.experiment.plan.options import OPTIONS
from labconsole.experiment.plan.plan_file import plan_from_toml
from labconsole.experiment.plan.variants import variants_of
from labconsole.session.reader import open_sessions
from tests.support import ROOT, records

FORMAT_1 = ROOT / "tests" / "fixtures" / "session-format-1.duckdb"


def blocks(page, language):
    found = re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert found
    return found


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


@pytest.mark.parametrize("name", sorted(set(package.__all__) - {"load_model", "report_tables"}))
def test_the_example_in_a_public_docstring(name):
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    tests = doctest.DocTestFinder(recurse=False).find(
        found := getattr(package, name), name, globs={name: found}
    )
    results = [runner.run(test) for test in tests]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


def test_every_option_of_a_plan_is_in_the_manual():
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    flags = [option.flag for option in OPTIONS.values() if option.key != "datasets"]
    assert [flag for flag in flags if not re.search(f"{flag}(?![\\w-])", manual)] == []


def test_the_plan_file():
    assert len(variants_of(plan_from_toml(*blocks("docs/commands.md", "toml")))) == 4


def test_every_column_of_every_view_is_documented():
    page = (ROOT / "docs" / "session-format.md").read_text()
    with open_sessions([FORMAT_1]) as sessions:
        names = {
            name for view, columns in sessions.schema().items() for name in (view, *dict(columns))
        }
    names = {name.removesuffix("_low").removesuffix("_high") for name in names}
    assert [name for name in names if f"`{name}`" not in page] == []


@pytest.mark.parametrize(
    "page",
    ["README.md", "CONTRIBUTING.md", *sorted(f"docs/{p.name}" for p in ROOT.glob("docs/*.md"))],
)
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
