"""This pane lists the datasets and the models to compare."""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import wrap
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message

from labconsole import text
from labconsole.errors import LabError
from labconsole.learners.info import ModelInfo
from labconsole.tui.choose import offers
from labconsole.tui.choose.checklist import Checklist, ChecklistItem
from labconsole.tui.choose.choices import Choices
from labconsole.tui.keys import Command
from labconsole.tui.widgets.grid import GridColumn
from labconsole.tui.widgets.lines import Lines, Span, Spans
from labconsole.tui.widgets.pane import Pane
from labconsole.tui.widgets.still import StillInput

_PLAN_LINES = 3


class ChoosePane(Pane):
    NAME = "1 Choose"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("down,escape", "leave_search")]

    @dataclass
    class Typed(Message):
        """The user typed a name that is in neither list."""

        name: str

    def __init__(self, choices: Choices) -> None:
        super().__init__(id="choose")
        self.choices = choices
        self._incremental: set[str] = set()
        self._offers: dict[str, dict[str, ChecklistItem]] = {"datasets": {}, "models": {}}
        self._last_list = "datasets"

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
        """Goes to the list that was used last."""
        lists = (self.lists[self._last_list], *self.lists.values())
        next((one for one in lists if one.rows), lists[0]).focus()

    def offer_models(self, models: Sequence[ModelInfo]) -> None:
        self._incremental |= {info.name for info in models if info.incremental}
        known = offers.models(models)
        typed = {name: item for name, item in self._offers["models"].items() if name not in known}
        self._offers["models"] = typed | known
        self.lists["models"].rows = ()
        self.set_choices(self.choices)

    def set_choices(self, choices: Choices) -> None:
        """A name that is not on offer, such as a file, joins the top of its list."""
        self.choices = choices
        self._offers["datasets"] |= offers.datasets()
        for field, listed in self._offers.items():
            new = [name for name in self._chosen(field) if name not in listed]
            self._offers[field] = {name: offers.other(name) for name in new} | listed
        self._fill()

    def highlight(self, field: str, name: str) -> None:
        self.search.value = ""
        self._fill()
        self.lists[field].go_to(name)
        self.lists[field].focus()

    def reveal_choices(self) -> None:
        """Scrolls each list to the first item that is ticked."""
        self.search.value = ""
        self._fill()
        for field, checklist in self.lists.items():
            chosen = self._chosen(field)
            if first := next((item for item in checklist.rows if item.name in chosen), None):
                checklist.go_to(first.name)
        self._describe()

    def on_input_changed(self) -> None:
        self._fill()

    def on_input_submitted(self) -> None:
        if any(self._matches(field) for field in self.lists):
            self.action_leave_search()
        else:
            self.post_message(self.Typed(self.search.value.strip()))

    def action_leave_search(self) -> None:
        matching = [checklist for field, checklist in self.lists.items() if self._matches(field)]
        if not self.search.has_focus or not matching:
            self.search.value = ""
        if self.search.has_focus:
            (matching or [self.lists["datasets"]])[0].focus()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "leave_search" or self.search.has_focus or bool(self.search.value)

    def on_grid_moved(self) -> None:
        self._describe()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if isinstance(event.widget, Checklist):
            self._last_list = event.widget.field
        self._describe()

    def redraw(self) -> None:
        self._fill()

    def _chosen(self, field: str) -> tuple[str, ...]:
        return self.choices.models if field == "models" else self.choices.plan.datasets

    def _matches(self, field: str) -> list[ChecklistItem]:
        wanted = self.search.value.strip().casefold()
        return [
            offer
            for offer in self._offers[field].values()
            if wanted in f"{offer.name} {offer.about} {offer.heading}".casefold()
        ]

    def _fill(self) -> None:
        matches = {field: self._matches(field) for field in self.lists}
        for field, checklist in self.lists.items():
            # A search for a dataset leaves the models in view, and the other way round.
            unsought = not matches[field] and any(matches.values())
            rows = list(self._offers[field].values()) if unsought else matches[field]
            checklist.empty = (
                "Enter adds what you typed"[: self.size.width] if field == "datasets" else ""
            )
            checklist.show(self._columns(field), rows)
        self._describe()
        self._summarise()

    def _columns(self, field: str) -> list[GridColumn[ChecklistItem]]:
        choices, width = self.choices, self.size.width - 1
        chosen = [name for name in self._chosen(field) if not choices.leaves_out(name)]

        def name(offer: ChecklistItem) -> Span:
            if not offer.name:
                return Span(offer.label, "muted underline")
            variants = choices.variants_of(offer.name) if field == "models" else 1
            changed = field == "models" and choices.settings_of(offer.name)
            label = offer.label + (f" ×{variants}" if variants > 1 else " (set)" if changed else "")
            label += f" {offer.badge}" if offer.badge else ""
            unfit = choices.rules_out(offer.name, offer.tasks) or choices.leaves_out(offer.name)
            if offer.name in chosen:
                refused = unfit or offer.badge == offers.NO_EXTRA
                return Span(f"[x] {label}", "bold warn" if refused else "bold accent")
            if unfit or offer.badge == offers.NO_EXTRA:
                return Span(f"[-] {label}", "muted")
            return Span(f"[ ] {label}")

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
        width, height = self.about.size
        checklist = self.lists[self._last_list]
        offer, badges = checklist.current, {item.badge for item in checklist.rows}
        self.set_titles(
            footnote=" ".join(f"{m} {offers.BADGES[m]}" for m in offers.BADGES if m in badges)
        )
        lines = (
            wrap(offer.about, max(8, width), max_lines=max(1, height), placeholder="…")
            if offer
            else []
        )
        self.about.show(*([Span(line, "muted")] for line in lines))

    def _summarise(self) -> None:
        width, height = max(8, self.size.width), self.summary.size.height
        said = wrap(
            offers.in_words(self.choices.plan),
            width,
            max_lines=_PLAN_LINES,
            placeholder="…",
            break_on_hyphens=False,
        )
        said += [""] * (_PLAN_LINES - len(said))
        start = f" r  Start {text.plural(self.run_count, 'run')} "
        hints = (f" {Command.ESTIMATE.key} {words}" for words in ("How long?", "Time?"))
        hint = next((hint for hint in hints if len(start + hint) <= width), "")
        question = f"{Command.QUESTION.key}  Or pick a question"
        lines: list[Spans] = [
            *([Span(line, "", Command.OPTIONS.action)] for line in said),
            [
                Span(start.ljust(width - len(hint)), "bold accent on-cursor", Command.RUN.action),
                Span(hint, "accent", Command.ESTIMATE.action),
            ],
            [Span(f" {question}".ljust(width), "accent", Command.QUESTION.action)],
        ]
        if height > len(lines) + 1:
            # The added spaces let a list of names break after a comma.
            command = wrap(
                _command(self.choices).replace(",", ", "),
                max(width, 24),
                max_lines=height - len(lines) - 1,
                placeholder=" … (l shows all)",
                break_on_hyphens=False,
            )
            action = Command.COMMAND_LINE.action
            lines += [[], *([Span(line.replace(", ", ","), "muted", action)] for line in command)]
        self.summary.show(*lines)


def _command(choices: Choices) -> str:
    try:
        return choices.command_line()
    except LabError:  # nothing is ticked
        return ""
