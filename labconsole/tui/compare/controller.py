"""Compares two shell commands by their energy, with the parts of `labconsole compare`."""

from __future__ import annotations

import shlex
import threading
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from labconsole.errors import Cancelled, LabError
from labconsole.experiment.plan.options import METER_OPTIONS, OPTIONS, changed_options, option_words
from labconsole.experiment.plan.plan import DEFAULT_ROUNDS, Plan
from labconsole.option_kinds import Text, Whole
from labconsole.options import declared_by, option
from labconsole.progress import Progress
from labconsole.tui.compare.dialog import Compared, CompareDialog
from labconsole.tui.controller import Controller
from labconsole.tui.dialogs.form import Form
from labconsole.tui.dialogs.option_forms import option_field, option_values
from labconsole.tui.jobs import Call

if TYPE_CHECKING:
    from labconsole.experiment.own_code.comparing import Rounds
    from labconsole.tui.feeds.live import LiveFeed
    from labconsole.tui.pages import Pages
    from labconsole.tui.power.controller import MeterController
    from labconsole.tui.services import Services
    from labconsole.tui.sessions.playback import PlaybackController

_MOST_ROUNDS = 10_000
_DRAWING_SECONDS = 2.0


@dataclass(frozen=True)
class CommandFields:
    first: str | None = option(
        None,
        Text(),
        None,
        "First command",
        "The reference. Both run in a shell, in this folder, with no input.",
        unset="such as python old.py",
    )
    second: str | None = option(
        None,
        Text(),
        None,
        "Second command",
        "The verdict says how its energy compares with the first's.",
        unset="such as python new.py",
    )
    repeats: int = option(
        DEFAULT_ROUNDS,
        Whole(1, _MOST_ROUNDS),
        None,
        "Rounds",
        "Each runs both commands, in a random order. More rounds make it surer.",
    )
    warmup: int = option(
        1,
        Whole(0, _MOST_ROUNDS),
        None,
        "Warm-up",
        "Rounds to run first, unmeasured, to fill caches.",
    )
    timeout: float | None = option(
        None,
        OPTIONS["timeout"].kind,
        None,
        "Time limit",
        "Fail a command whose processes take more seconds than this.",
    )

    @property
    def lines(self) -> list[str]:
        return [self.first or "", self.second or ""]


class CompareController(Controller):
    def __init__(
        self, services: Services, pages: Pages, meter: MeterController, playback: PlaybackController
    ) -> None:
        super().__init__(services, pages)
        self._meter, self._playback = meter, playback
        self._commands = CommandFields()  # never saved, since a command may hold a password

    def ask(self) -> None:
        self._meter.check_free("comparing commands")
        declared = declared_by(CommandFields)
        fields = [option_field(entry, getattr(self._commands, entry.key)) for entry in declared]

        def read(texts: dict[str, str]) -> CommandFields:
            commands = CommandFields(**option_values(declared, texts))
            if not all(line.strip() for line in commands.lines):
                raise LabError("Give both commands. ↑ and ↓ go from one to the other.")
            return commands

        def start(commands: CommandFields) -> None:
            self._commands = commands
            self._meter.once_addresses_given(partial(self.feeds.with_live, self._compare))

        self.prompts.ask(
            Form("Compare two commands", {"Which uses less energy?": fields}, read), start
        )

    def _compare(self, live: LiveFeed) -> None:
        def progress(step: str, share: float | None) -> None:
            """It waits for the drawing, which would otherwise be billed to the next command."""
            drawn = threading.Event()

            def draw() -> None:
                dialog.show_progress(step, share or 0.0)
                dialog.call_after_refresh(dialog.set_timer, 0.05, drawn.set)

            if not dialog.closed:
                self.pages.screen.post_message(Call(draw))
                drawn.wait(_DRAWING_SECONDS)

        def work() -> Compared:
            with live.meter_released():
                return comparison.run()

        def done(compared: Compared) -> None:
            if not dialog.closed:
                dialog.show_verdict(compared)
            self._meter.watch()

        def failed(error: BaseException) -> None:
            if isinstance(error, Cancelled):
                self.prompts.tell("The comparison was stopped. F4 lists what it had recorded.")
            else:
                dialog.answer(None)
                self.prompts.fail(error)
            self._meter.watch()

        comparison = _ComparisonJob(self._commands, self.preferences.choices.plan, progress)
        dialog = CompareDialog(comparison.stop)
        self.prompts.ask(dialog, self._playback.open)
        self.jobs.start(work, done, failed)


class _ComparisonJob:
    """A comparison records its own session, as on the command line."""

    def __init__(self, commands: CommandFields, plan: Plan, progress: Progress) -> None:
        self._commands, self._plan, self._progress = commands, plan, progress
        self._stopped = threading.Event()
        self._rounds: Rounds | None = None

    def stop(self) -> None:
        self._stopped.set()
        if self._rounds:
            self._rounds.stop()

    def run(self) -> Compared:
        from labconsole.experiment.own_code.comparing import Rounds, Schedule
        from labconsole.experiment.own_code.session import measuring_session
        from labconsole.experiment.own_code.shell import adopting_orphans
        from labconsole.results import command_table
        from labconsole.results.command_rows import comparison_rows

        commands, plan, said = self._commands, self._plan, list[str]()
        schedule = Schedule(
            commands.lines, commands.repeats, 0, warmup=commands.warmup, timeout=commands.timeout
        )

        def say(step: str) -> None:
            self._progress(step, 0.0)

        with (
            adopting_orphans(),
            measuring_session(None, plan.meter, plan.idle, say, sleep=self._sleep) as recording,
        ):
            rounds = self._rounds = Rounds(recording, schedule, first_is_reference=True)
            self._sleep(0)
            rounds.run(self._progress, said.append)
            rounds.settle()
        rows = comparison_rows(rounds.series, recording.meter.source)
        findings = [] if any(row.error for row in rows) else list(command_table.findings(rows))
        notes = [
            *command_table.caveats(rows, recording.meter.stated_error),
            *(f"Warning: {message}" for message in command_table.warnings_in(recording.path)),
            f"Recorded to {recording.path}. The console's own small load is in both figures. "
            f"Without it: {self._command_line([row.command for row in rows])}",
        ]
        return Compared(
            recording.path,
            said + findings or ["There are no joules to compare."],
            list(command_table.legend(rows, recording.path)),
            command_table.table(rows),
            notes,
        )

    def _sleep(self, seconds: float) -> None:
        if self._stopped.wait(seconds):
            raise Cancelled

    def _command_line(self, lines: list[str]) -> str:
        commands, options = self._commands, changed_options(self._plan)
        words = []
        for name in ("repeats", "warmup", "timeout"):
            if (value := getattr(commands, name)) != getattr(CommandFields, name):
                words += [f"--{name}", f"{value:g}"]
        words += option_words({k: v for k, v in options.items() if k in (*METER_OPTIONS, "idle")})
        return shlex.join(["labconsole", "compare", *lines, *words])
