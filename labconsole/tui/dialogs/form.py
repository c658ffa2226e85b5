"""A form is a dialog of labelled inputs in sections, shown together or one at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widget import Widget
from textual.widgets import Static

from labconsole.errors import LabError
from labconsole.tui.dialogs.base import Answer, Dialog, Prose, paragraphs
from labconsole.tui.widgets.choice_input import ChoiceInput
from labconsole.tui.widgets.lines import Lines, Span, Spans, packed, plain
from labconsole.tui.widgets.meter_input import MeterInput
from labconsole.tui.widgets.still import StillInput

_TABS_WIDTH = 76  # the inside of a dialog in a terminal of 80 columns


@dataclass(frozen=True)
class FormField:
    label: str
    help: str
    input: StillInput | ChoiceInput | MeterInput
    words: tuple[tuple[str, str], ...] = ()  # that can be typed into it, with their meanings

    @property
    def name(self) -> str:
        return self.input.name or ""

    def help_lines(self) -> list[Spans]:
        width = max((len(word) for word, _ in self.words), default=0) + 2
        listed = ([Span(word.ljust(width)), Span(meaning, "muted")] for word, meaning in self.words)
        return [[Span(self.help, "muted")], *listed]


class Form(Dialog[Answer]):
    """Each input has its help below it. On invalid input the form stays open and says why."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "accept"),
        Binding("up", "step(-1)", priority=True),
        Binding("down", "step(1)", priority=True),
        Binding("pageup", "section(-1)", priority=True),
        Binding("pagedown", "section(1)", priority=True),
    ]
    BUTTONS = (("OK  enter", "accept"), ("Cancel  esc", "close"))

    def __init__(
        self,
        heading: str,
        sections: Mapping[str, Sequence[FormField]],
        read: Callable[[dict[str, str]], Answer],
        intro: str = "",
    ) -> None:
        """`read` gets the text of each input by the input's name."""
        super().__init__(heading)
        self._sections, self._read, self._intro = sections, read, intro
        self._fields = {field.name: field for fields in sections.values() for field in fields}
        self._help: dict[str, Prose] = {}
        self._current = next(iter(self._fields), "")
        self.inputs = {name: field.input for name, field in self._fields.items()}
        self.note = Prose(id="note")

    def body(self) -> ComposeResult:
        with VerticalScroll(classes="fields", can_focus=False):
            if self._intro:
                yield Prose(*paragraphs(self._intro))
            for title, fields in self._sections.items():
                yield Static(plain(title), classes="section", markup=False)
                yield from self._rows(fields)
        yield self.note

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        widget, keys = event.widget, "↑ ↓ go to another field."
        if isinstance(widget, ChoiceInput):
            keys = f"← → choose from {', '.join(widget.words)}."
        self.note.show([Span(keys, "muted")])
        if widget.name in self._help and widget is self.focused:
            self._current = widget.name
            self.call_after_refresh(self._reveal)

    def on_input_submitted(self) -> None:
        self.action_accept()

    async def action_step(self, step: int) -> None:
        """Goes to the next or the previous field."""
        names = list(self._fields)
        if names:
            await self.go_to(names[(names.index(self._current) + step) % len(names)])

    async def action_section(self, step: int) -> None:
        """Goes to the first field of the next or the previous section."""
        if self._fields:
            await self.action_open(self._section_of(self._current) + step)

    async def action_open(self, section: int) -> None:
        sections = list(self._sections.values())
        await self.go_to(sections[section % len(sections)][0].name)

    async def go_to(self, name: str) -> None:
        self._current, widget = name, self.inputs[name]
        self.set_focus(widget.meter if isinstance(widget, MeterInput) else widget, False)

    def action_accept(self) -> None:
        try:
            self.answer(self._read({name: widget.value for name, widget in self.inputs.items()}))
        except LabError as error:
            self.note.show([Span(str(error), "bad")])

    def _reveal(self) -> None:
        """Scrolls to the focused field and its help, or to the very top for the first field."""
        if self._current == next(iter(self._fields)):
            self.query(".fields").first().scroll_home(animate=False, immediate=True)
        else:
            for part in (self._help[self._current], self.inputs[self._current]):
                part.scroll_visible(animate=False, immediate=True)

    def _section_of(self, name: str) -> int:
        field = self._fields[name]
        return next(at for at, fields in enumerate(self._sections.values()) if field in fields)

    def _rows(self, fields: Sequence[FormField]) -> Iterator[Widget]:
        width = max((len(field.label) for field in self._fields.values()), default=0) + 2
        for field in fields:
            label = Static(plain(field.label).ljust(width), markup=False)
            self._help[field.name] = Prose(*field.help_lines(), classes="field-help")
            yield Horizontal(label, field.input, classes="field")
            yield self._help[field.name]


class TabbedForm(Form[Answer]):
    """Shows one section, and builds it only then: fifty fields take a second to lay out."""

    def body(self) -> ComposeResult:
        self.tabs, self._pages = Lines(id="tabs"), {0: self._page(0)}
        yield self.tabs
        yield self._pages[0]
        yield self.note

    def on_mount(self) -> None:
        self._show(0)

    async def go_to(self, name: str) -> None:
        section = self._section_of(name)
        if section not in self._pages:
            self._pages[section] = self._page(section)
            await self.query_one("#frame").mount(self._pages[section], before=self.note)
        self._show(section)
        await super().go_to(name)

    def _page(self, section: int) -> VerticalScroll:
        fields = list(self._sections.values())[section]
        return VerticalScroll(*self._rows(fields), classes="fields", can_focus=False)

    def _show(self, section: int) -> None:
        for at, page in self._pages.items():
            page.display = at == section
        tabs = (
            [Span(title, "bold accent underline" if at == section else "muted", f"open({at})")]
            for at, title in enumerate(self._sections)
        )
        self.tabs.show(*packed(tabs, _TABS_WIDTH))
