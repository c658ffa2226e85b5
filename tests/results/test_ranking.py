import subprocess
import sys

import numpy as np
import pytest

from labconsole.metrics import ACCURACY, ENERGY
from labconsole.results.cautions import unbeaten_baselines
from labconsole.results.differences import lead
from labconsole.results.groups import compare
from labconsole.results.ranking import Place
from labconsole.statistics.intervals import Sample, cost_interval
from tests.analysis.synthetic import block_sums
from tests.results.runs import run


def places(runs, metric, *, over_datasets=False):
    results = compare(runs)
    groups = results.groups if over_datasets else results.by_dataset
    return {row.label: group.place(row, metric) for group in groups for row in group.rows}


def repeats(variant, *joules, **columns):
    return [run(variant, joules=value, repeat=n, **columns) for n, value in enumerate(joules)]


def test_energy_is_best_tied_or_untested():
    cheap, close = repeats("a", 10, 10.4, 9.8), repeats("b", 10.3, 10.0, 10.5)
    costly = repeats("c", 20, 20.5, 19.9)
    assert places(cheap + costly, ENERGY) == {"a": Place.BEST, "c": None}
    assert places(cheap + close + costly, ENERGY) == {"a": Place.TIE, "b": Place.TIE, "c": None}
    assert places(cheap[:1] + costly, ENERGY) == {"a": Place.UNTESTED, "c": None}
    assert places(cheap, ENERGY) == {"a": None}


def test_scores_on_one_test_set_are_compared_by_their_block_sums():
    runs = [
        run(name, balanced_accuracy=score, block_sums=[block_sums(score, seed=seed)])
        for seed, (name, score) in enumerate({"a": 0.9, "b": 0.895, "c": 0.8}.items())
    ]
    assert places(runs, ACCURACY) == {"a": Place.TIE, "b": Place.TIE, "c": None}
    assert places(runs[::2], ACCURACY) == {"a": Place.BEST, "c": None}
    runs[0] |= {"block_sums": ["damaged"]}
    assert places(runs[::2], ACCURACY) == {"a": Place.UNTESTED, "c": None}


def test_repeats_add_no_certainty_to_a_score():
    [row] = compare(repeats("a", 10, 11, 12, balanced_accuracy=0.8)).rows
    assert (row.seeds, row.splits, row.repeats) == (1, 1, 3)
    assert row.interval(ACCURACY).low is None
    assert row.interval(ENERGY) == cost_interval(Sample(value, 0) for value in (10, 11, 12))


@pytest.mark.parametrize(
    ("one", "other", "labels", "ranked_together"),
    [
        ({"code": "a" * 64}, {"code": "b" * 64}, ["m [code aaaaaaaa]", "m [code bbbbbbbb]"], True),
        ({}, {"code": "b" * 64}, ["m", "m [code bbbbbbbb]"], True),
        (
            {"code": "a" * 64},
            {"code": "a" * 63},
            ["m [code aaaaaaaa]", "m [code aaaaaaaa] #2"],
            True,
        ),
        (
            {"retrain": "always"},
            {"retrain": "once"},
            ["m [retrain always]", "m [retrain once]"],
            True,
        ),
        ({"delay": 0}, {"delay": 2}, ["m [delay 0]", "m [delay 2]"], False),
        (
            {},
            {"meter_settings": "x"},
            ["m [meter settings default]", "m [meter settings x]"],
            False,
        ),
    ],
)
def test_unlike_runs_are_never_averaged(one, other, labels, ranked_together):
    found = places([run("m", joules=1, **one), run("m", joules=9, seed=1, **other)], ENERGY)
    assert list(found) == labels
    assert any(found.values()) == ranked_together


def test_over_datasets_each_weighs_the_same():
    runs = [*repeats("a", 1, 1.1, 0.9, seconds=1), *repeats("a", 9, 9.2, dataset="e", seconds=1)]
    [group] = compare(runs).groups
    interval = group.rows[0].interval(ENERGY)
    assert interval.mean == pytest.approx(5.05)
    assert interval.low < 5.05 < interval.high


def test_twins_seldom_have_a_sure_winner_in_energy():
    random = np.random.default_rng(0)
    twins = (
        repeats("a", *random.lognormal(0, 0.2, 5)) + repeats("b", *random.lognormal(0, 0.2, 5))
        for _ in range(300)
    )
    assert sum(Place.BEST in places(runs, ENERGY).values() for runs in twins) <= 0.07 * 300


def test_it_is_light_to_import():
    code = "import sys, labconsole.results.answer, labconsole.results.load; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "labconsole.results.ranking" in loaded
    assert not {"numpy", "pandas", "duckdb"} & set(loaded.split())


def test_a_lead_on_every_one_of_many_datasets_is_sure_without_repeats():
    def sweep(datasets):
        pairs = (
            (run("a", f"d{n}", joules=1, seconds=1), run("b", f"d{n}", joules=2, seconds=1))
            for n in range(datasets)
        )
        return places([each for pair in pairs for each in pair], ENERGY, over_datasets=True)["a"]

    assert (sweep(5), sweep(6)) == (Place.UNTESTED, Place.BEST)


def test_a_lead_over_a_baseline_must_be_beyond_the_noise():
    runs = [
        run(name, balanced_accuracy=score, block_sums=[block_sums(score, seed=seed)])
        for seed, (name, score) in enumerate({"a": 0.9, "b": 0.71, "last-label": 0.7}.items())
    ]
    [notice] = unbeaten_baselines(compare(runs))
    assert (notice.models, notice.baseline) == ((("b", "0.710"),), ("last-label", "0.700"))
    assert notice.tie


def test_a_lead_that_only_a_further_split_gives_is_not_sure():
    def scored(name, score, split):
        sums = [block_sums(score, seed=ord(name))]
        return run(name, balanced_accuracy=score, block_sums=sums, split=split)

    # On the one split that both have, a is surely worse. An easy second split lifts its mean.
    runs = [scored("a", 0.7, 0), scored("a", 0.98, 1), scored("b", 0.8, 0)]
    assert places(runs[::2], ACCURACY) == {"a": None, "b": Place.BEST}
    assert places(runs, ACCURACY) == {"a": Place.UNTESTED, "b": None}
    found = lead(*compare(runs).rows, ACCURACY)
    assert found.mean == pytest.approx(0.04)
    assert found.low < -0.1 < 0.04 < found.high


def test_repeats_of_one_seed_do_not_make_a_score_exact():
    seeded = [run("a", balanced_accuracy=0.9 + seed / 1000, seed=seed) for seed in range(3)]
    repeated = repeats("b", 1, 1, balanced_accuracy=0.88)
    assert places(seeded + repeated, ACCURACY) == {"a": Place.UNTESTED, "b": None}
    steady = [run("b", balanced_accuracy=0.88, seed=seed) for seed in range(2)]
    assert places(seeded + steady, ACCURACY) == {"a": Place.BEST, "b": None}
