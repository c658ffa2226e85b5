import os
import subprocess
import sys
from pathlib import Path

import pytest

from labconsole.data.options import DataOptions
from labconsole.data.sources import catalogue
from labconsole.data.sources.names import column_names, expand, resolve
from tests.data.tables import NAMES, as_text, load, refusal, sample_rows, save


def test_tabzilla_is_36_tasks_and_nothing_is_loaded_twice():
    names = expand(["digits", "phoneme", "TabZilla", "openml:9952", "absent.csv", "digits"])
    assert names[:3] == ["digits", "phoneme", "wilt"]
    assert (len(names), names[-1]) == (38, "absent.csv")


def test_a_file_named_like_a_task_is_still_a_file():
    file = save(as_text(sample_rows()), "phoneme.csv.gz")
    summary = load(file).summary
    assert (summary.name, summary.task_id, summary.order) == ("phoneme", None, "original")
    assert summary.source == str(file.resolve())
    file.rename("phoneme")
    assert (resolve("phoneme").task_id, resolve("./phoneme").task_id) == (9952, None)


def test_a_task_is_found_by_name_and_shape():
    assert catalogue.find_task("magictelescope", 19020, 2).task_id == 3954
    assert catalogue.find_task("MagicTelescope", 19019, 2) is None
    assert catalogue.find_task("digits", 1797, 10) is None
    assert catalogue.same_data(3954, 146206)
    assert not catalogue.same_data(3954, 9986)


def test_column_names():
    assert column_names(str(save("A title\n" + as_text(sample_rows()))), DataOptions()) == NAMES
    assert column_names("drift", DataOptions())[-1] == "class"


@pytest.mark.parametrize("name", ["night.duckdb", "link.csv", "night.duckdb.wal"])
def test_a_session_is_refused_without_being_opened(monkeypatch, name):
    save("a,b", "night.duckdb")
    Path("link.csv").symlink_to("night.duckdb")
    with monkeypatch.context() as patched:
        patched.setattr(Path, "open", lambda *_: pytest.fail("it was opened"))
        assert "is a session, not a dataset" in refusal(name)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("digitz", "Did you mean 'digits'?"),
        ("tabel.csv", "Did you mean 'table.csv'?"),
        ("nowhere/else.csv", "Check the path"),
        ("9952", "give openml:9952"),
        ("openml:phoneme", "Give its number"),
        (".", "is a folder"),
        ("pipe.csv", "not an ordinary file"),
        ("x" * 300, "Check the path"),
        ("", "no file or dataset"),
    ],
)
def test_a_bad_name_is_explained(name, cause):
    save("a,b")
    os.mkfifo("pipe.csv")
    assert cause in refusal(name)


def test_the_catalogue_needs_no_numerical_library():
    script = (
        "import sys, labconsole.data.describe;"
        "from labconsole.data.sources import catalogue, names;"
        "catalogue.entries(); names.expand(['tabzilla']);"
        "print({'numpy', 'pyarrow', 'pandas', 'openml'} & set(sys.modules))"
    )
    root = Path(catalogue.__file__).parents[3]
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=root)
    assert done.stdout == "set()\n"
