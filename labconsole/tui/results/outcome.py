"""Says who won once the runs have ended, and counts and lists the warnings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from labconsole.metrics import ENERGY
from labconsole.results.groups import compare
from labconsole.results.load import live_runs
from labconsole.session.enums import Status
from labconsole.tui.bars import OutcomeLine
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
    line: str = ""  # as much of `sentence` as the screen has room for
    sentence: str = ""
    cautions: Sequence[str] = ()


class OutcomeController(Controller):
    _known = _Answer()
    _asked: object = None  # the results, the screen's width and the metric
    _working = False
    _counted: object = None
    _count = 0

    def has_answer(self) -> bool:
        return bool(self._current().line)

    def draw(self) -> None:
        if (feed := self.feeds.current) is None:
            return
        state = feed.state()
        results = state.results
        interrupted = feed.stopped and not feed.live
        ended = interrupted or not any(run.status in _UNENDED for run in results)
        asked = (results, self.pages.screen.size.width, self.pages.results.model.metric)
        if ended and not feed.measuring and results and asked != self._asked and not self._working:
            self._asked, self._working = asked, True
            self.jobs.start(partial(self._work_out, *asked), self._take, self._failed)
        outcome = self._current()
        self.pages.show_outcome(outcome.line)
        if (subject := (results, len(state.warnings))) != self._counted:
            self._counted, self._count = subject, len(notices_of(state))
        self.pages.top.warnings = self._count + len(outcome.cautions)

    def explain(self) -> None:
        from labconsole.results.answer import leaders

        outcome = self._current()
        groups = compare(live_runs(outcome.results), self.pages.results.model.metric).by_dataset
        scores = dict.fromkeys(group.score for group in groups if group.score)
        lines: list[Spans] = [[Span(outcome.sentence, "bold")]]
        for metric in (*scores, ENERGY):
            ranked = [group for group in groups if metric in (group.score, ENERGY)]
            sentences = [[Span(each)] for each in leaders(ranked, metric)]
            lines += [[], *sentences] if sentences else []
        self.prompts.show(MessageDialog("Who won", lines))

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

    def _work_out(self, results: Sequence[RunTotals], width: int, metric: str | None) -> _Answer:
        with self.feeds.unmeasured():
            from labconsole.results.answer import answer_line
            from labconsole.results.summary import summarise

            runs = live_runs(results)
            if not (summaries := summarise(compare(runs, metric))):
                return _Answer(results)
            ended = all(run.status in (Status.DONE, Status.FAILED, Status.EXCLUDED) for run in runs)
            opening = "" if ended else "So far: "
            room = OutcomeLine.room(width, several=len(summaries) > 1) - len(opening)
            line, sentence = answer_line(summaries, room), answer_line(summaries)
            return _Answer(results, opening + line, opening + sentence, ranking_cautions(results))

    def _take(self, outcome: _Answer) -> None:
        self._known, self._working = outcome, False

    def _failed(self, error: BaseException) -> None:
        self._working = False
        self.prompts.fail(error)
