"""This input shows one of a few words with its meaning. The arrow keys or a click change it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.strip import Strip

from labconsole.tui.widgets.lines import Painter, Span, Spans, first_that_fits


class ChoiceInput(Painter, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "turn(-1)"),
        Binding("right,space", "turn(1)"),
    ]

    @dataclass
    class Changed(Message):
        choice: "ChoiceInput"

    def __init__(
        self,
        words: Sequence[str],
        value: str = "",
        name: str | None = None,
        id: str | None = None,
        meanings: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(name=name, id=id)
        self.words, self._meanings = words, meanings or {}
        self.value = value or words[0]

    def pick(self, word: str) -> None:
        self.value = word
        self.refresh()
        self.post_message(self.Changed(self))

    def action_turn(self, step: int) -> None:
        at = self.words.index(self.value) if self.value in self.words else 0
        self.pick(self.words[(at + step) % len(self.words)])

    def on_click(self, event: events.Click) -> None:
        edge = 0
        for span in self._spans():
            edge += len(span.text)
            if event.x < edge:
                if span.text.strip() in self.words and not self._meanings:
                    self.pick(span.text.strip())
                else:
                    self.action_turn(-1 if "‹" in span.text else 1)
                return

    def render_line(self, y: int) -> Strip:
        return self.line_of(self._spans())

    def _spans(self) -> Spans:
        lit = "bold accent" + (" on-cursor" if self.has_focus else " underline")
        if self._meanings:
            meaning = self._meanings.get(self.value, "")
            room = max(1, self.size.width - len(self.value) - len("‹ :  ›"))
            meaning = meaning if len(meaning) <= room else f"{meaning[: room - 1]}…"
            said = Span(f": {meaning}" if meaning else "")
            return [Span("‹ ", "muted"), Span(self.value, lit), said, Span(" ›", "muted")]
        tones = {word: lit if word == self.value else "muted" for word in self.words}
        return first_that_fits(
            self.size.width,
            *(
                [span for word in self.words for span in (Span(word, tones[word]), Span(gap))][:-1]
                for gap in ("  ", " ")
            ),
            [Span("‹ ", "muted"), Span(self.value, lit), Span(" ›", "muted")],
        )
