"""Puts a report in a folder that may hold an earlier one, and the user's own files."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from labconsole.errors import LabError
from labconsole.files import replacing, write_whole

PAGE = "index.html"
MANIFEST = ".labconsole-report.json"
_FORMAT = 1
# Whatever a manifest says, only names that a report could have written are ever deleted.
_OURS = re.compile(r"index\.html|tables/\w+\.(csv|md|tex)|figures/\w+\.(svg|pdf|png|csv|tex)")


def check_folder(out: Path, names: Iterable[str] = (PAGE,)) -> set[str]:
    """Lists an earlier report's files in `out`. Refuses if writing `names` would lose another."""
    try:
        for folder in (out / "tables", out / "figures", out, *out.parents):
            if folder.exists() and not folder.is_dir():
                raise LabError(f"{folder} is a file, not a folder. Give --out another folder.")
        earlier = _read_manifest(out / MANIFEST)
        for name in names:
            if name not in earlier and (out / name).exists():
                raise LabError(
                    f"{out / name} was not written by a report, and would be lost. "
                    "Move it, or give --out another folder."
                )
    except OSError as error:
        raise _unwritable(out, error) from error
    return earlier


def write_folder(out: Path, contents: Mapping[str, bytes]) -> None:
    """Replaces the earlier report, which stays whole if the disk fills up."""
    earlier = check_folder(out, contents)
    with ExitStack() as drafts:
        for name, content in contents.items():
            drafts.enter_context(replacing(out / name)).write_bytes(content)
        # Until the end both reports' files are listed, so a kill leaves none unclaimed.
        _write_manifest(out, earlier | set(contents))
    try:
        for name in earlier - set(contents):
            (out / name).unlink(missing_ok=True)
    except OSError as error:
        raise _unwritable(out, error) from error
    _write_manifest(out, set(contents))
    if any(name.startswith("figures/") for name in earlier):
        with suppress(OSError):
            (out / "figures").rmdir()


def _read_manifest(path: Path) -> set[str]:
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format"] > _FORMAT:
            raise LabError(
                f"{path.parent} holds a report from a newer labconsole. "
                "Upgrade, or give --out another folder."
            )
        return {name for name in manifest["files"] if _OURS.fullmatch(name)}
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return set()


def _write_manifest(out: Path, names: set[str]) -> None:
    manifest = {"format": _FORMAT, "files": sorted(names)}
    write_whole(out / MANIFEST, json.dumps(manifest, indent=1), durable=False)


def _unwritable(out: Path, error: OSError) -> LabError:
    return LabError(
        f"Cannot write the report in {out}: {error.strerror or error}. "
        "Put that right, or give --out another folder."
    )
