"""Asks for the user's volumes, and shows what `labconsole advise` would answer."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from labconsole.errors import LabError
from labconsole.options import declared_by
from labconsole.results.options import AdviceOptions
from labconsole.tui.controller import Controller
from labconsole.tui.pages import Pages
from labconsole.tui.results.deploy import DeployController
from labconsole.tui.services import Services

if TYPE_CHECKING:
    from labconsole.results.advice.advising import Advice

_SECTIONS = {
    "How much it is used": ("predictions_per_day", "rows_per_day", "batch", "jobs_per_day"),
    "How good it must be: give one limit, or none": ("at_least", "at_most", "metric"),
    "What you run now": ("current", "tolerance"),
}


class AdviceController(Controller):
    options: AdviceOptions | None = None  # the last ones given, which the report uses too
    _suggested: tuple[AdviceOptions, str] | None = None  # and why, until the user gives some
    _first = ""  # the dataset whose advice leads, of several in the session

    def __init__(self, services: Services, pages: Pages, deploying: DeployController) -> None:
        super().__init__(services, pages)
        self._deploy = deploying.ask

    def suggest(self, options: AdviceOptions, why: str, dataset: str) -> None:
        """Fills in the form that `ask` opens next."""
        self._suggested, self._first = (options, why), dataset

    def ask(self) -> None:
        from labconsole.tui.dialogs.form import Form
        from labconsole.tui.dialogs.option_forms import option_field, option_values

        path = self.session_in_view("advise on")
        declared = declared_by(AdviceOptions)
        given, why = self._suggested or (self.options, "")
        fields = {
            option.key: option_field(option, getattr(given, option.attribute, option.default))
            for option in declared
        }
        sections = {title: [fields.pop(key) for key in keys] for title, keys in _SECTIONS.items()}
        sections["Cost and emissions"] = list(fields.values())

        def read(texts: dict[str, str]) -> AdviceOptions:
            options = AdviceOptions(**option_values(declared, texts))
            if options.predictions_per_day is None:
                raise LabError("Give the predictions a day, such as 100000.")
            return options

        form = Form(f"Advice on {path.name}", sections, read, why)
        self.prompts.ask(form, partial(self._advise, path))

    def _advise(self, path: Path, options: AdviceOptions) -> None:
        from labconsole.tui.results.advice_dialog import AdviceDialog

        def work() -> list[Advice]:
            with self.feeds.unmeasured():
                from labconsole.results.advice.advising import advise
                from labconsole.session.reading.reader import open_sessions

                with open_sessions([path]) as sessions:
                    answers = advise(sessions, options)
                return sorted(
                    answers, key=lambda answer: not answer.dataset.startswith(self._first)
                )

        self.options, self._suggested = options, None
        if self.feeds.measuring:
            self.prompts.tell("The advice comes when this segment ends.")
        self.jobs.start(work, lambda advice: self.prompts.ask(AdviceDialog(advice), self._deploy))
