"""A controller carries out the commands of one feature. This is what they all share."""

from pathlib import Path

from labconsole.errors import LabError
from labconsole.tui.pages import Pages
from labconsole.tui.services import Services


class Controller:
    def __init__(self, services: Services, pages: Pages) -> None:
        self.preferences = services.preferences
        self.feeds = services.feeds
        self.jobs = services.jobs
        self.prompts = services.prompts
        self.pages = pages

    def in_live_lab(self) -> bool:
        """Returns whether the four panes are in view, and show no playback."""
        return self.pages.in_lab and self.feeds.playback is None

    def session_in_view(self, purpose: str) -> Path:
        """Raises a LabError, in which `purpose` follows "no session to", if there is none."""
        if (path := self.pages.session_in_view()) is None:
            raise LabError(f"There is no session to {purpose}. Press r to run, or F4 to open one.")
        return path

    def once_unmeasured(self, doing: str) -> str:
        """Returns a status line for work that must wait while a segment is measured."""
        return f"{doing} when this segment ends…" if self.feeds.measuring else f"{doing}…"
