"""Divides runs by task, protocol, delay and scenario, which no mean or rank may mix."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from labconsole.conditions import label_wait
from labconsole.metrics import tasks_among
from labconsole.results.run import Run, grouped
from labconsole.session.enums import RunKind


class Part(NamedTuple):
    """What the runs of one comparison share. Parts are shown in the order of these fields."""

    own_data: bool  # users' runs, on data that labconsole did not load
    task: str
    protocol: str
    wait: str  # for the labels, in words
    function: str = ""  # the user's metric, which only the runs that were given it have
    scenario: str = ""

    @property
    def heading(self) -> str:
        """Such as "regression, temporal protocol, delay 2". The holdout protocol is not named."""
        words = [self.task]
        if self.own_data:
            words.append("your own data")
        if self.protocol != "holdout":
            words.append(f"{self.protocol} protocol")
        if self.wait:
            words.append(self.wait)
        if self.scenario:
            words.append(f"scenario {self.scenario}")
        if self.function:
            words.append(f"scored by {self.function}")
        return ", ".join(words)

    def file_name(self, name: str) -> str:
        """Names a table or figure in a report of several parts, as in `means_regression`."""
        words = re.findall(r"[a-z0-9]+", self.heading.lower())
        return "_".join([name, *(word for word in words if word != "protocol")])


def split_into_parts(runs: Sequence[Run]) -> dict[Part, list[Run]]:
    streamed = {run.dataset for run in runs if run.kind == RunKind.STREAM}

    def part_of(run: Run) -> Part:
        protocol, wait = run.get("protocol") or "holdout", label_wait(run)
        [task], function = tasks_among([run.get("task")]), run.get("score_function") or ""
        scenario = run.get("scenario") or ""
        return Part(run.dataset not in streamed, task, protocol, wait, function, scenario)

    return dict(sorted(grouped(runs, part_of).items()))
