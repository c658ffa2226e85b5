"""These inputs do not blink or animate, since every redraw costs the measured machine energy."""

from textual.command import CommandPalette
from textual.widgets import Button, Input


class StillInput(Input):
    def __init__(self, value: str = "", placeholder: str = "", name: str | None = None) -> None:
        super().__init__(value, placeholder, name=name, compact=True)
        self.cursor_blink = False


class StillButton(Button):
    def __init__(self, label: str, action: str) -> None:
        super().__init__(label, action=f"screen.{action}", compact=True)
        self.active_effect_duration = 0


class StillPalette(CommandPalette):
    def on_mount(self) -> None:
        self.query_one(Input).cursor_blink = False
