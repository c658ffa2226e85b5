"""Damages sound files at random.

The tests try a few seeded cases. `LABCONSOLE_FUZZ=20000 pytest -k fuzz --timeout 0` tries that
many new ones in each.
"""

import os

from hypothesis import given, settings
from hypothesis import strategies as st

_TOKENS = [
    *",;\t| \n\r\"'\\{}[]%#@?:=-+.e0\0",
    *("\n\n", "''", '""', "NA", "inf", "1e999", "9" * 25, "-1", "1,5", "\ufeff", "²", "٣", "\x85"),
    *("\u2028", "@data", "@attribute", "null", "Total", "sep=;", "0001-01-01", "Z", "\\ud800"),
]
_PIECES = st.sampled_from([each.encode() for each in _TOKENS]) | st.binary(max_size=4)
_PLACES = st.integers(0, 200) | st.integers(0, 1 << 20)
_CHANGES = ["insert", "overwrite", "remove", "everywhere"] * 3 + ["cut"]


def fuzz(*strategies):
    examples = int(os.environ.get("LABCONSOLE_FUZZ", "0"))
    longer = settings(max_examples=examples, derandomize=False) if examples else settings()
    return lambda test: longer(given(*strategies)(test))


@st.composite
def mutated(draw, content, *, keep_length=False):
    for _ in range(draw(st.integers(1, 4))):
        at, piece = draw(_PLACES) % (len(content) + 1), draw(_PIECES)
        how = "overwrite" if keep_length else draw(st.sampled_from(_CHANGES))
        if how == "everywhere" and at < len(content):
            content = content.replace(content[at : at + 1], piece)
        elif how == "cut":
            content = content[:at]
        else:
            removed = (
                len(piece) if how == "overwrite" else draw(st.integers(0, 30)) * (how == "remove")
            )
            content = content[:at] + piece + content[at + removed :]
    return content


def mutations(samples, **options):
    contents = [each.encode() if isinstance(each, str) else each for each in samples]
    return st.sampled_from(contents).flatmap(lambda content: mutated(content, **options))
