"""How large a dataset may be. Each check runs before the memory is spent."""

from labconsole.errors import LabError
from labconsole.text import size

MAX_CELLS = 500_000_000
MAX_COLUMNS = 100_000
MAX_ONE_HOT_WIDTH = 20_000
MAX_CLASSES = 1_000
MAX_SEGMENTS = 10_000  # each is scored on the test rows of every other
MAX_TEMPORAL_SEGMENTS = 200_000
MAX_WORKBOOK_BYTES = 2_000_000_000  # unpacked
MAX_DOWNLOAD_BYTES = 2_000_000_000  # the openml package holds several copies in memory
MIN_ROWS = 10

BYTES_TO_LOAD_A_CELL = 12  # the float64 that is read and the float32 that it becomes
_WORTH_CHECKING_BYTES = 200_000_000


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
