"""Shows the user dialogs, errors and toasts."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, TypeVar

from textual.screen import Screen

from labconsole.tui.choose.choices import names_code
from labconsole.tui.dialogs.base import Dialog, ErrorDialog, Question
from labconsole.tui.widgets.lines import plain

Answer = TypeVar("Answer")
Severity = Literal["information", "warning", "error"]


class Prompts:
    def __init__(self, screen: Screen[None]) -> None:
        self._screen = screen

    def attempt(self, callback: Callable[[], object]) -> None:
        """Calls back, and shows any error in a dialog."""
        try:
            callback()
        except Exception as error:
            self.fail(error)

    def fail(self, error: BaseException) -> None:
        """Shows the error, unless the same one is on screen already."""
        stack = self._screen.app.screen_stack
        shown = (repr(screen.error) for screen in stack if isinstance(screen, ErrorDialog))
        if repr(error) not in shown:
            self.show(ErrorDialog(error))

    def show(self, dialog: Screen[Any]) -> None:
        self._screen.app.push_screen(dialog)

    def is_showing(self, kind: type) -> bool:
        return any(isinstance(screen, kind) for screen in self._screen.app.screen_stack)

    def ask(
        self,
        dialog: Dialog[Answer],
        then: Callable[[Answer], object],
        otherwise: Callable[[], object] = lambda: None,
    ) -> None:
        """`then` is called with the answer, or `otherwise` if the dialog is cancelled."""

        def answered(answer: Any) -> None:
            self.attempt(otherwise if answer is None else partial(then, answer))

        self._screen.app.push_screen(dialog, answered)

    def tell(
        self, message: str, severity: Severity = "information", seconds: float | None = None
    ) -> None:
        self._screen.notify(plain(message), severity=severity, timeout=seconds, markup=False)

    def once_trusted(self, models: Sequence[str], origin: str, then: Callable[[], object]) -> None:
        """A file may be a stranger's, so the code that it names is used only if the user agrees."""
        code = sorted({model for model in models if names_code(model)})
        if not code:
            then()
            return
        message = f"{origin} names Python code:\n\n" + "\n".join(code)
        warning = "\n\nIt would be imported and run with your rights. Agree only if you know it."
        self.ask(Question("Trust this code?", message + warning, "Trust it"), lambda _: then())
