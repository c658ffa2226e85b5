"""Asks the question that a file leaves open."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from labconsole.errors import Undecided, as_flags
from labconsole.tui.dialogs.menu import Menu, MenuItem


def answers_menu(question: Undecided, use: Callable[[Mapping[str, Any]], object]) -> Menu:
    """Each item calls `use` with the options of its answer."""
    items = [
        MenuItem(
            f"{as_flags(options)} {purpose}",
            f"{question.cause} Choose {number} {purpose}.",
            partial(use, options),
        )
        for number, (purpose, options) in enumerate(question.answers, 1)
    ]
    return Menu("The file leaves a question open", items)
