"""Lets the user pick datasets, models and options, and open and save them as plans."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from labconsole.data.file_names import FILE_SUFFIXES
from labconsole.data.options import DataOptions
from labconsole.data.sources import catalogue
from labconsole.data.sources.names import resolve
from labconsole.errors import LabError, Undecided
from labconsole.experiment.plan.defaults import with_default_models
from labconsole.experiment.plan.plan import Plan
from labconsole.learners import registry
from labconsole.learners.info import ModelInfo
from labconsole.tui.choose.choices import Choices, names_code, with_exact_targets
from labconsole.tui.choose.undecided import answers_menu
from labconsole.tui.controller import Controller
from labconsole.tui.dialogs.base import CommandLine, Question
from labconsole.tui.dialogs.files import FilePicker
from labconsole.tui.pages import Pages
from labconsole.tui.power.controller import MeterController
from labconsole.tui.services import Services

_PLAN_SUFFIXES = (".toml",)


class ChooseController(Controller):
    def __init__(self, services: Services, pages: Pages, meter: MeterController) -> None:
        super().__init__(services, pages)
        self._meter = meter

    @property
    def choices(self) -> Choices:
        return self.preferences.choices

    def set_choices(self, choices: Choices) -> None:
        before, self.preferences.choices = self.choices, choices
        self.preferences.save()
        self.pages.choose.set_choices(choices)
        if choices.plan.meter != before.plan.meter and not self.feeds.playback:
            self._meter.watch()

    def tick(self, field: str, name: str) -> None:
        """Ticks or unticks an item of the plan's `datasets` or `models`."""
        if field == "models" and name not in self.choices.models and registry.is_built_in(name):
            _check_installed(registry.model_info(name))
        self.set_choices(self.choices.toggled(field, name))

    def open(self, field: str, name: str) -> None:
        (self._open_dataset if field == "datasets" else self._open_model)(name)

    def search(self) -> None:
        self.pages.screen.remove_class("-no-sidebar")
        self.pages.screen.minimize()
        self.pages.choose.search.focus()

    def add_file(self) -> None:
        self.pick_file("Add a data file", self._open_dataset)

    def pick_file(self, heading: str, use: Callable[[str], object]) -> None:
        """`use` gets the data file's name as a plan has it."""
        self.prompts.ask(
            FilePicker(heading, FILE_SUFFIXES),
            lambda path: use(resolve(str(path.absolute())).address),
        )

    def options(self) -> None:
        from labconsole.tui.dialogs.option_forms import options_form

        def take(plan: Plan) -> None:
            self.preferences.given_addresses.update(Choices(plan).addresses.values())
            self.set_choices(Choices(plan))

        self.prompts.ask(options_form(self.choices.plan), take)

    def command_line(self) -> None:
        self.prompts.show(CommandLine(self.choices.command_line()))

    def open_plan(self) -> None:
        def read(path: Path) -> None:
            from labconsole.experiment.plan.plan_file import keys_in, read_plan

            def plan() -> Plan:
                return with_default_models(read_plan(path), keys_in(path))

            self.jobs.start(plan, partial(self.take_plan, origin=path.name))

        self.prompts.ask(FilePicker("Open a plan", _PLAN_SUFFIXES), read)

    def save_plan(self) -> None:
        plan = self.choices.without_secrets().to_run()

        def write(path: Path) -> None:
            from labconsole.experiment.plan.plan_file import write_plan

            write_plan(plan, path)
            self.prompts.tell(f"Saved {path}. Run it with: labconsole run {path}")

        def chosen(path: Path) -> None:
            if path.exists():
                self.prompts.ask(
                    Question("Replace the file?", f"{path} exists.", "Replace"),
                    lambda _: write(path),
                )
            else:
                write(path)

        self.prompts.ask(
            FilePicker("Save the plan as", _PLAN_SUFFIXES, save_as="plan.toml"), chosen
        )

    def take_plan(self, plan: Plan, origin: str) -> None:
        def take() -> None:
            targets = with_exact_targets(plan).targets
            tidied = replace(
                plan,
                datasets=tuple(dict.fromkeys(map(_listed_name, plan.datasets))),
                targets={_listed_name(name): column for name, column in targets.items()},
                per_dataset={_listed_name(name): t for name, t in plan.per_dataset.items()},
            )
            self.set_choices(Choices(tidied))
            self.pages.choose.reveal_choices()
            left_out = ", ".join(filter(self.choices.leaves_out, self.choices.models))
            but = f", less {left_out}, which cannot do its task" if left_out else ""
            self.prompts.tell(f"The choices are now those of {origin}{but}.")

        self.prompts.once_trusted([*plan.models, plan.metric or ""], origin, take)

    def _add(self, field: str, name: str, choices: Choices) -> None:
        ticked = name in (choices.models if field == "models" else choices.plan.datasets)
        choices = choices if ticked else choices.toggled(field, name)
        self.set_choices(choices.with_models_for_files() if field == "datasets" else choices)
        self.pages.choose.highlight(field, name)

    def add_typed(self, name: str) -> None:
        try:
            source = resolve(name)
        except LabError:
            if not names_code(name) or "/" in name or name.casefold().startswith("openml:"):
                raise
            self._with_model(name, lambda info: self._add("models", info.name, self.choices))
        else:
            self._add("datasets", _listed_name(source.address), self.choices)

    def _open_dataset(self, name: str) -> None:
        from labconsole.tui.choose.dataset_dialog import DatasetDialog

        options = self.choices.options_for(name)

        def use(picked: DataOptions) -> None:
            changes = {k: v for k, v in vars(picked).items() if v != getattr(options, k)}
            self._add("datasets", name, self.choices.with_options_for(name, changes))
            if picked.time not in (None, options.time):
                self._offer_alone(name, f"needs the time column {picked.time}")
            elif picked.task not in ("auto", options.task):
                self._offer_alone(name, f"is now read as {picked.task}")

        self.prompts.ask(DatasetDialog(name, options, self.jobs, self.feeds.unmeasured), use)

    def answer(self, question: Undecided, then: Callable[[], object]) -> None:
        """Asks what a ticked file leaves open, and puts the answer among the choices."""
        datasets = self.choices.plan.datasets
        name = next((n for n in datasets if Path(n).name == Path(question.source).name), "")

        def use(options: Mapping[str, Any]) -> None:
            self.set_choices(self.choices.with_options_for(name, options))
            then()

        self.prompts.ask(answers_menu(question, use), lambda item: item.go())

    def _offer_alone(self, name: str, rule: str) -> None:
        """A plan has one time column and one task, which the other datasets may not suit."""
        plan = self.choices.plan
        if others := [Path(other).name for other in plan.datasets if other != name]:
            message = f"Every ticked dataset {rule}. Also ticked: {', '.join(others)}."
            self.prompts.ask(
                Question("Untick the other datasets?", message, "Untick them", "Keep them"),
                lambda _: self.set_choices(self.choices.changed(datasets=(name,))),
            )

    def _open_model(self, name: str) -> None:
        from labconsole.tui.dialogs.option_forms import settings_form

        def edit(info: ModelInfo) -> None:
            _check_installed(info)
            form = settings_form(info, self.choices.settings_of(name))
            self.prompts.ask(
                form,
                lambda changed: self._add(
                    "models", name, self.choices.with_settings(name, changed)
                ),
            )

        self._with_model(name, edit)

    def _with_model(self, name: str, use: Callable[[ModelInfo], object]) -> None:
        def imported() -> ModelInfo:
            with self.feeds.unmeasured():
                return registry.model_info(name)

        if names_code(name):
            self.jobs.start(imported, use)
        else:
            use(registry.model_info(name))


def _check_installed(info: ModelInfo) -> None:
    if problem := registry.missing_extra(info):
        raise LabError(problem)


def _listed_name(dataset: str) -> str:
    """Returns the dataset's name in the list of datasets."""
    entry = catalogue.named(dataset)
    return entry.name if entry else dataset
