"""Works out what the name of a file or folder says about the table in it."""

from pathlib import Path

_TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".data", ".dat", ".arff")
TABLE_SUFFIXES = (
    *_TEXT_SUFFIXES,
    *(".libsvm", ".svm", ".svmlight", ".jsonl", ".ndjson"),
    *(".parquet", ".pq", ".feather", ".arrow", ".xlsx", ".xlsm"),
)
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zstd", ".lz4")
_ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".tbz2", ".txz")
FILE_SUFFIXES = (*TABLE_SUFFIXES, *COMPRESSED_SUFFIXES, *_ARCHIVE_SUFFIXES)


def table_name(name: str) -> str:
    """Strips the suffixes, so table.csv.tar.gz becomes table."""
    for suffixes in (COMPRESSED_SUFFIXES, _ARCHIVE_SUFFIXES, TABLE_SUFFIXES):
        stem, dot, suffix = name.rpartition(".")
        if stem and dot + suffix.lower() in suffixes:
            name = stem
    return name


def table_files(folder: Path) -> list[Path]:
    """Lists the tables in a folder, and in its subfolders named KEY=VALUE or by a date's part."""
    files = []
    for entry in folder.iterdir():
        name = entry.name.lower()
        if name.startswith(("_", ".", "~$", "readme", "licen")):  # These are not data.
            continue
        if entry.is_dir():
            nested = "=" in name or name.replace("-", "").isdecimal()
            files += table_files(entry) if nested and not entry.is_symlink() else []
        elif name.endswith((*FILE_SUFFIXES, ".parq")) and entry.is_file() and entry.stat().st_size:
            files.append(entry)
    return files
