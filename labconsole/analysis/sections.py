"""The page's sections in their order, and what in a session gives a reason for each."""

from collections.abc import Callable
from typing import NamedTuple

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.tables.ablation import families
from labconsole.power.identity import kind_of
from labconsole.statistics.rank_tests import FEWEST_DATASETS

# These tables repeat others in more detail, so no session gives a reason for them.
_DETAILS = {
    *("pareto", "differences", "samples", "runs", "calibration", "errors"),
    *("break_even_by_dataset", "scaling_by_dataset"),
}


# Nobody can read a figure that has a line or a row for each of more models than this.
_MOST_LINES = 24


class Section(NamedTuple):
    """Without a reason, a section holds only the tables and figures that were asked for."""

    title: str
    has_reason: Callable[[Comparison], object] = lambda _: True


def _has_reference(part: Comparison) -> bool:
    return part.is_study or part.options.reference is not None


def _varies_settings(part: Comparison) -> bool:
    """The results table already compares variants that differ only in their policies."""
    settings = part.runs.drop_duplicates("label").set_index("label")["settings"]
    return any(settings[values.columns].nunique() > 1 for values in families(part))


def _is_metered(part: Comparison) -> bool:
    sources = part.recordings.meters["source"]
    return any(kind_of(source).measured for source in sources)


SECTIONS = {
    "change": Section("What could change the answer"),
    "deployment": Section("Serving and advice"),
    "leakage": Section("Leakage"),
    "tuning": Section("Tuning"),
    "ablation": Section("Settings", _varies_settings),
    "continual": Section("Learning and forgetting", lambda part: part.scenario),
    "study": Section("Against the study"),
    "datasets": Section("By dataset", lambda part: len(part.datasets) > 1),
    "ranks": Section("Ranks and tests", lambda part: len(part.shared_datasets) >= FEWEST_DATASETS),
    "stream": Section("Along the stream"),
    "reference": Section("Against the reference", _has_reference),
    "scaling": Section("Scaling", lambda part: part.is_study),
    "overview": Section("Score and cost"),
    "classes": Section("Calibration and classes", lambda _: False),
    "commands": Section("Your own code"),
    "power": Section("Power", _is_metered),
    "setup": Section("Runs and set-up"),
}


def is_main_figure(name: str, section: str, part: Comparison) -> bool:
    """Whether the session gives a reason for this figure."""
    crowded = len(part.models) > _MOST_LINES and (section == "stream" or name == "ablation")
    return not crowded and bool(SECTIONS[section].has_reason(part))


def is_main_table(name: str, section: str, part: Comparison) -> bool:
    """Whether the page shows this table unasked. `name` is without its part's ending."""
    if name in _DETAILS or (name == "wins" and len(part.datasets) == 1):
        return False
    if name in ("summary", "pairwise") and not part.is_study:
        return False
    if section == "datasets" and name not in (part.measures.headline.key, part.cost.key, "rmse"):
        return False
    return name == "second_meter" or bool(SECTIONS[section].has_reason(part))
