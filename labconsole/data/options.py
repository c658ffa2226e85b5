"""What a user can choose about how a dataset is read and streamed."""

from dataclasses import dataclass

ORDERS = ("shuffled", "original")
PREPROCESSING = ("stream", "first-segment")
DATE_ORDERS = ("dmy", "mdy", "ymd")


@dataclass(frozen=True)
class DataOptions:
    """Each field is the command-line option of the same name. None leaves it to the source."""

    target: str | None = None
    order: str | None = None
    preprocess: str = "stream"
    segment_size: int | None = None
    segment_by: str | None = None
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    sheet: str | None = None
    date_order: str | None = None
