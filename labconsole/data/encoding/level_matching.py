"""Finds new values among a model's categories, however pandas or a file has respelled them."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labconsole.data.encoding.preprocessing import MISSING_LEVEL
from labconsole.data.readers.spelling import MISSING_WORDS, is_missing_number
from labconsole.data.table import Categories, level_numbers, plain_spelling

_GAP = "(missing)"
GAPS_TO_PANDAS = (MISSING_WORDS - {"?", "\\N"}) | {"None", "-nan", "-NaN", "#NA", "#N/A N/A"}


@dataclass(frozen=True, eq=False)
class Matched:
    places: NDArray[np.intp]  # of each row among the known levels; -1 if unknown
    unknown: dict[str, int]  # rows by value
    ambiguous: dict[str, int]  # given the first of several places


class LevelMatcher:
    def __init__(self, known: Sequence[str], *, from_frame: bool, gap: str = MISSING_LEVEL) -> None:
        """`from_frame` allows for `read_csv`, which makes 007 the number 7 and None a gap."""
        self._from_frame = from_frame
        self._exact = {level: place for place, level in enumerate(known)}
        self._all_numbers = bool(level_numbers(set(known) - {gap}))
        self._by_value: dict[float | str, list[int]] = defaultdict(list)
        for place, level in enumerate(known):
            self._by_value[value_of(level)].append(place)
        self._missing = [self._exact[gap]] if gap in self._exact else []
        lost = GAPS_TO_PANDAS - {gap}
        self._lost_to_pandas = [at for at, level in enumerate(known) if level in lost]

    def match(self, column: Categories, *, lacks_first: bool = False) -> Matched:
        """Old saved models lack the first level, so the commonest unknown value is taken for it."""
        gap = self._missing + (self._lost_to_pandas if self._from_frame else [])
        candidates = [gap, *map(self._candidates, column.levels)]
        counts = np.bincount(column.codes + 1, minlength=len(candidates)).tolist()
        unknown, ambiguous = {}, {}
        for value, places, count in zip([_GAP, *column.levels], candidates, counts, strict=True):
            if count and not places:
                unknown[value] = count
            elif count and len(places) > 1:
                ambiguous[value] = count
        if lacks_first and unknown:
            del unknown[max(unknown, key=unknown.__getitem__)]
        chosen = np.array([places[0] if places else -1 for places in candidates], dtype=np.intp)
        return Matched(chosen[column.codes + 1], unknown, ambiguous)

    def _candidates(self, level: str) -> list[int]:
        text = unicodedata.normalize("NFC", level.strip())
        alike = self._by_value.get(value_of(text), [])
        if text in self._exact:
            place = self._exact[text]
            # A number in a frame has lost its spelling, if it is spelled as Python would.
            respelled = self._from_frame and _is_plain_number(text)
            return [place, *(other for other in alike if respelled and other != place)]
        is_gap = text in MISSING_WORDS or (self._all_numbers and is_missing_number(text))
        return self._missing if is_gap else alike


def value_of(text: str) -> float | str:
    """Returns the same value for 7, 7.0 and 007, and whatever the case, quotes or final stop."""
    try:
        return int(text)  # long codes have more digits than a float
    except ValueError:
        pass
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    return value if math.isfinite(value) else plain_spelling(text)


def _is_plain_number(text: str) -> bool:
    value = value_of(text)
    return not isinstance(value, str) and text == repr(value)
