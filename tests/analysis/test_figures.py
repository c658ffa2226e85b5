"""What the figures hold, read from Matplotlib's objects without saving them."""

from itertools import combinations

import numpy as np
import pytest
from matplotlib.text import Text

from labconsole.analysis.figures import canvas, curves, ranks, trace, trade_off
from labconsole.analysis.tables import results
from labconsole.analysis.tables.study import published
from labconsole.metrics import ENERGY, LOG_LOSS
from labconsole.session.reader import open_sessions
from tests.analysis.made_up import IDLE_WATTS, WATTS, MadeUpSession, compare


def draw_all(path):
    with open_sessions([path]) as sessions, canvas.house_style():
        comparison = compare(sessions)
        looks = canvas.Looks(comparison.models)
        points = next(table for table in results.tables(comparison) if table.name == "pareto")
        wanted = ("pareto", "ranks_joules", "segments_cumulative_joules", "power_trace")
        pictures = [
            *trade_off.pictures(comparison, looks, points.frame),
            *ranks.pictures(comparison, looks),
            *curves.pictures(comparison, looks),
            *trace.pictures(comparison, looks, sessions),
        ]
        return {picture.name: picture.draw() for picture in pictures if picture.name in wanted}


@pytest.fixture(scope="module")
def figures(tmp_path_factory):
    """The study's 17 models on 14 of its tasks, of which 4 have a third segment."""
    joules, losses = published(ENERGY).head(14), published(LOG_LOSS)
    with MadeUpSession(tmp_path_factory.mktemp("figures") / "s.duckdb", "estimate") as made:
        for place, task in enumerate(joules.index):
            dataset = made.dataset(f"t{task}", 3 if place < 4 else 2)
            for model, spent in joules.loc[task].items():
                accuracy = 0.5 + 0.5 * np.exp(-losses.at[task, model])
                made.run(
                    dataset, model, accuracy, spent / 20, sampled=not place and model == "imlp"
                )
    return draw_all(made.path)


@pytest.mark.parametrize("name", ["pareto", "ranks_joules"])
def test_the_labels_of_17_models_are_inside_the_figure_and_clear_of_each_other(figures, name):
    figure = figures[name]
    boxes = [label.get_window_extent() for label in figure.axes[0].texts]
    assert len(boxes) >= 17
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)


def test_estimated_energy_is_marked_on_the_figures_themselves(figures):
    assert len(figures) == 4
    for figure in figures.values():
        words = " ".join(" ".join(label.get_text().split()) for label in figure.findobj(Text))
        assert "is estimated, not measured" in words


def test_each_model_has_its_own_look_and_keeps_it(figures):
    def looks(figure):
        lines = [line for axes in figure.axes for line in axes.lines]
        return [(m.get_color(), m.get_marker()) for m in lines if m.get_markeredgewidth() == 0]

    found = [looks(figures[name]) for name in figures if name != "power_trace"]
    assert all(len(each) == len(set(each)) == 17 for each in found)
    assert len({frozenset(each) for each in found}) == 1


def test_curves_show_how_many_datasets_are_left(figures):
    counts = figures["segments_cumulative_joules"].axes[-1].patches[0].get_data().values
    assert list(counts) == [14, 14, 4]


def test_the_trace_is_reduced_but_keeps_its_dips_and_shades_each_phase(figures):
    axes = figures["power_trace"].axes[0]
    watts = axes.lines[0].get_ydata()
    assert np.nanmin(watts) < IDLE_WATTS < WATTS < np.nanmax(watts)
    assert [len(shade.get_paths()) for shade in axes.collections] == [3, 3]


def test_reducing_a_trace_keeps_a_spike_of_one_sample():
    line = np.column_stack([np.arange(100_000) / 1000, np.full(100_000, 50.0)])
    line[54_321, 1] = 300
    reduced = trace._reduce(line, width=1.0)
    assert len(reduced) <= 400
    assert [54.321, 300] in reduced.tolist()


def test_bars_join_only_the_models_that_the_test_cannot_tell_apart():
    with MadeUpSession("s.duckdb") as made:
        for number in range(8):
            dataset = made.dataset(f"d{number}", 1)
            for model, joules in (("imlp", 1), ("mlp", 10), ("svm", 9 if number % 2 else 11)):
                made.run(dataset, model, joules=joules)
    lines = draw_all(made.path)["ranks_joules"].axes[0].lines
    [bar] = [line.get_xdata() for line in lines if line.get_gid() == "clique"]
    places = [line.get_xdata()[0] for line in lines if line.get_markeredgewidth() == 0]
    assert [bar[0] <= place <= bar[1] for place in sorted(places)] == [False, True, True]


def test_labels_that_must_be_shortened_stay_distinct_and_drawable():
    names = [f"{'a' * 30}{middle}{'z' * 40}" for middle in "12"] + ["\U0010fffd\n"]
    labels = list(map(canvas.Looks(names).label, names))
    assert len(set(labels)) == 3
    assert max(map(len, labels)) < 50
    assert labels[2] == r"[U+10FFFD]\n"
