"""The datasets and the models to compare."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from textwrap import wrap
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message

from labconsole import text
from labconsole.data import catalogue
from labconsole.errors import LabError
from labconsole.learners.info import ModelInfo
from labconsole.metrics import TASKS
from labconsole.tui.keys import as_action
from labconsole.tui.panes.pane import Pane
from labconsole.tui.state.choices import Choices
from labconsole.tui.widgets.grid import Grid, GridColumn
from labconsole.tui.widgets.lines import Lines, Span, Spans
from labconsole.tui.widgets.still import StillInput


@dataclass(frozen=True)
class ChecklistItem:
    """A dataset or a model on offer."""

    name: str  # as the plan has it
    label: str
    about: str = ""
    facts: tuple[str, ...] = ("", "", "")
    tasks: tuple[str, ...] = TASKS  # those that a model can do


class Checklist(Grid[ChecklistItem]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("space", "tick")]

    @dataclass
    class Ticked(Message):
        field: str  # of the plan
        name: str

    @dataclass
    class Opened(Message):
        field: str
        name: str

    def __init__(self, field: str) -> None:
        super().__init__(key=lambda offer: offer.name, empty="No match", id=field)
        self.field = field

    def action_tick(self) -> None:
        if self.current:
            self.post_message(self.Ticked(self.field, self.current.name))

    def action_choose(self) -> None:
        if self.current:
            self.post_message(self.Opened(self.field, self.current.name))

    def clicked(self, x: int, times: int) -> None:
        if x < 4:
            self.action_tick()
        else:
            super().clicked(x, times)


class ChoosePane(Pane):
    NAME = "1 Choose"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("down,escape", "leave_search")]

    @dataclass
    class Typed(Message):
        """A name that is in neither list."""

        name: str

    def __init__(self, choices: Choices) -> None:
        super().__init__(id="choose")
        self.choices = choices
        self._incremental: set[str] = set()
        self._offers: dict[str, dict[str, ChecklistItem]] = {"datasets": _datasets(), "models": {}}

    @property
    def run_count(self) -> int:
        return self.choices.count_runs(self._incremental)

    def compose(self) -> ComposeResult:
        self.search = StillInput(placeholder="/ search · f add a file")
        self.lists = {field: Checklist(field) for field in self._offers}
        self.about, self.summary = Lines(id="about"), Lines(id="summary")
        yield self.search
        yield from self.lists.values()
        yield self.about
        yield self.summary

    def on_mount(self) -> None:
        self.set_choices(self.choices)

    def enter(self) -> None:
        datasets, models = self.lists.values()
        (models if datasets.has_focus or not datasets.rows else datasets).focus()

    def offer_models(self, models: Sequence[ModelInfo]) -> None:
        self._incremental |= {info.name for info in models if info.incremental}
        known = {info.name: _model(info) for info in models}
        self._offers["models"] = known | self._offers["models"] | known
        self.lists["models"].rows = ()
        self.set_choices(self.choices)

    def set_choices(self, choices: Choices) -> None:
        """A name that is not on offer, such as a file, joins the top of its list."""
        self.choices = choices
        for field, offers in self._offers.items():
            new = [name for name in getattr(choices.plan, field) if name not in offers]
            self._offers[field] = {name: _other(name) for name in new} | offers
        self._fill()

    def highlight(self, field: str, name: str) -> None:
        self.search.value = ""
        self._fill()
        checklist = self.lists[field]
        checklist.move_to([offer.name for offer in checklist.rows].index(name))
        checklist.focus()

    def on_input_changed(self) -> None:
        self._fill()

    def on_input_submitted(self) -> None:
        if any(self._matches(field) for field in self.lists):
            self.action_leave_search()
        else:
            self.post_message(self.Typed(self.search.value.strip()))

    def action_leave_search(self) -> None:
        found = [checklist for field, checklist in self.lists.items() if self._matches(field)]
        if not self.search.has_focus or not found:
            self.search.value = ""
        if self.search.has_focus:
            (found or [self.lists["datasets"]])[0].focus()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "leave_search" or self.search.has_focus or bool(self.search.value)

    def on_grid_moved(self) -> None:
        self._describe()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        self._describe()

    def redraw(self) -> None:
        self._fill()

    def _matches(self, field: str) -> list[ChecklistItem]:
        wanted = self.search.value.strip().casefold()
        return [
            offer
            for offer in self._offers[field].values()
            if wanted in f"{offer.name} {offer.about}".casefold()
        ]

    def _fill(self) -> None:
        found = {field: self._matches(field) for field in self.lists}
        for field, checklist in self.lists.items():
            # A search for a dataset leaves the models in view, and the other way round.
            unsought = not found[field] and any(found.values())
            rows = list(self._offers[field].values()) if unsought else found[field]
            checklist.empty = (
                "Enter adds what you typed"[: self.size.width] if field == "datasets" else ""
            )
            checklist.show(self._columns(field), rows)
        self._describe()
        self._summarise()

    def _columns(self, field: str) -> list[GridColumn[ChecklistItem]]:
        chosen, width = getattr(self.choices.plan, field), self.size.width - 1

        def name(offer: ChecklistItem) -> Span:
            variants = self.choices.variants_of(offer.name) if field == "models" else 1
            changed = field == "models" and self.choices.settings_of(offer.name)
            label = offer.label + (f" ×{variants}" if variants > 1 else " (set)" if changed else "")
            if self.choices.rules_out(offer.name, offer.tasks):
                tick, tone = ("x", "bold warn") if offer.name in chosen else ("-", "muted")
                return Span(f"[{tick}] {label}", tone)
            return (
                Span(f"[x] {label}", "bold accent")
                if offer.name in chosen
                else Span(f"[ ] {label}")
            )

        def fact(index: int, title: str) -> GridColumn[ChecklistItem]:
            return GridColumn(
                title, lambda offer: Span(offer.facts[index], "muted"), field == "datasets"
            )

        titles = ("rows", "classes", "segments") if field == "datasets" else ("learns",)
        shown = 0 if width < 36 else 1 if width < 48 else 3
        facts = [fact(index, title) for index, title in enumerate(titles[:shown])]
        room = width - (0 if not facts else 13 if field == "models" else 8 if shown == 1 else 27)
        return [
            GridColumn(f"{field.title()} · {len(chosen)} chosen", name, limit=max(8, room)),
            *facts,
        ]

    def _describe(self) -> None:
        models, (width, height) = self.lists["models"], self.about.size
        offer = (models if models.has_focus else self.lists["datasets"]).current
        lines = (
            wrap(offer.about, max(8, width), max_lines=max(1, height), placeholder="…")
            if offer
            else []
        )
        self.about.show(*([Span(line, "muted")] for line in lines))

    def _summarise(self) -> None:
        plan, width = self.choices.plan, max(8, self.size.width)
        facts = [
            f"seed{'s' * (len(plan.seeds) > 1)} {','.join(map(str, plan.seeds))}",
            f"in time, by {plan.data.period or 'size'}"
            if plan.data.temporal
            else f"order {plan.data.order or 'auto'}",
        ]
        facts += ["balanced"] if plan.decision == "balanced" else []
        facts += [f"{plan.splits} splits"] if plan.splits > 1 else []
        facts += [f"{plan.repeats} repeats"] if plan.repeats > 1 else []
        button = f" r  Start {text.plural(self.run_count, 'run')} "
        lines: list[Spans] = [
            [Span(" · ".join(facts), "", as_action("choosing.options"))],
            [Span(button.center(width), "bold accent on-cursor", as_action("runs.run"))],
        ]
        if self.has_class("-tall") and self.summary.size.height > 2:
            command = (
                wrap(
                    _command(self.choices),
                    width,
                    max_lines=self.summary.size.height - 3,
                    placeholder=" … (l shows all)",
                    break_on_hyphens=False,
                )
                if width > 24
                else []
            )
            lines += [
                [],
                *([Span(line, "muted", as_action("choosing.command_line"))] for line in command),
            ]
        self.summary.show(*lines)


def _datasets() -> dict[str, ChecklistItem]:
    offers = {}
    for entry in catalogue.entries():
        features = "" if entry.features is None else f" × {entry.features:,}"
        size = f"{entry.rows:,}{features or ' rows'}"
        target = f"{entry.classes} classes" if entry.classes else "regression"
        shape = f"{size}, {target}, {entry.segments} segments"
        where = (
            ""
            if entry.task_id is None
            else f"{entry.source}, {'cached' if entry.cached else 'to download'}"
        )
        about = "; ".join(filter(None, (shape, entry.note, where)))
        facts = (f"{entry.rows:,}", str(entry.classes or "number"), str(entry.segments))
        offers[entry.name] = ChecklistItem(entry.name, entry.name, about, facts)
    suite = catalogue.SUITE_NAME
    offers[suite] = ChecklistItem(
        suite, f"{suite} (all {len(catalogue.TASKS)})", "Every task of the study"
    )
    return offers


def _model(info: ModelInfo) -> ChecklistItem:
    only = f"{info.tasks[0].title()} only. " if len(info.tasks) == 1 else ""
    learns = "incremental" if info.incremental else "retrained"
    return ChecklistItem(info.name, info.name, only + info.summary, (learns,), info.tasks)


def _other(name: str) -> ChecklistItem:
    return ChecklistItem(name, Path(name).name or name, f"Enter shows more. {name}")


def _command(choices: Choices) -> str:
    try:
        return choices.command_line()
    except LabError:  # nothing is ticked
        return ""
