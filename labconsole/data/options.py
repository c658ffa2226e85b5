"""What a user can choose about how a dataset is read and streamed."""

from dataclasses import dataclass

from labconsole.errors import LabError

ORDERS = ("shuffled", "original")
PREPROCESSING = ("stream", "first-segment")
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


def check_options(options: DataOptions) -> None:
    """Refuses values that suit no dataset, whichever front end or plan file they came from."""
    for flag, value, choices in (
        ("--order", options.order, ORDERS),
        ("--preprocess", options.preprocess, PREPROCESSING),
        ("--date-order", options.date_order, DATE_ORDERS),
        ("--decimal", options.decimal, tuple(DECIMAL_MARKS)),
    ):
        if value is not None and value not in choices:
            raise LabError(f"{flag} cannot be {value!r}. Give {' or '.join(map(repr, choices))}.")
    if options.segment_size is not None and options.segment_size < 2:
        raise LabError(
            f"--segment-size {options.segment_size} leaves no rows to train and validate on. "
            "Give 2 or more."
        )
    if options.segment_size is not None and options.segment_by is not None:
        raise LabError("--segment-size and --segment-by both set the segments. Give one of them.")
    if options.skip_rows is not None and options.skip_rows < 0:
        raise LabError(f"--skip-rows cannot be {options.skip_rows}. Give 0 or more.")
    if options.delimiter is not None:
        delimiter = DELIMITER_NAMES.get(options.delimiter.lower(), options.delimiter)
        if len(delimiter) != 1 or delimiter in '"\r\n\0':
            raise LabError(
                f"--delimiter cannot be {options.delimiter!r}. "
                "Give one character, or comma, semicolon, tab, pipe or space."
            )
    if options.encoding is not None:
        try:
            "".encode(options.encoding)
        except (LookupError, ValueError):
            raise LabError(
                f"--encoding {options.encoding!r} is unknown. "
                "Give one such as utf-8, utf-16, cp1252 or shift-jis."
            ) from None
