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
            as_flags(options),
            f"{question.cause} Choose this {purpose}.",
            partial(use, options),
        )
        for purpose, options in question.answers
    ]
    return Menu("The file leaves a question open", items)
