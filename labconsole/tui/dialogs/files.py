"""Picks a file to read, or names one to write."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from labconsole.tui.dialogs.base import Dialog, Prose
from labconsole.tui.widgets.grid import Grid, GridColumn
from labconsole.tui.widgets.lines import Span
from labconsole.tui.widgets.still import StillInput


class FolderEntry(NamedTuple):
    name: str
    is_folder: bool


class FilePicker(Dialog[Path]):
    """Shows a path input above a listing of its folder, filtered by the path's last part."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)"),
        Binding("down", "move(1)"),
    ]
    BUTTONS = (("OK  enter", "accept"), ("Cancel  esc", "close"))

    def __init__(
        self, heading: str, suffixes: Sequence[str], *, save_as: str = "", start: str = ""
    ) -> None:
        super().__init__(heading)
        self._suffixes, self._saving = tuple(suffixes), bool(save_as)
        self._listed: tuple[str, list[FolderEntry]] | None = None
        self._moved = False
        self.input = StillInput(save_as or start, "Type a path, or part of a name")
        self.input.select_on_focus = self._saving
        self.entries: Grid[FolderEntry] = Grid(empty="No such files here")
        self.entries.can_focus = False
        self.note = Prose(id="note")

    def body(self) -> ComposeResult:
        yield self.input
        yield self.entries
        yield self.note

    def on_mount(self) -> None:
        self.on_input_changed()

    def on_input_changed(self) -> None:
        folder, wanted = self._parts()
        if self._listed is None or self._listed[0] != folder:
            self._listed = (folder, self._list(folder))
        rows = [
            entry
            for entry in self._listed[1]
            if (self._saving or wanted.casefold() in entry.name.casefold())
            and (entry.name == ".." or not entry.name.startswith(".") or wanted.startswith("."))
        ]
        column: GridColumn[FolderEntry] = GridColumn(f"In {folder or './'}", _entry, limit=200)
        self.entries.show([column], rows)
        self.entries.move_to(0)
        self._moved = False
        kinds = " ".join(suffix for suffix in self._suffixes if suffix.count(".") == 1)
        self.note.show([Span(f"↑ ↓ and Enter choose. Files: {kinds}", "muted")])

    def action_move(self, step: int) -> None:
        self.entries.action_move(step)

    def on_grid_moved(self) -> None:
        self._moved = True

    def on_grid_chosen(self, event: Grid.Chosen) -> None:
        self._take(self._parts()[0] + event.row.name)

    def on_input_submitted(self) -> None:
        self.action_accept()

    def action_accept(self) -> None:
        folder, wanted = self._parts()
        typed_in_full = wanted and (self._saving or os.path.lexists(_home(self.input.value)))
        if self.entries.current and (self._moved or not typed_in_full):
            wanted = self.entries.current.name
        self._take(folder + wanted)

    def _take(self, typed: str) -> None:
        path = _home(typed)
        if os.path.isdir(path):  # noqa: PTH112  (Path's own raises on a name too long)
            self.input.value = os.path.normpath(typed).rstrip("/") + "/"
            self.input.cursor_position = len(self.input.value)
        elif self._saving:
            self.answer(path if self._suits(path.name) else Path(f"{path}{self._suffixes[0]}"))
        elif not os.path.isfile(path):  # noqa: PTH113
            self.note.show([Span(f"There is no file {typed}. Check the path.", "bad")])
        elif not self._suits(path.name):
            self.note.show([Span(f"Choose a file ending in {', '.join(self._suffixes)}.", "bad")])
        else:
            self.answer(path)

    def _suits(self, name: str) -> bool:
        return name.lower().endswith(self._suffixes)

    def _parts(self) -> tuple[str, str]:
        folder, slash, name = self.input.value.rpartition("/")
        return folder + slash, name

    def _list(self, folder: str) -> list[FolderEntry]:
        try:
            with os.scandir(_home(folder)) as listing:
                entries = [FolderEntry(entry.name, entry.is_dir()) for entry in listing]
        except (OSError, ValueError):
            return []
        shown = [entry for entry in entries if entry.is_folder or self._suits(entry.name)]
        return [
            *sorted(shown, key=lambda e: (e.is_folder, e.name.casefold())),
            FolderEntry("..", True),
        ]


def _entry(entry: FolderEntry) -> Span:
    return Span(f"{entry.name}/", "accent") if entry.is_folder else Span(entry.name)


def _home(typed: str) -> Path:
    try:
        return Path(typed).expanduser()
    except RuntimeError:  # ~ and no such user
        return Path(typed)
