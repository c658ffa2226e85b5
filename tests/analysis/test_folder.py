import errno
import json
import time
from pathlib import Path

import pytest

from labconsole.analysis.folder import MANIFEST, write_folder
from labconsole.errors import LabError

OUT = Path("out")


def contents():
    files = (path for path in OUT.rglob("*") if path.is_file() and path.name != MANIFEST)
    return {path.relative_to(OUT).as_posix(): path.read_bytes() for path in files}


def test_a_new_report_removes_the_stale_files_of_the_last_and_no_others():
    write_folder(OUT, {"index.html": b"1", "figures/old.png": b"1", "tables/old.csv": b"1"})
    (OUT / "notes.txt").write_bytes(b"mine")
    (OUT / "figures/mine.png").write_bytes(b"mine")
    write_folder(OUT, {"index.html": b"2"})
    assert contents() == {"index.html": b"2", "notes.txt": b"mine", "figures/mine.png": b"mine"}


def test_a_user_s_file_with_a_name_that_the_report_needs_is_not_overwritten():
    (OUT / "tables").mkdir(parents=True)
    (OUT / "tables/runs.csv").write_bytes(b"mine")
    with pytest.raises(LabError, match=r"runs\.csv was not written by a report"):
        write_folder(OUT, {"index.html": b"1", "tables/runs.csv": b"1"})
    assert contents() == {"tables/runs.csv": b"mine"}


def test_a_manifest_cannot_name_other_files_for_deletion():
    OUT.mkdir()
    outside, inside = Path("outside.csv"), OUT / "thesis.tex"
    outside.touch()
    inside.touch()
    names = ["../outside.csv", str(outside.resolve()), "thesis.tex"]
    (OUT / MANIFEST).write_text(json.dumps({"format": 1, "files": names}))
    write_folder(OUT, {"index.html": b"1"})
    assert outside.exists() and inside.exists()


def test_a_full_disk_leaves_the_earlier_report_whole(monkeypatch):
    earlier = {"index.html": b"1", "tables/runs.csv": b"1"}
    write_folder(OUT, earlier)
    write_bytes = Path.write_bytes

    def fill_up(path, data):
        if data == b"too much":
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, data)

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(LabError, match="No space left on device"):
        write_folder(OUT, {"index.html": b"2", "tables/runs.csv": b"too much"})
    assert contents() == earlier


def test_a_file_in_place_of_the_folder_is_refused():
    OUT.write_text("mine")
    with pytest.raises(LabError, match="out is a file"):
        write_folder(OUT / "report", {"index.html": b"1"})
    assert OUT.read_text() == "mine"


def test_a_newer_report_is_left_alone():
    OUT.mkdir()
    (OUT / MANIFEST).write_text(json.dumps({"format": 2}))
    with pytest.raises(LabError, match="newer labconsole"):
        write_folder(OUT, {"index.html": b"1"})


@pytest.mark.parametrize("has_digests", [True, False])
def test_an_edited_file_is_never_replaced_or_removed(has_digests):
    earlier = {"index.html": b"1", "tables/means.tex": b"1"}
    write_folder(OUT, earlier)
    if not has_digests:
        (OUT / MANIFEST).write_text(json.dumps({"format": 1, "files": list(earlier)}))
    time.sleep(0.02)  # A file's time moves in ticks.
    (OUT / "tables/means.tex").write_bytes(b"edited")
    with pytest.raises(LabError, match=r"means\.tex was edited"):
        write_folder(OUT, earlier)
    write_folder(OUT, {"index.html": b"2"})
    assert contents() == {"index.html": b"2", "tables/means.tex": b"edited"}
