"""Lists the datasets that have a name. It needs no network and only the standard library."""

from dataclasses import dataclass, replace

from labconsole.data.sources.openml_cache import is_cached

SUITE_NAME = "tabzilla"


@dataclass(frozen=True)
class Entry:
    name: str
    source: str  # what `load_stream` takes
    task_id: int | None
    rows: int
    features: int | None  # after one-hot encoding; the study leaves two unstated
    classes: int  # 0 for regression
    segments: int
    cached: bool  # loads with no network
    note: str

    @property
    def task(self) -> str:
        return "classification" if self.classes else "regression"


BUILT_IN = (
    Entry("digits", "digits", None, 1797, 64, 10, 3, True, "built in: handwritten digits"),
    Entry("drift", "drift", None, 6000, 10, 3, 10, True, "built in: generated, not real data"),
    Entry("diabetes", "diabetes", None, 442, 10, 0, 1, True, "built in: regression on patients"),
    Entry(
        "drift-regression",
        "drift-regression",
        None,
        6000,
        10,
        0,
        10,
        True,
        "built in: regression, generated, not real data",
    ),
)
GENERATED = ("drift", "drift-regression")  # their rows are in time order

# Task, name, rows, features, classes and segments, as the study lists them.
_STUDY = (
    (146820, "wilt", 4839, 5, 2, 8),
    (14964, "artificial-characters", 10218, 7, 10, 15),
    (14969, "GesturePhaseSegmentationProcessed", 9873, 32, 5, 10),
    (14951, "eeg-eye-state", 14980, 14, 2, 17),
    (146206, "magic", 19020, 10, 2, 17),
    (167211, "Satellite", 5100, 36, 2, 5),
    (167141, "churn", 5000, 29, 2, 5),
    (168910, "fabert", 8237, None, 7, 14),
    (168912, "sylvine", 5124, 20, 2, 5),
    (190410, "philippine", 5832, 308, 2, 7),
    (2074, "satimage", 6430, 36, 6, 8),
    (28, "optdigits", 5620, 64, 10, 8),
    (32, "pendigits", 10992, 16, 10, 18),
    (146607, "SpeedDating", 8378, 442, 2, 10),
    (168908, "christine", 5418, None, 2, 5),
    (14952, "PhishingWebsites", 11055, 38, 2, 18),
    (3510, "JapaneseVowels", 9961, 14, 9, 16),
    (3735, "pollen", 3848, 5, 2, 6),
    (3711, "elevators", 16599, 18, 2, 22),
    (3896, "ada_agnostic", 4562, 48, 2, 6),
    (14970, "har", 10299, 561, 6, 16),
    (3686, "house_16H", 22784, 16, 2, 23),
    (3897, "eye_movements", 10936, 27, 3, 13),
    (3904, "jm1", 10885, 21, 2, 18),
    (43, "spambase", 4601, 57, 2, 5),
    (3954, "MagicTelescope", 19020, 10, 2, 17),
    (9952, "phoneme", 5404, 5, 2, 8),
    (3950, "musk", 6598, 267, 2, 8),
    (9960, "wall-robot-navigation", 5456, 24, 4, 9),
    (3889, "sylva_agnostic", 14395, 216, 2, 13),
    (9985, "first-order-theorem-proving", 6118, 51, 6, 10),
    (3481, "isolet", 7797, 617, 26, 12),
    (45, "splice", 3190, 227, 3, 5),
    (9986, "gas-drift", 13910, 128, 6, 21),
    (9987, "gas-drift-different-concentrations", 13910, 129, 6, 21),
    (168909, "dilbert", 10000, 2000, 5, 17),
)

_SAME_DATA = ((146206, 3954), (9986, 9987))
_NAMES = {task[0]: task[1] for task in _STUDY}
_NOTES = {
    one: f"same data as {_NAMES[other]}" for pair in _SAME_DATA for one, other in (pair, pair[::-1])
} | {3950: "molecule_name gives the class away"}

TASKS = tuple(
    Entry(name, f"openml:{task}", task, rows, width, classes, segments, False, _NOTES.get(task, ""))
    for task, name, rows, width, classes, segments in _STUDY
)


def entries() -> list[Entry]:
    """Lists the built-in datasets, then the study's 36 tasks and whether each is cached."""
    return [
        *BUILT_IN,
        *(replace(task, cached=is_cached(task.task_id)) for task in TASKS if task.task_id),
    ]


def named(name: str) -> Entry | None:
    """Returns the entry of this name or source, in any letter case."""
    wanted = name.casefold()
    return next(
        (entry for entry in BUILT_IN + TASKS if wanted in (entry.name.casefold(), entry.source)),
        None,
    )


def find_task(name: str, rows: int, classes: int) -> Entry | None:
    """Returns the study's task that a dataset is a copy of, going by its name and its shape."""
    entry = named(name)
    if entry and entry.task_id and (entry.rows, entry.classes) == (rows, classes):
        return entry
    return None


def same_data(task_id: int, other_id: int) -> bool:
    """Returns whether two different tasks of the study are known to hold the same data."""
    return (task_id, other_id) in _SAME_DATA or (other_id, task_id) in _SAME_DATA
