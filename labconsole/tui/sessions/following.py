"""Follows, pauses and stops a plan that another of the user's processes is running."""

from collections.abc import Callable
from functools import partial

from labconsole.experiment.runner.remote import RunningPlan, running_plan, running_plans
from labconsole.tui.controller import Controller
from labconsole.tui.dialogs.menu import Menu, MenuItem
from labconsole.tui.pages import Pages
from labconsole.tui.services import Services
from labconsole.tui.sessions.playback import PlaybackController


class FollowController(Controller):
    def __init__(self, services: Services, pages: Pages, playback: PlaybackController) -> None:
        super().__init__(services, pages)
        self._playback = playback

    def offer_or(self, otherwise: Callable[[], object]) -> None:
        """Offers what is running. This comes before the meter opens, since the plan may hold it."""
        if plans := running_plans():
            items = [item for plan in plans for item in (self._follow(plan), *self._requests(plan))]
            paused = all(plan.paused for plan in plans)
            menu = Menu(f"Your plan is {'paused' if paused else 'still running'}", items)
            self.prompts.ask(menu, lambda item: item.go(), otherwise)
        else:
            otherwise()

    def can_control(self) -> bool:
        following = self.pages.in_lab and self.feeds.playback and self.feeds.playback.recording
        return self.pages.current == "sessions" or bool(following)

    def control(self) -> None:
        plan = running_plan(self.session_in_view("pause or stop"))
        menu = Menu(f"This plan is {'paused' if plan.paused else 'running'}", self._requests(plan))
        self.prompts.ask(menu, lambda item: item.go())

    def _follow(self, plan: RunningPlan) -> MenuItem:
        about = f"Watch {plan.session} live. Quitting this console does not stop it."
        return MenuItem(
            f"Follow {plan.session.name}", about, partial(self._playback.open, plan.session)
        )

    def _requests(self, plan: RunningPlan) -> list[MenuItem]:
        def item(title: str, about: str, request: Callable[[], object]) -> MenuItem:
            def go() -> None:
                request()
                self.prompts.tell(about)
                if not (self.feeds.playback and self.feeds.playback.path == plan.session):
                    self._playback.open(plan.session)

            return MenuItem(title, about, go)

        if plan.paused:
            pause = item("Let it go on", "The plan goes on.", partial(plan.set_paused, False))
        else:
            about = "The plan waits after this segment. C lets it go on."
            pause = item("Pause it", about, partial(plan.set_paused, True))
        about = "The plan stops. What has finished is kept, and R resumes the rest."
        return [pause, item("Stop it", about, plan.stop)]
