"""A `DeploymentStatus` sets what the backtest promised beside what the updates have shown."""

import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from labconsole import metrics
from labconsole.deployment.columns import sentences
from labconsole.deployment.records import Action, State, Step, Terms
from labconsole.power.identity import format_joules
from labconsole.results.run import grouped
from labconsole.results.table import Column, TextTable, tabulate
from labconsole.text import UNKNOWN, plural

_FALSE_ALARMS = 0.005  # This share is divided among the windows that are tested.
_FEWEST_ROWS = 30  # The score of fewer rows is too skewed to be tested.
_MOST_INDEPENDENT = 16  # Periods move together, so more of them make a mean no surer.


@dataclass(frozen=True, eq=False)
class DeploymentStatus:
    """`ok` is false if the score is surely worse, or the last update had a faulty column."""

    terms: Terms
    state: State

    @property
    def ok(self) -> bool:
        return not (self.surely_worse or self.problems)

    @property
    def problems(self) -> dict[str, str]:
        """Return what was wrong with each faulty column of the last update."""
        return self.state.steps[-1].problems if self.state.steps else {}

    @property
    def surely_worse(self) -> bool:
        return self._worst_window is not None

    @cached_property
    def periods(self) -> list[dict[str, Any]]:
        """Return a record for each period, in the order in which they came."""
        promise, records = self.terms.promise, []
        for period, steps in grouped(self.state.steps, lambda step: step.period).items():
            rows, sources = sum(step.rows for step in steps), {s.energy_source for s in steps}
            joules = [step.joules for step in steps if step.joules is not None]
            problems = {name: what for step in steps for name, what in step.problems.items()}
            records.append(
                {
                    "period": period,
                    "rows": rows,
                    "metric": promise.metric,
                    "score": _mean(steps),
                    "promised_score": promise.usual,
                    "fits": sum(step.action != Action.KEPT for step in steps),
                    "joules": sum(joules) if len(joules) == len(steps) else None,
                    "energy_source": ",".join(sorted(sources)),
                    "energy_note": next(filter(None, (s.energy_note for s in steps)), None),
                    "promised_joules": promise.joules_per_row and promise.joules_per_row * rows,
                    "promised_energy_source": promise.energy_source,
                    "problems": " ".join(sentences(problems)) or None,
                }
            )
        return records

    @property
    def table(self) -> TextTable:
        metric, source = self._metric, self.terms.promise.energy_source
        columns: list[Column[dict[str, Any]]] = [
            Column("Period", lambda p: p["period"]),
            Column("Rows", lambda p: p["rows"], "{:,.0f}".format),
            Column(metric.short, lambda p: p["score"], metric.show),
            Column("Promised", lambda p: p["promised_score"], metric.show),
            Column("Fits", lambda p: p["fits"], "{:.0f}".format),
            Column(
                "Energy", lambda p: format_joules(p["joules"], p["energy_source"], p["energy_note"])
            ),
            Column("Promised energy", lambda p: format_joules(p["promised_joules"], source)),
            Column("Columns", lambda p: p["problems"]),
        ]
        return tabulate(self.periods, columns, "")

    @property
    def description(self) -> list[str]:
        """Say what is deployed, what it has learnt and what was promised."""
        terms, state, promise, metric = self.terms, self.state, self.terms.promise, self._metric
        first = terms.policy.first_segment(state.last_fit) if terms.policy else 0
        learnt = plural(sum(map(sum, state.counts[first : state.last_fit + 1])), "row")
        reach = f", up to {state.learnt_to}" if state.learnt_to else ""
        if state.labelled_to != state.learnt_to:
            reach += f". It has been given labels up to {state.labelled_to}"
        joules = promise.joules_per_row and 1000 * promise.joules_per_row
        return [
            f"{terms.variant} on {terms.dataset} has learnt {learnt}{reach}.",
            f"The backtest promised {metric.name} {metric.show(promise.score)} over all its rows, "
            f"and {format_joules(joules, promise.energy_source)} for 1,000 new rows.",
        ]

    def next_steps(self, folder: str) -> list[str]:
        """Give the commands that use the deployment in this folder."""
        names = (self.terms.model, self.terms.promise.metric)
        trust = "".join(f" --allow-import {name}" for name in names if ":" in name)
        words, period = f"{shlex.quote(folder)} FILE{trust}", self.terms.period or "segment"
        return [
            f"Predict with: labconsole predict {words}",
            f"Give it each {period}'s labelled rows with: labconsole update {words}",
        ]

    @property
    def verdict(self) -> list[str]:
        steps, promise, metric = self.state.steps, self.terms.promise, self._metric
        if not steps:
            return ["It has had no update yet."]
        lines, usual = [], metric.show(promise.usual)
        if (cost := self._cost) is not None:
            lines.append(cost)
        if window := self._worst_window:
            lines.append(
                f"The score is surely worse: {metric.name} {metric.show(_mean(window))} over the "
                f"last {plural(len(window), 'update')}, where one should have {usual}."
            )
        elif not self._tested:
            lines.append(
                f"The score cannot be tested: that needs updates of {_FEWEST_ROWS} rows or more "
                "with a score, and an interval from the backtest."
            )
        else:
            lines.append(
                f"The score is not surely worse: {metric.name} {metric.show(_mean(steps))} over "
                f"{plural(len(steps), 'update')}, where one should have {usual}."
            )
        return [*lines, *sentences(self.problems)]

    @property
    def _metric(self) -> metrics.Metric:
        return metrics.named(self.terms.promise.metric)

    @property
    def _cost(self) -> str | None:
        steps, promise = self.state.steps, self.terms.promise
        joules, sources = [step.joules for step in steps], {step.energy_source for step in steps}
        if None in joules or len(sources) > 1:
            return None
        promised = promise.joules_per_row and promise.joules_per_row * sum(s.rows for s in steps)
        [source], note = sources, next(filter(None, (s.energy_note for s in steps)), None)
        taken = f"Scoring and fitting took {format_joules(sum(filter(None, joules)), source, note)}"
        if source != promise.energy_source or promised is None:
            return (
                f"{taken} on {source}. The backtest's meter was {promise.energy_source or UNKNOWN}."
            )
        return f"{taken}, against {format_joules(promised, source)} promised."

    @cached_property
    def _tested(self) -> list[Step]:
        promise = self.terms.promise
        if promise.usual is None or promise.spread is None:
            return []
        return [s for s in self.state.steps if s.score is not None and s.rows >= _FEWEST_ROWS]

    @cached_property
    def _worst_window(self) -> list[Step] | None:
        """Test the last 1, 2, 4 and so on of the updates, so that a recent fall is not diluted."""
        from scipy.special import stdtr

        promise, steps = self.terms.promise, self._tested
        if not steps or promise.usual is None or promise.spread is None:
            return None
        # A backtest without a single error still leaves room for one.
        variance = max(promise.spread, abs(promise.usual) / promise.rows, 1e-12) ** 2
        windows = [steps[-(2**power) :] for power in range((len(steps) - 1).bit_length() + 1)]
        chances = []
        for window in windows:
            weights = np.minimum([step.rows / promise.rows for step in window], 1)
            mean = np.average([step.score or 0.0 for step in window], weights=weights)
            periods = np.minimum([weights.sum(), promise.periods], _MOST_INDEPENDENT)
            error = math.sqrt(variance * (1 / periods).sum())
            chances.append(
                stdtr(promise.degrees, self._metric.sign * (mean - promise.usual) / error)
            )
        surest = int(np.argmin(chances))
        return windows[surest] if chances[surest] < _FALSE_ALARMS / len(windows) else None


def _mean(steps: Sequence[Step]) -> float | None:
    scored = [(step.score, step.rows) for step in steps if step.score is not None]
    return sum(s * rows for s, rows in scored) / sum(rows for _, rows in scored) if scored else None
