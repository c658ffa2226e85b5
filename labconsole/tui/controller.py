"""The base of the controllers."""

from labconsole.tui.pages import Pages
from labconsole.tui.services import Services


class Controller:
    def __init__(self, services: Services, pages: Pages) -> None:
        self.preferences = services.preferences
        self.feeds = services.feeds
        self.jobs = services.jobs
        self.prompts = services.prompts
        self.pages = pages

    def offers(self, command: str, parameters: tuple[object, ...]) -> bool:
        """Whether one of this controller's commands applies now."""
        return True
