"""Opening the chosen meter, so that its trace shows before any run."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from labconsole.experiment.plan.options import OPTIONS
from labconsole.power.specs import without_secrets
from labconsole.tui.controllers.controller import Controller
from labconsole.tui.dialogs.base import Question

if TYPE_CHECKING:
    from labconsole.tui.feeds.live import LiveFeed


class MeterController(Controller):
    def watch(self) -> None:
        self.once_addresses_given(lambda: self.feeds.with_live(self._open))

    def once_addresses_given(self, then: Callable[[], object]) -> None:
        """An address from a plan file or an earlier start is contacted only if the user agrees."""
        preferences = self.preferences
        addresses = preferences.choices.addresses
        new = {k: spec for k, spec in addresses.items() if spec not in preferences.given_addresses}
        if not new:
            then()
            return

        def agreed(_: bool) -> None:
            preferences.given_addresses.update(new.values())
            then()

        def refused() -> None:
            defaults = {key: OPTIONS[key].default for key in new}
            preferences.choices = preferences.choices.changed(**defaults)
            self.pages.choose.set_choices(preferences.choices)
            then()

        message = (
            "The choices name a meter on the network:\n\n"
            + "\n".join(map(without_secrets, new.values()))
            + "\n\nOnly its status would be read. A password is never kept: add it under o."
        )
        question = Question("Contact this address?", message, "Contact it", "Leave it out")
        self.prompts.ask(question, agreed, refused)

    def _open(self, live: LiveFeed) -> None:
        def failed(error: BaseException) -> None:
            live.meter_trouble = "no meter: press o to choose one"
            self.prompts.fail(error)

        settings = self.preferences.choices.plan.meter
        self.jobs.start(lambda: live.watch(settings), failed=failed)
