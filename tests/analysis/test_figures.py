"""What the figures hold, read from Matplotlib's objects without saving them."""

import re
from itertools import combinations, product
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.lines import Line2D
from matplotlib.text import Text

from labconsole.analysis.figures import canvas, cumulative, curves, leakage, ranks, trace, trade_off
from labconsole.analysis.figures.lines import LineChart
from labconsole.analysis.figures.lines import draw as draw_chart
from labconsole.analysis.figures.rendering import render
from labconsole.analysis.figures.series import by_progress, over_datasets, over_seeds
from labconsole.analysis.growth.finding import growth_finding
from labconsole.analysis.tables import means
from labconsole.analysis.tables.study import published
from labconsole.metrics import ENERGY, LOG_LOSS
from labconsole.results.summary import summarise
from labconsole.session.events import SegmentFinished
from labconsole.session.reading.reader import open_sessions
from tests.analysis.synthetic import IDLE_WATTS, WATTS, SyntheticSession, compare


def pictures_of(path):
    with open_sessions([path]) as sessions, canvas.house_style():
        comparison = compare(sessions)
        looks = canvas.Looks(comparison.models)
        points = next(table for table in means.tables(comparison) if table.name == "pareto")
        pictures = [
            *trade_off.pictures(comparison, looks, points.frame),
            *ranks.pictures(comparison, looks),
            *curves.pictures(comparison, looks),
            *cumulative.pictures(comparison, looks),
            *trace.pictures(comparison, looks, sessions),
        ]
        return {picture.name: picture for picture in pictures}


def drawn(picture, **width):
    with canvas.house_style():
        figure = picture.draw(**width)
        figure.draw_without_rendering()
        return figure


def names_in(figure):
    """The labels that name models: in a legend, or beside their lines."""
    legends = [*figure.legends, *filter(None, (axes.get_legend() for axes in figure.axes))]
    return [name for legend in legends for name in legend.texts] or list(figure.axes[0].texts)


def marked_lines(figure):
    lines = (line for axes in figure.axes for line in axes.lines)
    marked = (line for line in lines if line.get_marker() != "None" and not line.get_mew())
    return [line for line in marked if line.get_gid() != "choice"]


def note_of(figure):
    return " ".join(figure.get_supxlabel().split())


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    """The study's 17 models on 14 of its tasks, of which 4 have a third segment."""
    joules, losses = published(ENERGY).head(14), published(LOG_LOSS)
    with SyntheticSession(tmp_path_factory.mktemp("figures") / "s.duckdb", "estimate") as made:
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
    figure = drawn(pictures[name], width=width)
    boxes, whole = [label.get_window_extent() for label in names_in(figure)], figure.bbox
    assert figure.get_figwidth() == pytest.approx(width)
    assert len(boxes) >= 17
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(whole.contains(*box.min) and whole.contains(*box.max) for box in boxes)
    assert figure.axes[0].bbox.width > 0.4 * whole.width


def test_estimated_energy_is_marked_on_the_figures_themselves(figures):
    assert len(figures) == 4
    for figure in figures.values():
        words = " ".join(" ".join(label.get_text().split()) for label in figure.findobj(Text))
        assert "is estimated, not measured" in words


def test_each_model_has_its_own_look_and_keeps_it(figures):
    def looks(figure):
        return [(line.get_color(), line.get_marker()) for line in marked_lines(figure)]

    found = [looks(figures[name]) for name in figures if name != "power_trace"]
    assert all(len(each) == len(set(each)) == 17 for each in found)
    assert len({frozenset(each) for each in found}) == 1


def test_no_line_joins_different_sets_of_datasets(pictures, figures):
    frame = pictures["segments_cumulative_joules"].frame.query("model == 'imlp'")
    assert frame["datasets"].tolist() == [14, 14, 4]
    assert frame["cumulative_joules"].iloc[2] < frame["cumulative_joules"].iloc[1]
    lines = marked_lines(figures["segments_cumulative_joules"])
    assert len(lines) == 17
    for line in lines:
        assert np.isnan(line.get_xdata()).tolist() == [False, False, True, False]
        assert 3 in line.get_markevery()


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


@pytest.mark.parametrize("scores", [[0, 0, 0], [1, 1, 1], [0, 0.5, 1]])
def test_an_axis_has_no_tick_that_a_score_cannot_reach(scores):
    index = pd.MultiIndex.from_product([[0], [0, 1, 2]], names=["seed", "segment"])
    series = over_seeds(pd.DataFrame({"svm": scores}, index, dtype=float))
    chart = LineChart(series, "Accuracy", "", "", "svm", False, {}, bounds=(0, 1))
    with canvas.house_style():
        axes = draw_chart(chart, canvas.Looks(["svm"])).axes[0]
    low, high = axes.get_ylim()
    ticks = [round(tick, 9) for tick in axes.get_yticks() if low <= tick <= high]
    assert low < min(scores) <= max(scores) < high
    assert 0 <= ticks[0] < ticks[-1] <= 1


def test_a_fit_before_the_first_score_lies_on_the_axis():
    index = pd.MultiIndex.from_product([[0], [2, 3, 4]], names=["seed", "segment"])
    series = over_seeds(pd.DataFrame({"svm": [0.7, 0.8, 0.9]}, index))
    chart = LineChart(series, "Accuracy", "", "", "svm", False, {"svm": pd.Series([0, 1, 0, 1, 0])})
    with canvas.house_style():
        strip = draw_chart(chart, canvas.Looks(["svm"])).axes[-1]
    assert strip.get_xlim()[0] < 2 == strip.collections[0].get_segments()[0][0, 0]


@pytest.fixture(scope="module")
def policies(tmp_path_factory):
    """Two streams in time order, on whose last day every row has the same class."""
    with SyntheticSession(tmp_path_factory.mktemp("policies") / "s.duckdb") as made:
        for name, days in (("short", 6), ("long", 8)):
            dataset, first_day = made.dataset(name, days), len(made.events)
            timed = {"protocol": "temporal"}
            scores = np.append(np.ones(days - 1), np.nan)
            made.run(dataset, "svm", np.nan_to_num(0.9 * scores, nan=1), 10, **timed)
            made.run(dataset, "majority", np.nan_to_num(0.5 * scores, nan=1), 0.001, **timed)
            made.run(
                dataset,
                "svm (retrain=growth:0.3)",
                np.nan_to_num(0.89 * scores, nan=1),
                [30, 30, *[0.01] * (days - 2)],
                fits=(0, 1),
                retrain="growth:0.3",
                **timed,
            )
            for event in made.events[first_day:]:
                if isinstance(event, SegmentFinished) and event.segment == days - 1:
                    del event.scores["auc_roc"]
    return pictures_of(made.path)


def test_a_curve_of_jumping_values_holds_only_those_that_occurred(policies):
    frame = policies["progress_seconds"].frame.query("model == 'svm (retrain=growth:0.3)'")
    ends = frame[["seconds_band_low", "seconds", "seconds_band_high"]].round(3)
    assert set(ends.to_numpy().ravel()) == {(30 + 1) / WATTS, 0.02}
    for name in ("progress_seconds", "segments_seconds", "segments_train_rows"):
        assert {line.get_drawstyle() for line in marked_lines(drawn(policies[name]))} == {
            "steps-mid"
        }


def test_a_day_with_one_class_gives_no_balanced_accuracy(policies):
    for name in ("fits_1", "progress_balanced_accuracy", "segments_balanced_accuracy"):
        scores = policies[name].frame.query("model == 'majority'")["balanced_accuracy"]
        assert set(scores) == {0.5}
        assert "only one class" in policies[name].caption
    assert set(policies["progress_balanced_accuracy"].frame["datasets"]) == {2}
    assert policies["segments_prequential_accuracy"].frame["segment"].max() == 6
    assert policies["segments_log_loss"].frame["segment"].max() == 7


def test_the_strip_of_fits_has_a_row_for_each_model(policies):
    strip = drawn(policies["fits_1"]).axes[-1]
    fits = {
        label.get_text(): [int(tick[0, 0]) for tick in row.get_segments()]
        for label, row in zip(strip.texts, strip.collections, strict=True)
    }
    every_day = list(range(1, 9))
    assert fits == {"svm": every_day, "svm (retrain=growth:0.3)": [1, 2], "majority": every_day}


def test_the_scaling_figure_draws_the_recorded_energy_which_never_falls(policies):
    lines = [line for axes in drawn(policies["scaling"]).axes for line in axes.lines]
    assert len(lines) == 3
    assert all((np.diff(line.get_ydata()) > 0).all() for line in lines)
    assert {line.get_xdata()[0] for line in lines} == {1}


def test_a_distant_baseline_does_not_squeeze_the_other_models(policies):
    figure = drawn(policies["pareto"], width=canvas.NARROW)
    assert len(marked_lines(figure)) == 2
    assert figure.axes[0].get_ylim()[0] > 0.8 and figure.axes[0].get_xlim()[0] > 30
    assert drawn(policies["progress_cumulative_joules"]).axes[0].get_yscale() == "linear"
    assert "majority is off the axes" in note_of(figure)
    curve = drawn(policies["fits_1"])
    assert curve.axes[0].get_ylim()[0] > 0.8 and "majority is off the axes" in note_of(curve)


def test_netscore_is_not_drawn_where_a_policy_skips_fits(pictures, policies):
    assert "ranks_netscore_ba" in pictures and "ranks_joules" in policies
    assert not [name for name in policies if "netscore" in name]


def test_segments_are_drawn_from_1_and_stored_from_0(policies):
    picture = policies["segments_seconds"]
    figure = drawn(picture)
    assert {line.get_xdata()[0] for line in marked_lines(figure)} == {1}
    assert figure.axes[0].get_xlim()[0] > 0 == picture.frame["segment"].min()


def test_the_growth_finding_quotes_recorded_joules(tmp_path):
    with SyntheticSession(tmp_path / "s.duckdb") as made:
        dataset = made.dataset("d", 6)
        made.run(dataset, "mlp", 0.8, [9, 19, 29, 39, 49, 59])  # and 1 J of inference
        made.run(dataset, "svm", 0.8, [9, 9, 0.1, 90, 0.1, 0.1], fits=(0, 1, 3))
    with open_sessions([made.path]) as sessions:
        [finding] = growth_finding(compare(sessions))
    assert [float(joules) for joules in re.findall(r"[\d.]+(?= J)", finding)] == [20, 50]
    assert "svm" not in finding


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
    with SyntheticSession(tmp_path_factory.mktemp("few") / "s.duckdb") as made:
        for number, seed in product(range(8), range(2)):
            dataset = made.dataset(f"d{number}", 1, classes=0)
            for model, joules in (("imlp", 1), ("mlp", 10), ("svm", 9 if number % 2 else 11)):
                score = 0.8 + seed / 50 + len(model) / 500
                made.run(dataset, model, score, joules * (1 + seed / 5), seed=seed)
    with open_sessions([made.path]) as sessions:
        return compare(sessions), pictures_of(made.path)


def test_bars_join_only_the_models_that_the_test_cannot_tell_apart(few):
    figure = drawn(few[1]["ranks_joules"])
    [bar] = [line.get_xdata() for line in figure.axes[0].lines if line.get_gid() == "bar"]
    places = [line.get_xdata()[0] for line in marked_lines(figure)]
    assert [bar[0] <= place <= bar[1] for place in sorted(places)] == [False, True, True]


@pytest.mark.parametrize("width", [{}, {"width": canvas.NARROW}])
def test_each_name_stands_by_its_models_marker_and_clear_of_the_points(few, width):
    figure, looks = drawn(few[1]["pareto"], **width), canvas.Looks(few[0].models)
    [legend] = figure.legends
    assert not legend.get_window_extent().overlaps(figure.axes[0].bbox)
    assert len(legend.texts) == 3
    keys = [key for key in legend.findobj(Line2D) if key.get_color() != canvas.GREEN_SHADE]
    for name, key in zip(legend.texts, keys, strict=True):
        assert looks.style(name.get_text().split(",")[0]) == {
            "color": key.get_color(),
            "marker": key.get_marker(),
        }


def test_the_opening_figure_marks_the_model_that_the_answer_chooses(few):
    comparison, picture = few[0], few[1]["pareto"]
    [summary] = summarise(comparison.results)
    [disc] = [line for line in drawn(picture).axes[0].lines if line.get_gid() == "choice"]
    point = picture.frame.set_index("model").loc[summary.choice.label, ["joules", "r2"]]
    assert disc.get_xydata().tolist() == [point.tolist()]


def test_a_scores_bar_is_the_interval_of_the_results_table(few):
    comparison, picture = few[0], few[1]["pareto"]
    score = comparison.measures.headline
    intervals = [means.tested_interval(row, score) for row in comparison.group(score).rows]
    bars = drawn(picture).axes[0].collections[1].get_segments()
    assert {tuple(bar[:, 1]) for bar in bars} == {(one.low, one.high) for one in intervals}


def test_a_score_far_below_zero_does_not_flatten_the_leakage_figure(few):
    part = few[0]
    table = pd.DataFrame(
        {"dataset": "d0", "model": part.models, "r2": [0.8, 0.5, -300], "joules": 1}
    )
    table = table.assign(**dict.fromkeys([*leakage.AUC_KEYS, "kept_rows_share"], 0.5))
    [picture] = leakage.pictures(part, canvas.Looks(part.models), table)
    figure = drawn(picture)
    assert [line.get_xdata()[0] for line in figure.axes[0].lines] == [0.8, 0.5, -1]
    assert figure.axes[0].get_yticklabels()[-1].get_text() == "svm (−300)"
    assert "Scores under −1 are drawn at −1." in note_of(figure)


@pytest.mark.parametrize("width", [canvas.WIDTH, canvas.NARROW])
def test_long_names_and_wide_letters_leave_room_for_the_curves(width):
    models = ["W" * 50, "_mine (retrain=growth:0.3, history=2000)"]
    index = pd.MultiIndex.from_product([[0], [0, 1]], names=["seed", "segment"])
    series = over_seeds(pd.DataFrame(0.5, index, models))
    fits = dict.fromkeys(models, pd.Series([1, 0]))
    chart = LineChart(series, "Accuracy", "", "", models[0], False, fits)
    with canvas.house_style():
        figure = draw_chart(chart, canvas.Looks(models), width)
        figure.draw_without_rendering()
    names = [*names_in(figure), *figure.axes[-1].texts]
    assert len(names) == 4
    assert all(name.get_window_extent().x1 <= figure.bbox.x1 for name in names)
    assert figure.axes[0].bbox.width > 0.5 * figure.bbox.width


def test_labels_that_must_be_shortened_stay_distinct_and_drawable():
    names = [f"{'a' * 30}{middle}{'z' * 40}" for middle in "12"] + ["\U0010fffd\n"]
    labels = list(map(canvas.Looks(names).label, names))
    assert len(set(labels)) == 3
    assert max(map(len, labels)) < 50
    assert labels[2] == r"[U+10FFFD]\n"


def test_a_shortened_label_keeps_the_setting_that_differs_as_one_word():
    names = [f"lightgbm-lean (leaves=8, retrain=growth:{g}, trees=100, rate=0.05)" for g in (1, 3)]
    labels = [canvas.wrapped(canvas.Looks(names).label(name), 0.5) for name in names]
    assert "growth:1" in labels[0] and "growth:3" in labels[1]


def test_a_name_that_looks_like_markup_stays_as_it_is_in_the_pages_drawing(tmp_path):
    name = '<g id="a">: #000000 $x_1$'
    with SyntheticSession(tmp_path / "s.duckdb") as made:
        dataset = made.dataset("d", 1)
        made.run(dataset, "svm", 0.9)
        made.run(dataset, name, 0.5)
    picture = pictures_of(made.path)["pareto"]
    rendered = render(picture)
    assert name in "".join(ElementTree.fromstring(rendered.narrow.replace("xlink:", "")).itertext())
    assert rendered == render(picture)
