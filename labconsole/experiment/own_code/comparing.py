"""`Rounds` measures commands in shuffled rounds, so that a drifting machine favours none."""

import gc
import math
import random
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product

from labconsole import text
from labconsole.errors import LabError
from labconsole.experiment.own_code.rows import Measurement, Series
from labconsole.experiment.own_code.session import MeasuredRun, ProgramFailed, measured_run
from labconsole.experiment.own_code.shell import Shell
from labconsole.experiment.recording.recording import Recording
from labconsole.experiment.recording.retakes import Retakes
from labconsole.experiment.recording.stopping import StoppingRule
from labconsole.notices.commands import MeasuredAgain
from labconsole.notices.runs import CommandFailed
from labconsole.privacy.commands import masked_command
from labconsole.privacy.masking import shown_setting
from labconsole.progress import Progress

# A commit would show in a short command's joules. Beyond this it is lost in them.
_UNDISTURBED_SECONDS = 3.0
_MOST_COMMANDS = 1000


@dataclass(frozen=True)
class Schedule:
    commands: Sequence[str]
    repeats: int
    max_repeats: int
    precision: float | None = None
    warmup: int = 1
    prepare: Sequence[str] = ()  # one for all commands, or one for each
    names: Sequence[str] = ()
    timeout: float | None = None
    show_output: bool = False

    @property
    def rule(self) -> StoppingRule:
        return StoppingRule(self.repeats, self.precision, self.max_repeats)

    def __post_init__(self) -> None:
        count = len(self.commands)
        if not all(line.strip() for line in self.commands):
            raise LabError("A command is empty. Put each in quotes, as in 'python a.py'.")
        if len(self.prepare) not in (0, 1, count):
            raise LabError(
                f"There are {len(self.prepare)} --prepare for {text.plural(count, 'command')}. "
                "Give one for all, or one for each."
            )
        if len(self.names) not in (0, count):
            raise LabError(
                f"{text.plural(count, 'command')} need as many --name, not {len(self.names)}. "
                "Give one for each, or none."
            )

    def over(self, parameters: Sequence[tuple[str, str]]) -> "Schedule":
        """Repeat the commands for every combination of the values, which replace `{NAME}`."""
        if not parameters:
            return self
        lists = {name: typed.split(",") for name, typed in parameters}
        for name, values in lists.items():
            if not any(f"{{{name}}}" in line for line in (*self.commands, *self.prepare)):
                raise LabError(f"No command has {{{name}}}. Put it where the values of -L go.")
            if len(lists) < len(parameters) or len(set(values)) < len(values):
                raise LabError("-L has a name or a value twice. Give each once.")
        if math.prod(map(len, lists.values())) * len(self.commands) > _MOST_COMMANDS:
            raise LabError(f"-L makes over {_MOST_COMMANDS:,} commands. Give fewer values.")
        places = re.compile("|".join(re.escape(f"{{{name}}}") for name in lists))
        commands, prepare, names = [], [], []
        for chosen, index in product(product(*lists.values()), range(len(self.commands))):
            given = dict(zip(lists, chosen, strict=True))
            fill = partial(places.sub, lambda match, given=given: given[match[0][1:-1]])
            commands.append(fill(self.commands[index]))
            prepare += [fill(self.prepare[index % len(self.prepare)])] if self.prepare else []
            for name in self.names[index : index + 1]:
                rest = (
                    f"{k}={shown_setting(k, v)}" for k, v in given.items() if f"{{{k}}}" not in name
                )
                names.append(" ".join([fill(name), *rest]))
        return replace(self, commands=commands, prepare=prepare, names=names)


@dataclass
class _TimedCommand:
    line: str
    prepare: str | None
    variant: str  # the line as it is stored
    stored_name: str
    series: Series  # It has the line as it was typed, for the terminal.
    finished: list[MeasuredRun] = field(default_factory=list)


class Rounds:
    """`series` holds what was measured so far, also after an interruption and `settle`."""

    def __init__(
        self, recording: Recording, schedule: Schedule, *, first_is_reference: bool
    ) -> None:
        self._recording, self._schedule = recording, schedule
        self._first_is_reference = first_is_reference
        self._commands = _commands_of(schedule, str(recording.path))
        self.series = [command.series for command in self._commands]
        self._shell = Shell(show_output=schedule.show_output, timeout=schedule.timeout)
        self._retakes: Retakes[tuple[_TimedCommand, int]] = Retakes()

    def stop(self) -> None:
        """Call this from another thread. `run` then raises `Cancelled`."""
        self._shell.stop()

    def run(self, progress: Progress, say: Callable[[str], None]) -> None:
        schedule, rule = self._schedule, self._schedule.rule
        most, rounds = rule.most_rounds, 0
        gc.freeze()  # or some command would be billed 40 ms for a walk over our libraries
        with closing(self._shell) as shell:
            for index in range(-schedule.warmup, most):
                if index >= schedule.repeats and not self._wants_more(index):
                    break
                order = self._still_running()
                if index:  # a session's first run is its reference, for `--against`
                    random.shuffle(order)
                planned = schedule.repeats if index < schedule.repeats else most
                for turn, command in enumerate(order):
                    if command not in self._still_running():
                        continue
                    done = (schedule.warmup + index + turn / len(order)) / (
                        schedule.warmup + planned
                    )
                    progress(f"{self._stage(index, most)}: {command.series.name}", done)
                    self._run_once(shell, command, index, say)
                rounds = index + 1
                while rounds >= schedule.repeats and (retake := self._retakes.take()):
                    if retake[0] in self._still_running():
                        progress(f"Measuring a disturbed run again: {retake[0].series.name}", done)
                        self._run_once(shell, *retake, say)
        self.settle()
        for command in self._still_running():
            name, energy = command.stored_name, command.series.energy
            rule.warn_if_unmet(self._recording.recorder, name, energy, rounds, None)

    def stored_series(self) -> list[Series]:
        """Return the series with masked commands, for output that is kept."""
        return [replace(c.series, command=c.variant, name=c.stored_name) for c in self._commands]

    def settle(self) -> None:
        """Wait for the joules of every run that has ended."""
        for command in self._commands:
            # All are read again, since a meter may flag a run some seconds after its end.
            costs = (self._recording.recorder.energy_of(run.total) for run in command.finished)
            command.series.measurements = [
                Measurement(
                    cost.joules,
                    cost.seconds,
                    cost.flags,
                    total.ended.cpu_seconds if total.ended else None,
                    total.tracks[0].opened.settings,
                    **run.findings,
                )
                for cost, (run, total) in zip(costs, command.finished, strict=True)
            ]

    def _stage(self, index: int, most: int) -> str:
        schedule = self._schedule
        if index < 0:
            return f"Warm-up {schedule.warmup + index + 1} of {schedule.warmup}"
        if index < schedule.repeats:
            return f"Round {index + 1} of {schedule.repeats}"
        widest = max(series.energy.precision or 0 for series in self.series)
        return f"Round {index + 1} of at most {most}, within {widest:.1%} so far"

    def _run_once(
        self, shell: Shell, command: _TimedCommand, repeat: int, say: Callable[[str], None]
    ) -> None:
        """A negative `repeat` is a warm-up, which is not recorded."""
        series, stage = command.series, "its --prepare: "
        try:
            if command.prepare:
                shell.run(command.prepare, say)
            stage = "warm-up: " if repeat < 0 else ""
            if repeat < 0:
                shell.run(command.line, say)
                return
            self._measure(shell, command, repeat, say)
        except ProgramFailed as failure:
            series.error = f"{stage}{failure}"
            if stage:
                self._recording.recorder.warn(CommandFailed(command.stored_name, series.error))
            words = f" It said: {shell.last_words}" if shell.last_words else ""
            say(f"{series.name} failed ({series.error}), and is not run again.{words}")

    def _measure(
        self, shell: Shell, command: _TimedCommand, repeat: int, say: Callable[[str], None]
    ) -> None:
        recording, name = self._recording, command.stored_name
        earlier = command.finished[repeat].run if repeat < len(command.finished) else None
        if earlier:
            recording.recorder.warn(MeasuredAgain(), run_id=earlier.run_id)
        recording.recorder.commit_before(_UNDISTURBED_SECONDS)
        with measured_run(
            recording, name, command.variant, {"repeat": repeat}, replacing=earlier
        ) as measured:
            shell.run(command.line, say, run := measured.run)
        command.finished[repeat : repeat + 1] = [measured]
        source, disturbed = run.meter.source, run.others.disturbed
        self._retakes.note((command, repeat), source, run.attempt, disturbed=disturbed)

    def _still_running(self) -> list[_TimedCommand]:
        """Return the commands that have not failed, or none if no comparison is left."""
        working = [command for command in self._commands if not command.series.error]
        if self._recording.recorder.failure:
            return []
        if self._first_is_reference and len(working) < len(self._commands):
            return [] if self.series[0].error or len(working) < 2 else working
        return working

    def _wants_more(self, rounds: int) -> bool:
        """All commands go on while one needs to, so that their runs stay paired."""
        self.settle()
        rule, commands = self._schedule.rule, self._still_running()
        return any(rule.wants_more(command.series.energy, rounds) for command in commands)


def _commands_of(schedule: Schedule, session: str) -> list[_TimedCommand]:
    commands: list[_TimedCommand] = []
    seen: Counter[str] = Counter()
    for index, line in enumerate(schedule.commands):
        masked = masked_command(line)
        seen[masked] += 1
        # The same text twice must stay two variants, or `means` would average them.
        number = f" #{seen[masked]}" if seen[masked] > 1 else ""
        given = schedule.names[index] if schedule.names else None
        variant, series = masked + number, Series(line, given or line + number, session)
        prepare = schedule.prepare[index % len(schedule.prepare)] if schedule.prepare else None
        commands.append(_TimedCommand(line, prepare, variant, given or variant, series))
    return commands
