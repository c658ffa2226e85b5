"""Limits the size of a dataset. Each check runs before the memory is spent."""

from labconsole.errors import LabError
from labconsole.text import size

MAX_CELLS = 500_000_000
MAX_COLUMNS = 100_000
MAX_ONE_HOT_WIDTH = 20_000
MAX_CLASSES = 1_000
MAX_SEGMENTS = 10_000  # each is scored on the test rows of every other
MAX_TEMPORAL_SEGMENTS = 200_000
MAX_UNPACKED_BYTES = 20_000_000_000
MAX_WORKBOOK_BYTES = 2_000_000_000  # unpacked
MAX_HELD_BYTES = 2_000_000_000  # of a packed Parquet, Feather or xlsx file, unpacked into memory
MAX_PACKINGS = 3  # such as a gzipped file in a gzipped tar archive
MAX_ARCHIVE_MEMBERS = 10_000
MAX_LINE_BYTES = 32 << 20
MAX_SKIPPED_LINES = 2_000_000  # twice the rows of a sheet, which may all be saved as blank lines
MAX_NESTING = 20  # of JSON objects
MAX_DOWNLOAD_BYTES = 2_000_000_000  # the openml package holds several copies in memory
MIN_ROWS = 10

# A file may grow this many times when it is unpacked, in bytes or in cells, unless it stays small.
MAX_SWELLING = 500
SMALL_BYTES = 100_000_000
SMALL_CELLS = 10_000_000

BYTES_TO_LOAD_A_CELL = 12  # the float64 that is read and the float32 that it becomes
_WORTH_CHECKING_BYTES = 200_000_000


def swells(unpacked: int, packed: int) -> bool:
    return unpacked > max(SMALL_BYTES, MAX_SWELLING * packed)


def check_unpacked(unpacked: int, packed: int, most: int = MAX_UNPACKED_BYTES) -> None:
    if unpacked > most:
        raise LabError(
            f"It unpacks to over the limit of {size(most)}. Unpack it, or use fewer rows."
        )
    if swells(unpacked, packed):
        raise LabError(
            f"Its {size(packed)} unpack to {size(unpacked)} or more, over the limit of "
            f"{MAX_SWELLING} times a file's size. If it is sound, save the table as plain CSV."
        )


def check_stored_cells(rows: int, columns: int, packed: int) -> None:
    """Checks the size for formats that can describe many cells in few bytes."""
    check_cells(rows, columns)
    if rows * columns > max(SMALL_CELLS, MAX_SWELLING * packed):
        raise LabError(
            f"Its {size(packed)} stand for {rows:,} rows by {columns:,} columns, over the limit of "
            f"{MAX_SWELLING} cells a byte. If it is sound, save the table as plain CSV."
        )


def check_skipped(lines: int) -> None:
    if lines > MAX_SKIPPED_LINES:
        raise LabError(
            f"Its blank lines and notes are over the limit of {MAX_SKIPPED_LINES:,}. Remove them."
        )


def check_cells(
    rows: int,
    columns: int,
    way_out: str = "Use fewer rows, or leave columns out with --drop.",
    bytes_a_cell: int = BYTES_TO_LOAD_A_CELL,
) -> None:
    shape = f"About {rows:,} rows by {columns:,} columns"
    if columns > MAX_COLUMNS:
        raise LabError(f"{columns:,} columns are over the limit of {MAX_COLUMNS:,}. Use fewer.")
    if rows * columns > MAX_CELLS:
        raise LabError(f"{shape} is over the limit of {MAX_CELLS:,} cells. {way_out}")
    needed = rows * columns * bytes_a_cell
    if needed > _WORTH_CHECKING_BYTES:
        import psutil

        free = psutil.virtual_memory().available
        if needed > free:
            raise LabError(
                f"{shape} needs {size(needed)} of memory and {size(free)} is free. {way_out}"
            )
