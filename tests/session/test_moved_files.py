import shutil
from pathlib import Path

import pytest

from labconsole.session.reading.reader import open_sessions
from tests.support import column

SEGMENTS = "SELECT segment FROM segments ORDER BY 1"
MISHAPS = {
    "renamed": lambda path: path.rename(path.with_name("kept.duckdb")),
    "deleted": lambda path: path.unlink(),
    "its folder renamed": lambda path: path.parent.rename("elsewhere"),
    "its folder deleted": lambda path: shutil.rmtree(path.parent),
}


@pytest.fixture
def begun(new_scene):
    scene = new_scene("night/s.duckdb")
    scene.segment(0)
    scene.recorder.sync()
    return scene


@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_recording_comes_back_whole_under_its_name(begun, mishap):
    MISHAPS[mishap](begun.path)
    begun.segment(1)
    begun.recorder.sync()
    with open_sessions([begun.path]) as sessions:
        assert sessions.files[0].live
        assert sessions.query(SEGMENTS).rows == [(0,), (1,)]
    path = begun.end()
    assert column(path, "SELECT joules FROM results") == [pytest.approx(250)]
    assert column(path, "SELECT kind FROM notices").count("moved") == 1
    for moved in set(Path().rglob("*.duckdb")) - {path}:
        assert column(moved, SEGMENTS) == [0]


def test_a_file_that_takes_the_name_is_left_alone_and_the_recording_saved_beside_it(begun):
    Path("notes").write_text("mine")
    Path("notes").replace(begun.path)
    begun.recorder.sync()
    begun.recorder.close()
    [spare] = Path("night").glob("s-*.duckdb")
    assert spare.name in begun.recorder.failure
    assert column(spare, SEGMENTS) == [0]
    assert begun.path.read_text() == "mine"


def test_commits_reach_the_disk_after_the_log_is_removed(begun):
    Path(f"{begun.path}.wal").unlink()
    for segment in (1, 2):
        begun.segment(segment)
        begun.recorder.sync()
        assert column(begun.path, SEGMENTS) == list(range(segment + 1))
