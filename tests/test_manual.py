"""The examples in the manual, run as they are written."""

import re
import shutil

import pytest

from labconsole.experiment.plan.plan_file import plan_from_toml
from labconsole.experiment.plan.variants import variants_of
from labconsole.session.reader import open_sessions
from tests.support import ROOT, column, records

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


def test_recording_from_python():
    exec(*blocks("docs/commands.md", "python"), {})
    assert column("fit.duckdb", "SELECT phase FROM phases") == ["total", "build", "sum"]


def test_the_plan_file():
    assert len(variants_of(plan_from_toml(*blocks("docs/commands.md", "toml")))) == 4


def test_every_column_of_every_view_is_documented():
    page = (ROOT / "docs" / "session-format.md").read_text()
    with open_sessions([FORMAT_1]) as sessions:
        names = {
            name for view, columns in sessions.schema().items() for name in (view, *dict(columns))
        }
    assert [name for name in names if f"`{name}`" not in page] == []


@pytest.mark.parametrize(
    "page", ["README.md", *sorted(f"docs/{p.name}" for p in ROOT.glob("docs/*.md"))]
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
