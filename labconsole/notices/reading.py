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


class SeveralLabels(DataNotice):
    columns: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"Its header makes {quoted_list(self.columns)} labels, as in MEKA. Only one is the "
            "target: leave the others out with --drop, or they are features."
        )


class LabelColumnsUnused(DataNotice):
    columns: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"The labels are the last column, and {quoted_list(self.columns)} went unused. "
            "Name the right one with --target, or give --decimal comma if each line is one number."
        )


class LabelHeaderAssumed(DataNotice):
    wording = (
        "The labels are one too many, so their first line, '0', was taken for the header that "
        "pandas writes. If it is a label, the table lacks a row."
    )


class LabelsByPosition(DataNotice):
    wording = (
        "The labels' ids are not in order, and the table has none to check them against. "
        "Labels are matched to rows by position."
    )
