"""Models and commands are measured in rounds, and this one rule says when to stop."""

from dataclasses import dataclass

from labconsole.notices.runs import PrecisionMissed
from labconsole.session.writing.recorder import Recorder
from labconsole.statistics.intervals import Interval, is_precise


@dataclass(frozen=True)
class StoppingRule:
    """Make `repeats` rounds, then go on until `precision` is met or `max_repeats` are done."""

    repeats: int
    precision: float | None = None
    max_repeats: int = 0

    @property
    def most_rounds(self) -> int:
        return max(self.repeats, self.max_repeats) if self.precision else self.repeats

    def is_met(self, energy: Interval) -> bool:
        return not self.precision or is_precise(energy, self.precision)

    def wants_more(self, energy: Interval, rounds: int) -> bool:
        """Decide after so many rounds. More of them cannot help runs that have no joules."""
        can_improve = bool(energy.mean) and not self.is_met(energy)
        return rounds < (self.most_rounds if can_improve else self.repeats)

    def warn_if_unmet(
        self, recorder: Recorder, name: str, energy: Interval, rounds: int, run_id: int | None
    ) -> None:
        """Call this for each variant or command once its rounds have stopped."""
        if self.precision and not self.is_met(energy):
            missed = PrecisionMissed(
                name, self.precision, rounds, energy.precision, bool(energy.mean)
            )
            recorder.warn(missed, run_id=run_id)
