"""Shows the answer once the runs have ended, and counts and lists the warnings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from labconsole.metrics import ENERGY
from labconsole.results.groups import compare
from labconsole.results.load import live_runs
from labconsole.session.enums import Status
from labconsole.tui.controller import Controller
from labconsole.tui.dialogs.base import MessageDialog
from labconsole.tui.results.warnings_dialog import notices_of, ranking_cautions, written
from labconsole.tui.widgets.lines import Span, Spans

if TYPE_CHECKING:
    from labconsole.session.live.totals import RunTotals

_UNENDED = (Status.QUEUED, Status.RUNNING)


@dataclass(frozen=True)
class _Answer:
    results: Sequence[RunTotals] = ()
    sentences: Sequence[str] = ()
    chosen: frozenset[str] = frozenset()  # the runs that it recommends
    cautions: Sequence[str] = ()


class OutcomeController(Controller):
    _known = _Answer()
    _asked: object = None  # the results and the metric
    _working = False
    _counted: object = None
    _count = 0

    def has_answer(self) -> bool:
        return bool(self._current().sentences)

    def draw(self) -> None:
        if (feed := self.feeds.current) is None:
            return
        state = feed.state()
        results = state.results
        interrupted = feed.stopped and not feed.live
        ended = interrupted or not any(run.status in _UNENDED for run in results)
        asked = (results, self.pages.results.model.metric)
        if ended and not feed.measuring and results and asked != self._asked and not self._working:
            self._asked, self._working = asked, True
            self.jobs.start(partial(self._work_out, *asked), self._take, self._failed)
        outcome = self._current()
        self.pages.show_outcome(outcome.sentences)
        self.pages.results.show_choice(outcome.chosen)
        if (subject := (results, len(state.warnings))) != self._counted:
            self._counted, self._count = subject, len(notices_of(state))
        self.pages.top.warnings = self._count + len(outcome.cautions)

    def explain(self) -> None:
        from labconsole.results.answer import leaders

        outcome = self._current()
        groups = compare(live_runs(outcome.results), self.pages.results.model.metric).by_dataset
        scores = dict.fromkeys(group.score for group in groups if group.score)
        lines: list[Spans] = [[Span(" ".join(outcome.sentences), "bold")]]
        for metric in (*scores, ENERGY):
            ranked = [group for group in groups if metric in (group.score, ENERGY)]
            sentences = [[Span(each)] for each in leaders(ranked, metric)]
            lines += [[], *sentences] if sentences else []
        self.prompts.show(MessageDialog("The answer, and its evidence", lines))

    def warnings(self) -> None:
        lines: list[Spans] = []
        if feed := self.feeds.current:
            state, outcome = feed.state(), self._current()
            cautions = outcome.cautions if outcome.results else ranking_cautions(state.results)
            for line in (*([Span(c, "warn")] for c in cautions), *map(written, notices_of(state))):
                lines += [[], line]
        self.prompts.show(MessageDialog("Warnings", lines[1:] or [[Span("There are none.")]]))

    def _current(self) -> _Answer:
        """What is known of exactly the runs in view."""
        feed = self.feeds.current
        return self._known if feed and feed.state().results == self._known.results else _Answer()

    def _work_out(self, results: Sequence[RunTotals], metric: str | None) -> _Answer:
        with self.feeds.unmeasured():
            from labconsole.results.answer import answer
            from labconsole.results.summary import is_choice

            compared = compare(live_runs(results), metric)
            rows = (row for row in (*compared.rows, *compared.commands) if is_choice(compared, row))
            chosen = frozenset(run.uid for row in rows for run in row.runs)
            return _Answer(results, answer(compared), chosen, ranking_cautions(results))

    def _take(self, outcome: _Answer) -> None:
        self._known, self._working = outcome, False

    def _failed(self, error: BaseException) -> None:
        self._working = False
        self.prompts.fail(error)
