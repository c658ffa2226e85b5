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


def parquet_parts(folder: Path) -> list[Path]:
    """Lists the Parquet files in a folder, and in its subfolders named KEY=VALUE."""
    parts = []
    for entry in folder.iterdir():
        if entry.name.startswith(("_", ".")):  # writers' own files
            continue
        if "=" in entry.name and entry.is_dir() and not entry.is_symlink():
            parts += parquet_parts(entry)
        elif entry.suffix.lower() in (".parquet", ".pq", ".parq") and entry.is_file():
            parts.append(entry)
    return parts
