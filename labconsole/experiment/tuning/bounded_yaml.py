"""`read_yaml` enforces limits, so that a small file cannot expand into a huge one."""

from pathlib import Path
from typing import Any

import yaml

from labconsole import text
from labconsole.errors import LabError
from labconsole.files import read_text

MOST_BYTES = 100_000
MOST_VALUES = 10_000  # with each alias written out
MOST_DEPTH = 20
MOST_CHARACTERS = 2_000  # in one value


def read_yaml(path: Path) -> Any:
    if path.exists() and not (path.is_file() and path.stat().st_size <= MOST_BYTES):
        raise LabError(f"{path} is not a file of up to {text.size(MOST_BYTES)}. Tune again.")
    source = read_text(path)
    try:
        if excess := _excess(source):
            raise LabError(f"{path} {excess}. Write its values out plainly, or tune again.")
        return yaml.safe_load(source)
    # PyYAML lets these others through for a tagged value, such as `!!bool maybe`.
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, OverflowError) as error:
        cause = text.printable(" ".join(str(error).split()))
        raise LabError(f"{path} is not valid YAML: {cause}. Correct that line.") from error


def _excess(source: str) -> str | None:
    """Return the first limit that is exceeded. It counts parser events, and builds nothing."""
    values = 0
    opened: list[tuple[str | None, int]] = []  # each open collection's anchor and first value
    anchored: dict[str | None, tuple[int, int]] = {}  # values and depth, by anchor
    deepest = [0]  # within each open collection
    for event in yaml.parse(source, yaml.SafeLoader):
        depth = 0
        if isinstance(event, yaml.AliasEvent):
            if any(event.anchor == anchor for anchor, _ in opened):
                return "has an alias that holds itself"
            count, depth = anchored.get(event.anchor, (1, 0))
            values += count
        elif isinstance(event, yaml.ScalarEvent):
            if len(event.value) > MOST_CHARACTERS:
                return f"has a value of over {MOST_CHARACTERS:,} characters"
            values += 1
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            deepest.append(0)
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, first), depth = opened.pop(), deepest.pop() + 1
            anchored[anchor] = values - first, depth
        deepest[-1] = max(deepest[-1], depth)
        if len(opened) + depth > MOST_DEPTH:
            return f"is nested more than {MOST_DEPTH} deep"
        if values > MOST_VALUES:
            return f"has over {MOST_VALUES:,} values once its aliases are written out"
    return None
