"""A tuning file of any content gives settings or a LabError, and quickly."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labconsole.data.loading import load_stream
from labconsole.data.options import DataOptions
from labconsole.errors import LabError
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.tuning.tuning_file import describe_tuned, tuned_settings
from labconsole.learners.registry import model_info

SOUND = """\
format: 2
dataset: digits
fingerprint: e5db70eea663a902
models:
  lightgbm: &entry
    objective: stream
    trials: 3
    validation_balanced_accuracy: 0.9
    search: abc
    stream: shuffled order
    first_rows: 100
    fixed: {rounds: 5}
    settings:
      num_leaves: 7
      learning_rate: 0.1
  lightgbm-lean: *entry
  never_imported:Model:
    settings: {rate: 1}
"""
PIECES = [
    *("[", "]", "{", "}", ": ", "- ", "? ", "\n", "  ", ", ", "~", "'", '"', "&a ", "*a", "*entry"),
    *("<<: ", "!!bool ", "!!int ", "!!float ", "!!timestamp ", "!!binary ", "!!set ", "!!omap "),
    *("2020-13-45", ".nan", "-.inf", "-1", "9" * 400, "1:2:3", "0x", "0b_", "=", "true", "---\n"),
    *('"\\U99999999"', '"\\ud800"', "%YAML 1.1\n", "\x00", "\x1b", "lightgbm", "settings"),
]


@cache
def digits():
    return load_stream("digits", DataOptions()).summary


def read(text, protocol="holdout"):
    folder, summary = Path("tuning"), replace(digits(), protocol=protocol)
    folder.mkdir(exist_ok=True)
    for name in ("digits.yaml", "digits.temporal.yaml"):
        (folder / name).write_text(text)
    plan = Plan(tuned=True)
    tuned = tuned_settings(plan, summary, model_info("lightgbm"))
    describe_tuned(plan, summary, "lightgbm")
    return tuned


def test_a_small_alias_is_fine_and_an_outside_model_is_not_imported():
    assert read(SOUND).settings == {"num_leaves": 7, "learning_rate": 0.1}
    assert (read(SOUND).seen_segments, read(SOUND, "temporal").seen_segments) == (0, 1)
    assert read(SOUND, "temporal").seen_segments == 1


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (Path(__file__).with_name("swells-digits.yaml").read_text(), "over 10,000 values"),
        ("[" * 50_000, "nested more than 20 deep"),
        ("".join(f"k{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(50)), "nested more than 20 deep"),
        ("models: &a [*a]", "holds itself"),
        ("format: " + "9" * 5000, "over 2,000 characters"),
        ("#" * 200_000, "up to 100 kB"),
    ],
    ids=range(6),
)
def test_a_file_past_a_limit_is_refused_with_that_limit(text, limit):
    with pytest.raises(LabError, match=limit):
        read(text)


@st.composite
def damaged_files(draw):
    text = SOUND
    for _ in range(draw(st.integers(1, 3))):
        values = [at + 2 for at in range(len(text)) if text.startswith(": ", at)] or [0]
        start = draw(st.sampled_from(values) | st.integers(0, len(text)))
        end = draw(st.sampled_from([start, start + 1, max(start, text.find("\n", start))]))
        pieces = draw(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=4))
        text = text[:start] + "".join(pieces) + text[end:]
    return text


@given(damaged_files(), st.sampled_from(["holdout", "temporal"]))
def test_any_file_gives_settings_or_one_line(text, protocol):
    try:
        assert set(read(text, protocol).settings) <= set(model_info("lightgbm").parameters)
    except LabError as refusal:
        assert "\n" not in str(refusal)
