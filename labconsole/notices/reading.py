"""Warnings about how a file was read. Like other data warnings, they quote no feature's cell."""

from labconsole.notices.data import DataNotice
from labconsole.text import quoted, quoted_list


class NotUtf8(DataNotice):
    wording = (
        "It is not UTF-8, so it was read as Windows-1252. If names look wrong, give --encoding."
    )


class TitleLikeData(DataNotice):
    place: str  # such as "Line 2"
    wording = (
        "{place} and others above the table were skipped as a title, though they hold numbers. "
        "If they are data, give --skip-rows 0."
    )


class DataLikeHeader(DataNotice):
    place: str
    wording = "{place} was read as data, but could be names. Give --header or --no-header."


class RowsSkipped(DataNotice):
    rows: int
    place: str  # of the first
    wording = "Skipped units, notes, totals or repeated headers: {rows:,} in all, from {place}."


class RowIndexLeftOut(DataNotice):
    wording = "Left out the unnamed first column: it is a saved row index."


class ClassesOfOneNumber(DataNotice):
    column: str
    classes: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"Column {quoted(self.column)} has {quoted_list(self.classes)}, which are one number "
            "but are kept as separate classes. If they are one class, spell them alike."
        )


class LabelHeaderAssumed(DataNotice):
    wording = (
        "The labels are one too many, so their first line, '0', was taken for the header that "
        "pandas writes. If it is a label, the table lacks a row."
    )
