"""Picking datasets, models and options, and keeping them as plans."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from labconsole.data import catalogue, sources
from labconsole.data.options import DataOptions
from labconsole.errors import LabError
from labconsole.experiment.plan.plan import Plan
from labconsole.learners import registry
from labconsole.learners.info import ModelInfo
from labconsole.tui.desk import Desk
from labconsole.tui.dialogs.base import CommandLine, Question
from labconsole.tui.dialogs.dataset import DatasetDialog
from labconsole.tui.dialogs.files import FilePicker
from labconsole.tui.dialogs.forms import options_form, settings_form
from labconsole.tui.panes.choose import Checklist, ChoosePane
from labconsole.tui.state.choices import Choices, names_code

if TYPE_CHECKING:
    from labconsole.tui.feeds.live import LiveFeed

_PLAN_SUFFIXES = (".toml",)


class Choosing(Desk):
    @property
    def choices(self) -> Choices:
        return self.memory.choices

    def set_choices(self, choices: Choices) -> None:
        before, self.memory.choices = self.choices, choices
        self.memory.save()
        self.show_choices()
        if choices.plan.meter != before.plan.meter and not self.playback:
            self.watch_meter()

    def show_choices(self) -> None:
        try:
            self.choose.command = self._command() if self.live else ""
        except LabError:
            self.choose.command = ""
        self.choose.set_choices(self.choices)

    def watch_meter(self) -> None:
        def watch(live: LiveFeed) -> None:
            def failed(error: BaseException) -> None:
                live.meter_trouble = "no meter: press o to choose one"
                self.fail(error)

            self.jobs.start(lambda: live.watch(self.choices.plan.meter), failed=failed)

        self.with_live(watch)

    def on_checklist_ticked(self, event: Checklist.Ticked) -> None:
        chosen = getattr(self.choices.plan, event.field)
        others = tuple(name for name in chosen if name != event.name)
        names = others if event.name in chosen else (*others, event.name)
        self.set_choices(self.choices.changed(**{event.field: names}))

    def on_checklist_opened(self, event: Checklist.Opened) -> None:
        opener = self._open_dataset if event.field == "datasets" else self._open_model
        self.attempt(partial(opener, event.name))

    def on_choose_pane_typed(self, event: ChoosePane.Typed) -> None:
        self.attempt(partial(self._add_typed, event.name))

    def action_search(self) -> None:
        self.remove_class("-no-sidebar")
        self.minimize()
        self.choose.search.focus()

    def action_add_file(self) -> None:
        picker = FilePicker("Add a data file", sources.FILE_SUFFIXES)
        self.ask(
            picker, lambda path: self._open_dataset(sources.resolve(str(path.absolute())).address)
        )

    def action_options(self) -> None:
        self.ask(
            options_form(self.choices.plan),
            lambda plan: self.set_choices(replace(self.choices, plan=plan)),
        )

    def action_command_line(self) -> None:
        self.app.push_screen(CommandLine(self._command()))

    def action_open_plan(self) -> None:
        def read(path: Path) -> None:
            from labconsole.experiment.plan.plan_file import read_plan

            self.jobs.start(partial(read_plan, path), partial(self.take_plan, origin=path.name))

        self.ask(FilePicker("Open a plan", _PLAN_SUFFIXES), read)

    def action_save_plan(self) -> None:
        plan, *others = self.choices.plans()
        if others:
            raise LabError(
                "A plan has one target, and these datasets differ. Save them one at a time."
            )

        def write(path: Path) -> None:
            from labconsole.experiment.plan.plan_file import write_plan

            write_plan(plan, path)
            self.tell(f"Saved {path}. Run it with: labconsole run {path}")

        def chosen(path: Path) -> None:
            if path.exists():
                self.ask(
                    Question("Replace the file?", f"{path} exists.", "Replace"),
                    lambda _: write(path),
                )
            else:
                write(path)

        self.ask(FilePicker("Save the plan as", _PLAN_SUFFIXES, save_as="plan.toml"), chosen)

    def take_plan(self, plan: Plan, origin: str) -> None:
        def take() -> None:
            models = (
                m
                for name in plan.models
                for m in (registry.STUDY_MODELS if name == "all" else (name,))
            )
            datasets = (
                entry.name if (entry := catalogue.named(name)) else name for name in plan.datasets
            )
            tidied = replace(
                plan, models=tuple(dict.fromkeys(models)), datasets=tuple(dict.fromkeys(datasets))
            )
            self.set_choices(Choices(tidied))
            self.tell(f"The choices are now those of {origin}.")

        self.once_trusted(plan.models, origin, take)

    def once_trusted(self, models: Sequence[str], origin: str, go_on: Callable[[], object]) -> None:
        """A file may be a stranger's, so the code that it names is used only if the user agrees."""
        code = sorted({model for model in models if names_code(model)})
        if not code:
            go_on()
            return
        message = f"{origin} names Python code as models:\n\n" + "\n".join(code)
        warning = "\n\nIt would be imported and run with your rights. Agree only if you know it."
        self.ask(Question("Trust this code?", message + warning, "Trust it"), lambda _: go_on())

    def _command(self) -> str:
        from labconsole.experiment.plan.parsing import command_line

        return "\n".join(map(command_line, self.choices.plans()))

    def _add(self, field: str, name: str, choices: Choices) -> None:
        names = tuple(dict.fromkeys((*getattr(choices.plan, field), name)))
        self.set_choices(choices.changed(**{field: names}))
        self.choose.highlight(field, name)

    def _add_typed(self, name: str) -> None:
        try:
            source = sources.resolve(name)
        except LabError:
            if not names_code(name) or "/" in name or name.casefold().startswith("openml:"):
                raise
            self._with_model(name, lambda info: self._add("models", info.name, self.choices))
        else:
            entry = catalogue.named(source.address)
            self._add("datasets", entry.name if entry else source.address, self.choices)

    def _open_dataset(self, name: str) -> None:
        options = replace(self.choices.plan.data, target=self.choices.target_of(name))

        def use(picked: DataOptions) -> None:
            targets = dict(self.choices.targets)
            if picked.target is not None and picked.target != options.target:
                targets[name] = picked.target
            self._add("datasets", name, replace(self.choices, targets=targets))

        self.ask(DatasetDialog(name, options, self.jobs, self.unmeasured), use)

    def _open_model(self, name: str) -> None:
        def edit(info: ModelInfo) -> None:
            form = settings_form(info, self.choices.settings_of(name))
            self.ask(
                form,
                lambda changed: self._add(
                    "models", name, self.choices.with_settings(name, changed)
                ),
            )

        self._with_model(name, edit)

    def _with_model(self, name: str, use: Callable[[ModelInfo], object]) -> None:
        def imported() -> ModelInfo:
            with self.unmeasured():
                return registry.model_info(name)

        if names_code(name):
            self.jobs.start(imported, use)
        else:
            use(registry.model_info(name))
