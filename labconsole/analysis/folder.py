"""Puts a report in a folder that may hold an earlier one, and the user's own files."""

import hashlib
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


def check_folder(out: Path, names: Iterable[str] = (PAGE,)) -> dict[str, list[str]]:
    """Return the earlier report's unedited files, with their digests.

    Refuse if writing `names` would lose any other file.
    """
    try:
        for folder in (out / "tables", out / "figures", out, *out.parents):
            if folder.exists() and not folder.is_dir():
                raise LabError(f"{folder} is a file, not a folder. Give --out another folder.")
        listed = _read_manifest(out / MANIFEST)
        earlier = {name: known for name, known in listed.items() if _is_unedited(out, name, known)}
        for name in names:
            if name not in earlier and (out / name).exists():
                cause = "was edited" if name in listed else "was not written by a report"
                raise LabError(
                    f"{out / name} {cause}, and would be lost. "
                    "Move it, or give --out another folder."
                )
    except OSError as error:
        raise _unwritable(out, error) from error
    return earlier


def write_folder(out: Path, contents: Mapping[str, bytes]) -> None:
    """Replaces the earlier report, which stays whole if the disk fills up."""
    earlier = check_folder(out, contents)
    written = {name: [_digest(content)] for name, content in contents.items()}
    with ExitStack() as drafts:
        for name, content in contents.items():
            drafts.enter_context(replacing(out / name)).write_bytes(content)
        # Until the end both reports' files are listed, so a kill leaves none unclaimed.
        _write_manifest(out, earlier | {n: [*earlier.get(n, ()), *d] for n, d in written.items()})
    try:
        for name in earlier.keys() - contents.keys():
            (out / name).unlink(missing_ok=True)
    except OSError as error:
        raise _unwritable(out, error) from error
    _write_manifest(out, written)
    if any(name.startswith("figures/") for name in earlier):
        with suppress(OSError):
            (out / "figures").rmdir()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _is_unedited(out: Path, name: str, digests: list[str]) -> bool:
    path = out / name
    if not path.is_file():
        return False
    if digests:
        return _digest(path.read_bytes()) in digests
    # A manifest of 0.1.0 has no digests, but it was written after the files.
    return path.stat().st_mtime <= (out / MANIFEST).stat().st_mtime


def _read_manifest(path: Path) -> dict[str, list[str]]:
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format"] > _FORMAT:
            raise LabError(
                f"{path.parent} holds a report from a newer labconsole. "
                "Upgrade, or give --out another folder."
            )
        digests = dict(manifest.get("digests", {}))
        return {n: list(digests.get(n, ())) for n in manifest["files"] if _OURS.fullmatch(n)}
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {}


def _write_manifest(out: Path, digests: Mapping[str, list[str]]) -> None:
    manifest = {"format": _FORMAT, "files": sorted(digests), "digests": digests}
    write_whole(out / MANIFEST, json.dumps(manifest, indent=1), durable=False)


def _unwritable(out: Path, error: OSError) -> LabError:
    return LabError(
        f"Cannot write the report in {out}: {error.strerror or error}. "
        "Put that right, or give --out another folder."
    )
