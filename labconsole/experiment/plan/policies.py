"""A policy says when a model is fitted again (`--retrain`), and on what (`--history`)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction
from functools import cached_property

from labconsole.errors import LabError
from labconsole.learners.info import ModelInfo

ALL_HISTORY = "all"

_MOST_SEGMENTS = 10**9


class Trigger(StrEnum):
    ALWAYS = "always"
    ONCE = "once"
    EVERY = "every"
    GROWTH = "growth"
    DRIFT = "drift"


@dataclass(frozen=True)
class Policy:
    """This holds a `--retrain` and a `--history` value, as the `parse_` functions spell them."""

    retrain: str = Trigger.ALWAYS.value
    history: str = ALL_HISTORY

    @property
    def trigger(self) -> Trigger:
        return Trigger(self.retrain.partition(":")[0])

    @cached_property
    def amount(self) -> Fraction:
        """Return the K of `every:K` or the F of `growth:F`, exactly, so 100 rows grow to 110."""
        return Fraction(self.retrain.partition(":")[2])

    def is_scheduled(self, segment: int, rows: int, rows_at_last_fit: int) -> bool:
        """Return whether a later fit is due. Under `drift`, only the `LossWatch` can tell."""
        match self.trigger:
            case Trigger.EVERY:
                return segment % self.amount == 0
            case Trigger.GROWTH:
                return rows >= (1 + self.amount) * rows_at_last_fit
        return self.trigger is Trigger.ALWAYS

    def first_segment(self, last: int) -> int:
        """Return the first segment of a fit that ends with segment `last`."""
        return 0 if self.history == ALL_HISTORY else max(0, last + 1 - int(self.history))

    def conditions(self) -> dict[str, str]:
        return {"retrain": self.retrain, "history": self.history}

    def name_words(self) -> list[str]:
        """Return the words for a variant's name: whatever differs from the default."""
        defaults = Policy().conditions()
        return [
            f"{key}={value}" for key, value in self.conditions().items() if value != defaults[key]
        ]


def parse_retrain(value: object) -> str:
    """Check a `--retrain` value, and return its standard spelling."""
    word, colon, amount = (part.strip() for part in str(value).lower().partition(":"))
    if word in (Trigger.ALWAYS, Trigger.ONCE, Trigger.DRIFT) and not colon:
        return word
    if word == Trigger.EVERY:
        if segments := _count(amount):
            return f"{word}:{segments}"
        fix = "Give every:K with a whole number of segments from 1, such as every:4."
    elif word == Trigger.GROWTH:
        if (share := _share(amount)) is not None:
            return f"{word}:{share:.12g}"
        fix = "Give growth:F with a share above 0, such as growth:0.3."
    else:
        fix = "Give always, once, every:K, growth:F or drift."
    raise LabError(f"--retrain cannot be {value!r}. {fix}")


def parse_history(value: object) -> str:
    """Check a `--history` value, and return its standard spelling."""
    word = str(value).strip().lower()
    if word == ALL_HISTORY:
        return word
    if segments := _count(word):
        return str(segments)
    raise LabError(
        f"--history cannot be {value!r}. Give all, or a whole number of segments from 1."
    )


def policies_of(
    model: ModelInfo, retrain: Sequence[object], history: Sequence[object]
) -> Sequence[Policy | None]:
    """Return one policy for each variant. An empty list stands for the default.

    An incremental model has no policy, and runs once whatever the lists.
    """
    triggers = dict.fromkeys(map(parse_retrain, retrain or [Trigger.ALWAYS]))
    windows = dict.fromkeys(map(parse_history, history or [ALL_HISTORY]))
    if model.incremental:
        return [None]
    return [Policy(trigger, window) for trigger in triggers for window in windows]


def _count(text: str) -> int | None:
    plain = text.isascii() and text.isdigit() and len(text) <= len(str(_MOST_SEGMENTS))
    return int(text) if plain and 0 < int(text) <= _MOST_SEGMENTS else None


def _share(text: str) -> float | None:
    try:
        share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return None
    return share if 0 < share < math.inf else None
