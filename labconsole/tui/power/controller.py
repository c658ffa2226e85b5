"""Opens the chosen meter, so that its trace shows before any run, and checks it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from textual.binding import Binding, BindingType

from labconsole.errors import LabError
from labconsole.experiment.plan.options import OPTIONS
from labconsole.power.identity import AUTO, kind_of
from labconsole.power.specs import without_secrets
from labconsole.tui.controller import Controller
from labconsole.tui.dialogs.base import Question
from labconsole.tui.jobs import Call

if TYPE_CHECKING:
    from labconsole.power.check.report import CheckReport
    from labconsole.power.pmd.ports import Port
    from labconsole.session.events import MeterOpened
    from labconsole.tui.feeds.live import LiveFeed

_PROGRESS_STEPS = 20


class _PortQuestion(Question):
    """Its "no" is remembered, so Escape must not stand for it."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("n", "decline")]

    def buttons(self) -> list[tuple[str, str]]:
        return [("It is a PMD  y", "agree"), ("Leave it alone  n", "decline")]

    def action_decline(self) -> None:
        self.answer(False)


class MeterController(Controller):
    def can_check(self) -> bool:
        return self.feeds.playback is None and not self.feeds.busy

    def offer_check(self, meter: MeterOpened) -> None:
        """Asks once for each real meter that has never been checked."""
        name, offered = f"{meter.source}: {meter.description}", self.preferences.checks_offered
        due = kind_of(meter.source).measured and not meter.check_outcome and name not in offered
        if due and meter.beside_meter_id is None and self.can_check():
            offered.append(name)
            self.preferences.save()
            message = (
                f"{name}\n\nThis meter has not been checked on this machine. The check switches a "
                "load on and off for about half a minute, and finds swapped or dead channels, the "
                "lag and the shortest phase that can be trusted. K starts it at any time."
            )
            question = Question("Check the meter?", message, "Check it", "Not now")
            self.prompts.ask(question, lambda _: self.check())

    def check_free(self, purpose: str) -> None:
        if self.feeds.busy:
            raise LabError(f"Runs are being measured. Let them end before {purpose}.")

    def check(self) -> None:
        self.check_free("checking the meter")
        self.once_addresses_given(lambda: self.feeds.with_live(self._check))

    def watch(self) -> None:
        self.once_addresses_given(lambda: self.feeds.with_live(self._open))

    def once_addresses_given(self, then: Callable[[], object]) -> None:
        """An address from a plan file or an earlier start is contacted only if the user agrees."""
        then = partial(self._once_ports_answered, then)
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
            self._change(**defaults)
            then()

        message = (
            "The choices name a meter on the network:\n\n"
            + "\n".join(map(without_secrets, new.values()))
            + "\n\nOnly its status would be read. A password is never kept: add it under o."
        )
        question = Question("Contact this address?", message, "Contact it", "Leave it out")
        self.prompts.ask(question, agreed, refused)

    def _once_ports_answered(self, then: Callable[[], object]) -> None:
        def ports() -> list[Port]:  # in a thread, since the import would delay the first frame
            from labconsole.power.pmd.confirmed import ports_to_ask_about

            return ports_to_ask_about()

        def ask(unanswered: list[Port]) -> None:
            from labconsole.power.pmd.confirmed import question_about, remember_answer

            def answered(answer: bool) -> None:
                remember_answer(unanswered[0], answer)
                self._once_ports_answered(then)

            if not unanswered:
                then()
            elif not self.prompts.is_showing(_PortQuestion):
                message = f"{question_about(unanswered[0])}\n\nYour answer is remembered."
                self.prompts.ask(
                    _PortQuestion("Is this a power meter?", message, ""), answered, then
                )

        if self.preferences.choices.plan.meter.spec == AUTO:
            self.jobs.start(ports, ask)
        else:
            then()

    def _change(self, **options: object) -> None:
        self.preferences.choices = self.preferences.choices.changed(**options)
        self.preferences.save()
        self.pages.choose.set_choices(self.preferences.choices)

    def _check(self, live: LiveFeed) -> None:
        from labconsole.tui.power.check_dialog import MeterCheckDialog

        dialog, settings = MeterCheckDialog(), self.preferences.choices.plan.meter
        shown: object = None

        def progress(step: str, share: float | None) -> None:
            nonlocal shown
            share = share or 0.0
            # Drawing is a load too, so there are few steps.
            if (now := (round(share * _PROGRESS_STEPS), step)) != shown:
                shown = now
                self.pages.screen.post_message(Call(partial(dialog.show_progress, share, step)))

        def work() -> CheckReport | None:
            from labconsole.power.check.running import run_check

            with live.meter_released():
                return run_check(settings, progress=progress, cancelled=lambda: dialog.closed)

        def done(report: CheckReport | None) -> None:
            if report and not dialog.closed:
                dialog.show_report(report)
            self.watch()

        def failed(error: BaseException) -> None:
            dialog.answer(None)
            self.prompts.fail(error)
            self.watch()

        def use_roles(roles: dict[str, str]) -> None:
            self._change(roles=roles)
            self.watch()

        self.prompts.ask(dialog, use_roles)
        self.jobs.start(work, done, failed)

    def _open(self, live: LiveFeed) -> None:
        def failed(error: BaseException) -> None:
            live.meter_trouble = "no meter: press o to choose one"
            self.prompts.fail(error)

        settings = self.preferences.choices.plan.meter
        self.jobs.start(lambda: live.watch(settings), failed=failed)
