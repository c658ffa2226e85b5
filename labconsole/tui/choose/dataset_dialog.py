"""Previews a dataset as it would be streamed: its shape, target, segments and key columns."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll

from labconsole.data.describe import describe
from labconsole.data.options import DATE_ORDERS, PERIODS, TASKS, DataOptions
from labconsole.data.sources.names import column_names
from labconsole.errors import Cancelled, LabError, Undecided
from labconsole.tui.choose.undecided import answers_menu
from labconsole.tui.dialogs.base import Dialog, Prose
from labconsole.tui.jobs import Jobs
from labconsole.tui.widgets.grid import Grid, GridColumn
from labconsole.tui.widgets.lines import Span, Spans, shorten

if TYPE_CHECKING:
    from labconsole.data.streams.stream import Summary

_MOST_BARS, _BAR_CELLS = 26, 16


class DatasetDialog(Dialog[DataOptions]):
    """Answers with the options it was given, with what the user has picked or answered."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("u,space", "use"),
        Binding("t", "time"),
        Binding("p", "period"),
        Binding("k", "task"),
    ]
    BUTTONS = (
        ("Time column  t", "time"),
        ("Period  p", "period"),
        ("Task  k", "task"),
        ("Use it  u", "use"),
        ("Cancel  esc", "close"),
    )
    AUTO_FOCUS = "Grid"

    def __init__(
        self,
        source: str,
        options: DataOptions,
        jobs: Jobs,
        unmeasured: Callable[[], AbstractContextManager[None]],
    ) -> None:
        super().__init__(source, "-large")
        self._source, self._options = source, options
        self._jobs, self._unmeasured = jobs, unmeasured
        self._target = options.target
        self._wanted: DataOptions | None = None
        self.summary: Summary | None = None  # under the options as they now are
        self.prose = Prose()
        self.columns: Grid[str] = Grid(key=str)

    def body(self) -> ComposeResult:
        yield Horizontal(VerticalScroll(self.prose), self.columns, classes="rest")

    def on_mount(self) -> None:
        self._begin()

    def on_unmount(self) -> None:
        self._wanted = None

    def on_grid_chosen(self, event: Grid.Chosen) -> None:
        self._target = event.row
        self._change(replace(self._options, target=event.row))

    def action_time(self) -> None:
        """Makes the highlighted column the time column. On that column, it unsets it."""
        protocol = "temporal" if self._options.protocol == "temporal" else None
        if self.columns.current == self._time:
            # Without a protocol, a column that was chosen unasked would be chosen again.
            protocol = protocol or (None if self._options.time else "holdout")
            self._change(replace(self._options, time=None, period=None, protocol=protocol))
        elif self.columns.current is not None:
            self._change(replace(self._options, time=self.columns.current, protocol=protocol))

    @property
    def _time(self) -> str | None:
        return self._options.time or (self.summary.time if self.summary else None)

    def action_period(self) -> None:
        following = dict(pairwise((None, *PERIODS)))
        period = following.get(self._options.period)
        self._change(replace(self._options, period=period, segment_size=None, segment_by=None))

    def action_task(self) -> None:
        """Switches the target to the other task. A second press lets its values decide again."""
        current = self.summary.task if self.summary else None
        others = [task for task in TASKS if task not in ("auto", current)]
        task = others[0] if self._options.task == "auto" else "auto"
        self._change(replace(self._options, task=task))

    def action_use(self) -> None:
        self.answer(self._options)

    def _begin(self) -> None:
        self._load()

    def _change(self, options: DataOptions) -> None:
        self._options = options
        self._list(list(self.columns.rows))
        self._load()

    def _load(self) -> None:
        self._wanted, self.summary = self._options, None
        self.prose.show([Span("Loading… During a run this waits for the segment to end.", "muted")])
        self._jobs.start(
            partial(self._read, self._options), self._show, lambda error: self._show(([], error))
        )

    def _read(self, options: DataOptions) -> tuple[list[str], "Summary | BaseException"]:
        def go_on(message: str = "", fraction: float | None = None) -> None:
            if self._wanted is not options:
                raise Cancelled

        with self._unmeasured():
            from labconsole.data.loading import load_stream

            go_on()
            names = []
            try:
                names = column_names(self._source, options)
                outcome: Summary | LabError = load_stream(self._source, options, go_on).summary
            except LabError as error:
                outcome = error
            go_on()
            return names, outcome

    def _show(self, loaded: tuple[list[str], "Summary | BaseException"]) -> None:
        names, outcome = loaded
        if self._wanted is None or isinstance(outcome, Cancelled):
            return
        if isinstance(outcome, BaseException):
            self.prose.show([Span(str(outcome) or type(outcome).__name__, "bad")])
        else:
            self._target, self.summary = outcome.target, outcome
            self.prose.show(*_lines(outcome))
        self._list(names)
        if isinstance(outcome, Undecided):
            menu = answers_menu(
                outcome, lambda given: self._change(replace(self._options, **given))
            )
            self.app.push_screen(menu, lambda item: item and item.go())

    def _list(self, names: list[str]) -> None:
        def cell(name: str) -> Span:
            if name == self._time:
                return Span(f"(t) {name}", "bold series-1")
            if name == self._target:
                return Span(f"(•) {name}", "bold accent")
            return Span(f"( ) {name}")

        first = not self.columns.rows
        self.columns.show([GridColumn("Target · enter sets", cell)], names)
        if first and self._target in names:
            self.columns.move_to(names.index(self._target))


class TimedDatasetDialog(DatasetDialog):
    """Starts from a guess at the time column and the target, and answers only once they load."""

    _closed = False

    def body(self) -> ComposeResult:
        self.guessed = Prose([Span("Looking for a time column…", "accent")], classes="about")
        yield self.guessed
        yield from super().body()

    def on_unmount(self) -> None:
        self._closed = True

    def action_time(self) -> None:
        # Another column may be no date, and then has no period.
        self._options = replace(self._options, period=None)
        super().action_time()

    def action_use(self) -> None:
        if self.summary:
            super().action_use()

    def _begin(self) -> None:
        def guess(given: DataOptions) -> DataOptions:
            with self._unmeasured():
                from labconsole.data.decisions.guessing import in_time_order

                return in_time_order(self._source, given)

        given = self._options
        self._options = replace(given, protocol="temporal")
        self._jobs.start(partial(guess, given), self._take, lambda _: self._take(self._options))

    def _take(self, guess: DataOptions) -> None:
        if self._closed:
            return
        time = f"the time column {guess.time!r}" if guess.time else "no time column"
        time += f" ({DATE_ORDERS[guess.date_order]})" if guess.date_order else ""
        said = (
            f"Guessed: {time} and the target {guess.target!r}. If that is right, press u. "
            "If not, press t on the time column, and Enter on the target."
        )
        self.guessed.show([Span(said if guess.target else "Nothing could be guessed.", "accent")])
        self._target = guess.target
        self._change(guess)


def _lines(summary: "Summary") -> list[Spans]:
    heading, *facts = describe(summary)
    lines: list[Spans] = [[Span(heading, "bold")]]
    for fact in facts:
        label, rest = fact[:15].strip(), fact[15:]
        if label == "Target" and summary.class_names:  # the bars below show them
            rest = f"{summary.target}, {len(summary.class_names):,} classes"
        lines.append([Span(f"{label} ", "muted"), Span(rest)])
    lines += [[Span(f"Warning: {warning}", "warn")] for warning in summary.warnings]
    if summary.class_names:
        title, names, counts = "Class balance", summary.class_names, summary.class_counts
    else:
        title, names, counts = "Rows by target, from", _bin_names(summary), summary.target_histogram
    return [*lines, [], [Span(title, "muted bold")], *_bars(names, counts)]


def _bin_names(summary: "Summary") -> tuple[str, ...]:
    """Names each bin by its low end, with enough digits to distinguish it from the next."""
    (least, most), bins = summary.target_range, len(summary.target_histogram)
    step = (most - least) / bins
    decimals = max(0, 1 - math.floor(math.log10(step)))
    starts = [f"{least + step * number:,.{decimals}f}" for number in range(bins)]
    return tuple(start.rjust(max(map(len, starts))) for start in starts)


def _bars(names: Sequence[str], counts: Sequence[int]) -> list[Spans]:
    width, most, rows = min(14, max(map(len, names))), max(counts), sum(counts)
    lines: list[Spans] = []
    for name, count in zip(names[:_MOST_BARS], counts, strict=False):
        bar = "━" * max(count > 0, round(_BAR_CELLS * count / most))
        share = f" {count / rows:6.1%} {count:>{len(f'{most:,}')},}"
        lines.append(
            [
                Span(f"{shorten(name, width):<{width}} "),
                Span(bar.ljust(_BAR_CELLS), "accent"),
                Span(share),
            ]
        )
    if len(names) > _MOST_BARS:
        lines.append([Span(f"and {len(names) - _MOST_BARS:,} more", "muted")])
    return lines
