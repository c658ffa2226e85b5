"""Warnings about a dataset's columns, target, order and segments.

They name columns and classes. They never quote a cell of any other column, since a session and its
report are meant to be sent to other people.
"""

from collections.abc import Hashable

from labconsole.notices.base import Notice
from labconsole.text import plural, quoted, quoted_list


class DataNotice(Notice, kind="data"):
    about_plan = True

    @property
    def likeness(self) -> Hashable:
        """Each dataset's numbers matter, so only equal warnings are alike."""
        return self


class RowsDropped(DataNotice):
    rows: int
    column: str
    lacking: str  # "label", "usable number", "time" or "segment"
    wording = "Dropped {rows:row} with no {lacking} in {column!r}."


class ColumnsLeftOut(DataNotice):
    columns: tuple[str, ...]
    reason: str  # "empty", "empty at first", "dates", "unread dates" or "id"

    def __str__(self) -> str:
        reason = {
            "empty": "is empty",
            "empty at first": "is empty in the first segment",
            "dates": "holds dates",
            "unread dates": "holds dates that fit no one order. Correct them, or give --date-order",
            "id": "looks like an id or free text. --keep keeps such a column",
        }[self.reason]
        subject = "it" if len(self.columns) == 1 else "each"
        return f"Left out {quoted_list(self.columns)}: {subject} {reason}."


class EmptyWhereFitted(DataNotice):
    columns: tuple[str, ...]
    preprocess: str
    wording = (
        "Left out {columns!r}: no value in the rows that --preprocess {preprocess} is fitted on."
    )


class TargetLeaks(DataNotice):
    columns: tuple[str, ...]
    noun: str  # "class" or "target"

    def __str__(self) -> str:
        names = quoted_list(self.columns)
        who = f"Column {names} gives" if len(self.columns) == 1 else f"Columns {names} each give"
        return (
            f"{who} the {self.noun} away, so scores will flatter every model. "
            "If that is a leak, leave it out with --drop."
        )


class TargetNotice(DataNotice):
    target: str


class TargetWithUnit(TargetNotice):
    unit: str  # the end of every class's name
    wording = (
        "The target {target!r} is text, since its numbers end in {unit!r}. Remove that to predict "
        "them."
    )


class TargetWithWord(TargetNotice):
    word: str  # the start of one class's name
    wording = (
        "The target {target!r} is text, since it has {word!r} among its numbers. "
        "Correct or empty such cells to predict the number."
    )


class ExtremeTargets(TargetNotice):
    farthest: float
    rows: int
    wording = (
        "The target {target!r} reaches {farthest:g}, so far from the rest that {rows:row} will "
        "decide RMSE and R squared. If that value stands for a gap, empty its cells."
    )


class LoneClass(TargetNotice):
    end: str  # "first" or "last"
    name: str

    def __str__(self) -> str:
        cause = "a header" if self.end == "first" else "a total, or the file was cut off"
        return (
            f"Only the {self.end} row has the class {quoted(self.name)} in {quoted(self.target)}. "
            f"If that row is {cause}, remove it."
        )


class DatesIgnored(DataNotice):
    """Only the user knows whether dates that do not order the stream are the rows' time."""

    column: str
    wording = (
        "The rows are not streamed by the dates in {column!r}. If those say when each row came, "
        "a model learns from its own future: name them with --time."
    )


class SmallFirstSegment(DataNotice):
    rows: int
    option: str  # the option that cut the segments

    def __str__(self) -> str:
        change = {"--period": "longer", "--segment-size": "larger", "--segment-by": "coarser"}
        return (
            "Scales and categories are learnt from the first segment, which has only "
            f"{plural(self.rows, 'row')}. That may hold back models; a {change[self.option]} "
            f"{self.option} gives more."
        )


class UnknownCategories(DataNotice):
    columns: tuple[str, ...]
    share: float  # of the rows, in the worst column

    def __str__(self) -> str:
        share = f"up to {self.share:.0%}" if len(self.columns) > 1 else f"{self.share:.0%}"
        return (
            f"In {quoted_list(self.columns)}, {share} of the rows have a category that the first "
            "segment lacks. Models see it as the column's first."
        )


class UnevenSegments(DataNotice):
    segments: int
    lacking: int | None  # how many segments lack a class; None for a regression
    segment_by: str | None

    def __str__(self) -> str:
        cut, fix = "in the original row order", "use --order shuffled"
        if self.segment_by is not None:
            cut, fix = f"by {quoted(self.segment_by)}", f"{fix} without --segment-by"
        fault = f"The {self.segments:,} segments {cut} cover different ranges of the target"
        if self.lacking is not None:
            fault = f"{self.lacking:,} of {self.segments:,} segments {cut} lack some classes"
        return (
            f"{fault}, which incremental models will forget. "
            f"Unless that drift is what you study, {fix}."
        )
