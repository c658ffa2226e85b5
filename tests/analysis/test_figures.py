"""What the figures hold, read from Matplotlib's objects without saving them."""

import pickle
import shutil
import sys
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from labconsole.analysis.figures import canvas, curves, leakage, ranks, trace, trade_off
from labconsole.analysis.figures.ahead import drawing_ahead
from labconsole.analysis.figures.lines import Chart
from labconsole.analysis.figures.lines import draw as draw_chart
from labconsole.analysis.figures.rendering import render
from labconsole.analysis.figures.series import by_progress, over_datasets, over_seeds
from labconsole.analysis.tables import results
from labconsole.analysis.tables.study import published
from labconsole.metrics import ENERGY, LOG_LOSS
from labconsole.session.reading.reader import open_sessions
from tests.analysis.made_up import IDLE_WATTS, WATTS, MadeUpSession, compare


def pictures_of(path):
    with open_sessions([path]) as sessions, canvas.house_style():
        comparison = compare(sessions)
        looks = canvas.Looks(comparison.models)
        points = next(table for table in results.tables(comparison) if table.name == "pareto")
        pictures = [
            *trade_off.pictures(comparison, looks, points.frame),
            *ranks.pictures(comparison, looks),
            *curves.pictures(comparison, looks),
            *trace.pictures(comparison, looks, sessions),
        ]
        return {picture.name: picture for picture in pictures}


def drawn(picture, width=canvas.WIDTH):
    with canvas.house_style():
        return picture.draw(width=width)


def label_boxes(figure):
    """Of the labels that the figure places itself, and of the figure, in the same units."""
    if figure.axes:
        return [label.get_window_extent() for label in figure.axes[0].texts], figure.bbox
    labels = [label for label in figure.artists[0].labels if not label.angle]
    boxes = [Bbox.from_bounds(x, y - 6, canvas.text_width(words), 8) for x, y, words, _ in labels]
    return boxes, Bbox.from_bounds(0, 0, *72 * figure.get_size_inches())


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    """The study's 17 models on 14 of its tasks, of which 4 have a third segment."""
    joules, losses = published(ENERGY).head(14), published(LOG_LOSS)
    with MadeUpSession(tmp_path_factory.mktemp("figures") / "s.duckdb", "estimate") as made:
        for place, task in enumerate(joules.index):
            dataset = made.dataset(f"t{task}", 3 if place < 4 else 2)
            for model, spent in joules.loc[task].items():
                accuracy = 0.5 + 0.5 * np.exp(-losses.at[task, model])
                sampled = not place and model == "imlp"
                made.run(
                    dataset, model, accuracy, spent / (200 if place < 4 else 20), sampled=sampled
                )
    return pictures_of(made.path)


@pytest.fixture(scope="module")
def figures(pictures):
    wanted = ("pareto", "ranks_joules", "segments_cumulative_joules", "power_trace")
    return {name: drawn(pictures[name]) for name in wanted}


@pytest.mark.parametrize("width", [canvas.WIDTH, canvas.NARROW])
@pytest.mark.parametrize("name", ["pareto", "ranks_joules", "segments_cumulative_joules"])
def test_the_labels_of_17_models_are_inside_the_figure_and_clear_of_each_other(
    pictures, name, width
):
    figure = drawn(pictures[name], width)
    boxes, whole = label_boxes(figure)
    assert figure.get_figwidth() == pytest.approx(width)
    assert len(boxes) >= 17
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(whole.contains(*box.min) and whole.contains(*box.max) for box in boxes)


def test_estimated_energy_is_marked_on_the_figures_themselves(figures):
    assert len(figures) == 4
    for figure in figures.values():
        words = " ".join(" ".join(label.get_text().split()) for label in figure.findobj(Text))
        assert "is estimated, not measured" in words


def test_each_model_has_its_own_look_and_keeps_it(figures):
    def looks(figure):
        if not figure.axes:
            return list(
                {(s.pen.color, s.pen.marker) for s in figure.artists[0].strokes if s.pen.marker}
            )
        lines = figure.axes[0].lines
        return [(m.get_color(), m.get_marker()) for m in lines if m.get_markeredgewidth() == 0]

    found = [looks(figures[name]) for name in figures if name != "power_trace"]
    assert all(len(each) == len(set(each)) == 17 for each in found)
    assert len({frozenset(each) for each in found}) == 1


def test_no_line_joins_different_sets_of_datasets(pictures, figures):
    frame = pictures["segments_cumulative_joules"].frame.query("model == 'imlp'")
    assert frame["datasets"].tolist() == [14, 14, 4]
    assert frame["cumulative_joules"].iloc[2] < frame["cumulative_joules"].iloc[1]
    [sheet] = figures["segments_cumulative_joules"].artists
    lines = [stroke for stroke in sheet.strokes if stroke.pen.marker and len(stroke.points) > 3]
    assert len(lines) == 17
    for line in lines:
        assert np.isnan(line.points[:, 0]).tolist() == [False, False, True, False]
        assert line.marked[-1].tolist() == line.points[-1].tolist()


def test_against_progress_every_point_has_every_dataset_and_energy_only_rises(pictures):
    picture = pictures["progress_cumulative_joules"]
    assert pictures["segments_cumulative_joules"].folded and not picture.folded
    assert set(picture.frame["datasets"]) == {14}
    for _, own in picture.frame.groupby("model"):
        assert own["progress"].iloc[[0, -1]].tolist() == [0, 100]
        assert own["cumulative_joules"].is_monotonic_increasing


def test_streams_with_holes_are_neither_joined_nor_stretched_past_their_figures():
    rows = [("a", 0), ("a", 1), ("b", 0), ("b", 2), ("c", 0), ("c", 1), ("c", 2)]
    index = pd.MultiIndex.from_tuples(rows, names=["dataset", "segment"])
    values = pd.DataFrame({"imlp": 1.0}, index)
    series = over_datasets(values)
    assert (series.datasets.tolist(), series.pieces.tolist()) == ([3, 2, 2], [1, 2, 3])
    stretched = by_progress(values, pd.Series(2, list("abc")))
    assert stretched.index.unique("dataset").tolist() == ["b", "c"]


def test_a_fit_before_the_first_score_lies_on_the_axis():
    index = pd.MultiIndex.from_product([[0], [2, 3, 4]], names=["seed", "segment"])
    series = over_seeds(pd.DataFrame({"svm": [0.7, 0.8, 0.9]}, index))
    chart = Chart(series, "Accuracy", "", "", "svm", False, {"svm": pd.Series([0, 1, 0, 1, 0])})
    with canvas.house_style():
        *_, axis, ticks = draw_chart(chart, canvas.Looks(["svm"])).artists[0].strokes
    assert ticks.points[0, 0] > axis.points[0, 0]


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


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    """Three models of a number, on enough datasets for a test, with long intervals of energy."""
    with MadeUpSession(tmp_path_factory.mktemp("few") / "s.duckdb") as made:
        for number, seed in product(range(8), range(2)):
            dataset = made.dataset(f"d{number}", 1, classes=0)
            for model, joules in (("imlp", 1), ("mlp", 10), ("svm", 9 if number % 2 else 11)):
                score = 0.8 + seed / 50 + len(model) / 500
                made.run(dataset, model, score, joules * (1 + seed / 5), seed=seed)
    with open_sessions([made.path]) as sessions:
        return compare(sessions), pictures_of(made.path)


def test_bars_join_only_the_models_that_the_test_cannot_tell_apart(few):
    [sheet] = drawn(few[1]["ranks_joules"]).artists
    [bar] = [stroke.points[:, 0] for stroke in sheet.strokes if stroke.pen == ranks.BAR]
    places = [stroke.points[0, 0] for stroke in sheet.strokes if stroke.pen.marker]
    assert [bar[0] <= place <= bar[1] for place in sorted(places)] == [False, True, True]


def test_no_error_bar_strikes_through_a_label(few):
    [axes] = drawn(few[1]["pareto"]).axes
    bars = [
        Bbox(axes.transData.transform(line.get_xydata())) for line in axes.lines if line.get_gid()
    ]
    assert len(bars) == 6
    assert not any(label.get_window_extent().overlaps(bar) for label in axes.texts for bar in bars)


def test_a_score_far_below_zero_does_not_flatten_the_leakage_figure(few):
    part = few[0]
    table = pd.DataFrame(
        {"dataset": "d0", "model": part.models, "r2": [0.8, 0.5, -300], "joules": 1}
    )
    table = table.assign(**dict.fromkeys([*leakage.AUC_KEYS, "kept_rows_share"], 0.5))
    [picture] = leakage.pictures(part, canvas.Looks(part.models), table)
    figure = drawn(picture)
    best, middle, worst = [s.points[0, 0] for s in figure.artists[0].strokes if s.pen.marker][:3]
    assert (best - middle) / (best - worst) == pytest.approx(0.3 / 1.8, rel=0.01)
    assert "svm (−300)" in [label.words for label in figure.artists[0].labels]
    assert "Scores under −1 are drawn at −1." in figure.texts[0].get_text()


def test_labels_that_must_be_shortened_stay_distinct_and_drawable():
    names = [f"{'a' * 30}{middle}{'z' * 40}" for middle in "12"] + ["\U0010fffd\n"]
    labels = list(map(canvas.Looks(names).label, names))
    assert len(set(labels)) == 3
    assert max(map(len, labels)) < 50
    assert labels[2] == r"[U+10FFFD]\n"


def test_every_picture_can_be_handed_to_a_second_process(pictures):
    assert all(len(pickle.dumps(picture)) < 500_000 for picture in pictures.values())


def test_a_second_process_draws_the_same_files_and_its_failure_costs_nothing(few, monkeypatch):
    picture = few[1]["ranks_joules"]
    with drawing_ahead([picture]) as wait:
        assert wait() == {picture: render(picture)}
    for program in (shutil.which("false"), "no-such-program"):
        monkeypatch.setattr(sys, "executable", program)
        with drawing_ahead([picture]) as wait:
            assert wait() == {}
