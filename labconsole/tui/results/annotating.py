"""This controller notes, tags, renames and excludes in the session in view."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from labconsole.tui.controller import Controller
from labconsole.tui.pages import Pages
from labconsole.tui.services import Services
from labconsole.tui.sessions.playback import PlaybackController

if TYPE_CHECKING:
    from labconsole.session.annotating import AnnotationRequest

_FIELDS = {
    "run": ("Runs", "Their numbers. With none, a note or a tag is for the whole session."),
    "note": ("Note", "Any text. F4 searches notes and tags."),
    "tag": ("Tags", "Words with commas between them."),
    "rename": ("Rename to", "Another name for the run's variant."),
    "exclude": ("Exclude since", "A reason keeps the runs out of every mean and rank."),
    "undo": ("Undo", "The numbers of annotations to take back."),
}


class AnnotationController(Controller):
    def __init__(self, services: Services, pages: Pages, playback: PlaybackController) -> None:
        super().__init__(services, pages)
        self._playback = playback

    def ask(self) -> None:
        path = self.session_in_view("annotate")
        row = self.pages.results.table.current if self.pages.in_lab else None
        results = row.results if row else ()
        if self.pages.focused_pane is self.pages.progress and self.pages.progress.queue.current:
            results = [self.pages.progress.queue.current]
        runs = ",".join(str(result.run.queued.run_id) for result in results)
        if self.feeds.measuring:
            self.prompts.tell("The form opens when this segment ends.")
        self.jobs.start(partial(self._read, path), partial(self._show, path, runs))

    def _read(self, path: Path) -> list[str]:
        with self.feeds.unmeasured():
            from labconsole.session.annotating import annotation_lines
            from labconsole.session.reading.reader import open_sessions

            with open_sessions([path]) as sessions:
                return annotation_lines(sessions)

    def _show(self, path: Path, runs: str, lines: list[str]) -> None:
        from labconsole.session.annotating import AnnotationRequest
        from labconsole.tui.dialogs.form import Form, FormField
        from labconsole.tui.widgets.still import StillInput

        fields = [
            FormField(*words, StillInput(runs if name == "run" else "", name=name))
            for name, words in _FIELDS.items()
        ]
        form = Form(
            f"Annotate {path.name}",
            {"": fields},
            lambda texts: AnnotationRequest(**{k: v for k, v in texts.items() if v.strip()}),
            "\n".join(lines),
        )
        self.prompts.ask(
            form,
            lambda request: self.jobs.start(partial(self._store, path, request), self._stored),
        )

    def _store(self, path: Path, request: AnnotationRequest) -> Path:
        from labconsole.session.annotating import annotate

        live = self.feeds.live
        if live and live.path and live.path.resolve() == path.resolve():
            live.runner.annotate(request)
        else:
            with self.feeds.unmeasured():
                annotate(path, request)
        return path

    def _stored(self, path: Path) -> None:
        self.prompts.tell("Stored. T lists the annotations, and undoes them.")
        if self.pages.sessions and self.pages.current == "sessions":
            self.pages.sessions.enter()
        elif self.feeds.playback and self.feeds.playback.path == path:
            self._playback.open(path)
