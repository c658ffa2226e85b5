"""What a user can choose about how a dataset is read and streamed."""

from dataclasses import dataclass

from labconsole.errors import LabError
from labconsole.option_kinds import Columns, Invalid, OneOf, Share, Switch, Text, Whole
from labconsole.options import Group, check_fields, option

ORDERS = ("shuffled", "original")
PREPROCESSING = ("stream", "first-segment")
PROTOCOLS = ("holdout", "temporal")
PERIODS = ("15min", "6h", "day", "week", "month", "quarter", "year")
DATE_ORDERS = ("dmy", "mdy", "ymd")
DECIMAL_MARKS = {".": ".", "point": ".", "dot": ".", ",": ",", "comma": ","}
DELIMITER_NAMES = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "\\t": "\t",
    "pipe": "|",
    "space": " ",
    "spaces": " ",
    "whitespace": " ",
}


def _check_delimiter(typed: str) -> None:
    delimiter = DELIMITER_NAMES.get(typed.lower(), typed)
    if len(delimiter) != 1 or delimiter in '"\r\n\0':
        raise Invalid("Give one character, or comma, semicolon, tab, pipe or space.")


def _check_decimal(typed: str) -> None:
    if typed not in DECIMAL_MARKS:
        raise Invalid("Give point or comma.")


def _check_encoding(name: str) -> None:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise Invalid("Give an encoding such as utf-8, utf-16, cp1252 or shift-jis.") from None


@dataclass(frozen=True)
class DataOptions:
    """None leaves a choice to the source."""

    target: str | None = option(
        None,
        Text(),
        Group.DATA,
        "Target",
        "The column to predict.",
        unset="the last column",
        metavar="COLUMN",
    )
    order: str | None = option(
        None,
        OneOf(ORDERS),
        Group.COMPARISON,
        "Row order",
        "The order in which rows are streamed.",
        unset="original for files and drift, else shuffled",
    )
    preprocess: str = option(
        "stream",
        OneOf(PREPROCESSING),
        Group.COMPARISON,
        "Preprocess",
        "The rows that scaling and encoding are fitted on; stream looks ahead.",
    )
    segment_size: int | None = option(
        None,
        Whole(1),
        Group.DATA,
        "Segment size",
        "Rows in a segment.",
        unset="500 to 1,000",
        metavar="ROWS",
    )
    segment_by: str | None = option(
        None,
        Text(),
        Group.DATA,
        "Segment by",
        "A column, such as a month, whose values are the segments.",
        metavar="COLUMN",
    )
    drop: tuple[str, ...] = option((), Columns(), Group.DATA, "Drop", "Columns to leave out.")
    categorical: tuple[str, ...] = option(
        (),
        Columns(),
        Group.DATA,
        "Categorical",
        "Columns to one-hot encode.",
        unset="those of text",
    )
    delimiter: str | None = option(
        None,
        Text(_check_delimiter),
        Group.READING,
        "Delimiter",
        "Between the fields of a text file.",
        unset="detected",
        metavar="CHAR",
    )
    decimal: str | None = option(
        None,
        Text(_check_decimal),
        Group.READING,
        "Decimal mark",
        "A point or a comma.",
        unset="detected",
        metavar="point|comma",
    )
    encoding: str | None = option(
        None,
        Text(_check_encoding),
        Group.READING,
        "Encoding",
        "Of a text file, such as utf-8 or latin-1.",
        unset="detected",
        metavar="NAME",
    )
    header: bool | None = option(
        None,
        Switch(),
        Group.READING,
        "Header",
        "Whether the first row names the columns.",
        unset="detected",
    )
    skip_rows: int | None = option(
        None, Whole(0), Group.READING, "Skip rows", "Lines above the table.", unset="detected"
    )
    sheet: str | None = option(
        None,
        Text(),
        Group.READING,
        "Sheet",
        "The sheet of a workbook.",
        unset="the first",
        metavar="NAME",
    )
    date_order: str | None = option(
        None,
        OneOf(DATE_ORDERS),
        Group.READING,
        "Date order",
        "How to read a date such as 01/02/03.",
        unset="detected",
    )
    labels: str | None = option(
        None,
        Text(),
        Group.READING,
        "Labels file",
        "A file of its own that holds one label for each row.",
        metavar="FILE",
    )
    time: str | None = option(
        None,
        Text(),
        Group.TIME,
        "Time column",
        "Sort the rows by this date, time or number, and use the temporal protocol.",
        metavar="COLUMN",
    )
    protocol: str | None = option(
        None,
        OneOf(PROTOCOLS),
        Group.TIME,
        "Protocol",
        "holdout scores one test set; temporal predicts each segment before learning it.",
        unset="temporal with a time column, else holdout",
    )
    period: str | None = option(
        None,
        OneOf(PERIODS),
        Group.TIME,
        "Period",
        "Cut the segments by the calendar.",
        unset="by size",
    )
    test_size: float | None = option(
        None,
        Share(),
        Group.CERTAINTY,
        "Test size",
        "The share of the rows that is held out.",
        unset="15%",
    )

    def __post_init__(self) -> None:
        check_fields(self)


def check_options(options: DataOptions) -> None:
    """Refuses options that contradict each other."""
    if options.segment_size is not None and options.segment_size < 2:
        raise LabError(
            f"--segment-size {options.segment_size} leaves no rows to train and validate on. "
            "Give 2 or more."
        )
    if options.segment_size is not None and options.segment_by is not None:
        raise LabError("--segment-size and --segment-by both set the segments. Give one of them.")
