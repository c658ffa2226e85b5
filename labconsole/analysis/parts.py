"""Divides runs into the parts that are compared on their own, and names each part."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from labconsole import conditions
from labconsole.metrics import METRICS
from labconsole.results.measures import BY_TASK


class Rules(NamedTuple):
    """What all the runs of one part share. The parts are sorted by it."""

    own: bool  # users' runs, on data that labconsole did not load
    task: str
    protocol: str
    delay: int

    @property
    def timing(self) -> str:
        """Such as "temporal protocol, delay 2"."""
        if self.own:
            return "your own data"
        run = {"protocol": self.protocol, "delay": self.delay or None}
        return ", ".join(filter(None, (conditions.BY_NAME[name].describe(run) for name in run)))


@dataclass(frozen=True)
class PartName:
    """What tells a part from the others. All is empty for a report's only part."""

    heading: str = ""  # such as "regression, temporal protocol"
    task: str = ""  # these two are added to the names of its files
    timing: str = ""

    def file_name(self, name: str) -> str:
        """Such as `means_regression`. A metric of one task needs no word for that task."""
        implied = any(name.endswith(m.key) and m.tasks == frozenset([self.task]) for m in METRICS)
        words = re.findall(r"[a-z0-9]+", f"{'' if implied else self.task} {self.timing}")
        return "_".join([name, *(word for word in words if word != "protocol")])


def split_runs(runs: pd.DataFrame) -> dict[PartName, pd.Series]:
    """The uids of each part's runs."""
    streamed = runs["dataset"].isin(runs["dataset"][runs["kind"] == "stream"])
    keys = runs[["task", "protocol", "delay"]].astype(object).assign(own=~streamed)
    groups = keys.groupby(list(Rules._fields), dropna=False).groups
    every = [Rules(*key) for key in groups]
    return {
        _name(rules, every): runs["uid"][rows]
        for rules, rows in zip(every, groups.values(), strict=True)
    }


def _name(rules: Rules, every: Sequence[Rules]) -> PartName:
    """The first task keeps the plain file names, and so does each task's first protocol."""
    tasks = [task for task in BY_TASK if any(other.task == task for other in every)]
    peers = [other for other in every if other.own == rules.own]
    task = rules.task if any(other.task != rules.task for other in peers) else ""
    timing = rules.timing if any(other.timing != rules.timing for other in every) else ""
    first = every[0] if rules.own else next(other for other in peers if other.task == rules.task)
    return PartName(
        heading=", ".join(filter(None, [task, timing])),
        task="" if rules.task == tasks[0] else task,
        timing="" if rules is first else timing,
    )
