"""Every option of a plan as a field of text: its label, its help and how it is read."""

import csv
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from labconsole.data.options import DATE_ORDERS, ORDERS, PREPROCESSING
from labconsole.errors import LabError
from labconsole.experiment.plan.plan import DECISIONS, DEVICES
from labconsole.power.settings import METERS

AUTO = "auto"


@dataclass(frozen=True)
class Field:
    name: str  # of the plan's field; `data.` and `meter.` reach into those
    label: str
    help: str
    parse: Callable[[str], Any] = str
    choices: tuple[str, ...] = ()
    blank: str = ""  # what leaving it empty means


def _whole(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.strip().isdecimal() or int(text) < least:
            raise LabError(f"Give a whole number, {least} or more.")
        return int(text)

    return parse


def _amount(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise LabError("Give a number, 0 or more.")
    return value


def _seeds(text: str) -> tuple[int, ...]:
    return tuple(dict.fromkeys(map(_whole(0), text.split(","))))


def _names(text: str) -> tuple[str, ...]:
    return tuple(name for name in next(csv.reader([text], skipinitialspace=True)) if name)


def _roles(text: str) -> dict[str, str]:
    pairs = [pair.partition("=") for pair in _names(text)]
    if not all(name and role for name, _, role in pairs):
        raise LabError("Write CHANNEL=ROLE, such as PCIE1=cpu.")
    return {name.strip(): role.strip() for name, _, role in pairs}


def _switch(text: str) -> bool:
    return text == "yes"


_COLUMNS = 'Columns, separated by commas; "quote" a name that holds one.'

SECTIONS = {
    "Comparison": (
        Field(
            "seeds",
            "Seeds",
            "Each seed is a run of every model, such as 0,1,2.",
            _seeds,
            blank="42",
        ),
        Field(
            "data.order",
            "Row order",
            "auto shuffles OpenML tasks and digits, and keeps the order of your files.",
            choices=(AUTO, *ORDERS),
        ),
        Field(
            "data.preprocess",
            "Preprocess",
            "What the scaling and encoding are fitted on; stream looks ahead.",
            choices=PREPROCESSING,
        ),
        Field(
            "decision",
            "Decision",
            "balanced divides probabilities by the class shares seen, for every model.",
            choices=DECISIONS,
        ),
        Field("device", "Device", "Only networks use CUDA.", choices=DEVICES),
        Field("threads", "Threads", "Binds every library.", _whole(1), blank="1"),
    ),
    "Meter": (
        Field(
            "meter.spec",
            "Meter",
            "auto takes the best there is. One asked for by name never falls back.",
            choices=METERS,
        ),
        Field(
            "port", "PMD port", "For the meter pmd, such as /dev/ttyUSB0.", blank="found by itself"
        ),
        Field("meter.baud", "Baud", "Of a PMD-USB or its emulator.", _whole(1), blank="115200"),
        Field(
            "meter.roles",
            "Channel roles",
            "CHANNEL=cpu, gpu, other or ignored, separated by commas.",
            _roles,
            blank="as labelled",
        ),
        Field(
            "meter.core_watts",
            "Core watts",
            "What estimate charges for one busy core.",
            _amount,
            blank="15",
        ),
        Field(
            "idle",
            "Idle seconds",
            "Recorded before the runs, as the baseline of net joules.",
            _amount,
            blank="suits the meter",
        ),
    ),
    "Data": (
        Field(
            "data.target",
            "Target",
            "For every dataset without its own; Enter on a dataset sets that.",
            blank="the last column",
        ),
        Field(
            "data.segment_size",
            "Segment size",
            "Rows in a segment.",
            _whole(1),
            blank="500 to 1,000",
        ),
        Field(
            "data.segment_by",
            "Segment by",
            "A column, such as a month, whose values are the segments.",
            blank="none",
        ),
        Field("data.drop", "Drop", _COLUMNS, _names, blank="none"),
        Field("data.categorical", "Categorical", _COLUMNS, _names, blank="those of text"),
    ),
    "Reading files": (
        Field(
            "data.delimiter", "Delimiter", "Between the fields of a text file.", blank="detected"
        ),
        Field("data.decimal", "Decimal mark", "A point or a comma.", blank="detected"),
        Field("data.encoding", "Encoding", "Such as utf-8 or latin-1.", blank="detected"),
        Field(
            "data.header",
            "Header",
            "Whether the first row names the columns.",
            _switch,
            (AUTO, "yes", "no"),
        ),
        Field(
            "data.skip_rows", "Skip rows", "Lines before the table.", _whole(0), blank="detected"
        ),
        Field("data.sheet", "Sheet", "Of a workbook.", blank="the first"),
        Field(
            "data.date_order",
            "Date order",
            "How to read a date such as 01/02/03.",
            choices=(AUTO, *DATE_ORDERS),
        ),
    ),
    "Output and tuning": (
        Field("session", "Session file", "Never overwritten.", blank="a new file in sessions/"),
        Field(
            "save_models",
            "Save models in",
            "A folder for each run's final model.",
            blank="not saved",
        ),
        Field(
            "tuned",
            "Use tuning",
            "Take each model's settings from the files of labconsole tune.",
            _switch,
            ("no", "yes"),
        ),
        Field("tuning_dir", "Tuning folder", "Where those files are.", blank="tuning"),
        Field(
            "cluster", "Cluster", "local, or the address of a Dask scheduler.", blank="this machine"
        ),
        Field("workers", "Workers", "Of a local cluster.", _whole(1), blank="automatic"),
    ),
}
FIELDS = {field.name: field for section in SECTIONS.values() for field in section}
