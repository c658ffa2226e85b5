"""Defines the frame of every dialog, and the simple ones: a message, a question and a prompt."""

from collections.abc import Callable, Iterable
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Static

from labconsole.errors import LabError
from labconsole.tui.widgets.lines import Span, Spans, plain, to_text
from labconsole.tui.widgets.still import StillButton, StillInput

Answer = TypeVar("Answer")

_BAR_CELLS = 50


class Prose(Static):
    """Shows lines of spans, wrapped to the widget's width."""

    def __init__(self, *lines: Spans, id: str | None = None, classes: str = "") -> None:
        super().__init__(id=id, classes=classes, markup=False)
        self._spans = lines

    @property
    def text(self) -> str:
        return "\n".join("".join(span.text for span in line) for line in self._spans)

    def on_mount(self) -> None:
        self.show(*self._spans)

    def show(self, *lines: Spans) -> None:
        self._spans = lines
        self.update(to_text(self.app.theme, lines))


def paragraphs(message: str, tone: str = "") -> list[Spans]:
    return [[Span(line, tone)] for line in message.splitlines()]


def progress_lines(step: str, share: float) -> list[Spans]:
    """Returns the lines that a dialog shows while it waits for a measurement."""
    filled = round(share * _BAR_CELLS)
    bar = [Span("━" * filled, "accent"), Span("━" * (_BAR_CELLS - filled), "faint")]
    return [
        [Span(step)],
        [*bar, Span(f" {share:.0%}")],
        [Span("Leave the machine alone. Esc cancels.", "muted")],
    ]


class Dialog(ModalScreen[Answer | None]):
    """A modal dialog. Escape closes it with the answer None."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "close")]
    BUTTONS: ClassVar[tuple[tuple[str, str], ...]] = (("Close  esc", "close"),)

    def __init__(self, heading: str, classes: str = "") -> None:
        super().__init__(classes=classes)
        self.heading = heading

    def compose(self) -> ComposeResult:
        with Vertical(id="frame") as frame:
            frame.border_title = Content(plain(self.heading))
            yield from self.body()
            yield Horizontal(*(StillButton(*button) for button in self.buttons()), id="buttons")

    def body(self) -> ComposeResult:
        yield from ()

    def buttons(self) -> Iterable[tuple[str, str]]:
        return self.BUTTONS

    def answer(self, value: Answer | None) -> None:
        if self.is_active:  # a key may come twice before the dialog has gone
            self.dismiss(value)

    def action_close(self) -> None:
        self.answer(None)


class MessageDialog(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter,q", "close")]

    def __init__(self, heading: str, lines: Iterable[Spans], classes: str = "") -> None:
        super().__init__(heading, classes)
        self.prose = Prose(*lines)

    def body(self) -> ComposeResult:
        yield VerticalScroll(self.prose, classes="text")


class ErrorDialog(MessageDialog):
    def __init__(self, error: BaseException) -> None:
        expected = isinstance(error, LabError)
        message = str(error)
        if not expected:
            message = (
                f"{type(error).__name__}: {error}\n\nThis is a bug. What was recorded is safe."
            )
        super().__init__(
            "That did not work" if expected else "Unexpected error", paragraphs(message)
        )
        self.error = error


class CommandLine(MessageDialog):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("c", "copy")]
    BUTTONS = (("Copy  c", "copy"), *MessageDialog.BUTTONS)

    def __init__(self, command: str) -> None:
        super().__init__("The same comparison without the console", paragraphs(command))

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self.prose.text)
        self.answer(None)


class Question(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "agree"),
        Binding("n", "close"),
        Binding("left", "app.focus_previous"),
        Binding("right", "app.focus_next"),
    ]
    AUTO_FOCUS = "Button:last-of-type"  # so that Enter alone does nothing drastic

    def __init__(self, heading: str, message: str, yes: str, no: str = "No") -> None:
        super().__init__(heading)
        self.prose = Prose(*paragraphs(message))
        self._buttons = ((f"{yes}  y", "agree"), (f"{no}  n", "close"))

    def body(self) -> ComposeResult:
        yield self.prose

    def buttons(self) -> Iterable[tuple[str, str]]:
        return self._buttons

    def action_agree(self) -> None:
        self.answer(True)


class Prompt(Dialog[Answer]):
    BUTTONS = (("OK  enter", "accept"), ("Cancel  esc", "close"))

    def __init__(self, heading: str, hint: str, parse: Callable[[str], Answer]) -> None:
        super().__init__(heading)
        self._parse = parse
        self.input, self.note = StillInput(), Prose([Span(hint, "muted")])

    def body(self) -> ComposeResult:
        yield self.input
        yield self.note

    def on_input_submitted(self) -> None:
        self.action_accept()

    def action_accept(self) -> None:
        try:
            self.answer(self._parse(self.input.value))
        except LabError as error:
            self.note.show([Span(str(error), "bad")])
