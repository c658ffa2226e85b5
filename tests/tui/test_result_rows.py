"""Means, intervals, ties and marks in the results table and the scatter."""

import pytest

from labconsole.metrics import ACCURACY, ENERGY
from labconsole.results.ranking import Place
from labconsole.session import events as ev
from labconsole.tui.results.columns import mean_columns
from labconsole.tui.results.rows import Grouping, ResultTable
from labconsole.tui.results.scatter import scatter
from labconsole.tui.widgets.chart import Chart, Figure, PlotSeries, _labels
from tests.tui.recorded import Script, folded


def table_of(script, grouping):
    table = ResultTable()
    table.update(folded(script.events).at().results, grouping)
    return table


def written(table, name):
    [column] = [each for each in mean_columns(table.metrics, table.headlines) if each.name == name]
    return [column.write(row) for row in table.rows]


def test_means_take_seeds_first_and_never_pool_row_orders():
    script = Script()
    one, other = script.dataset("one"), script.dataset("other")
    for dataset, seed, accuracy in ((one, 0, 0.5), (one, 1, 0.7), (other, 0, 0.9)):
        script.finished("imlp", dataset, seed, accuracy)
    assert written(table_of(script, Grouping.OVER_DATASETS), "balanced_accuracy") == ["0.750"]
    script.finished("imlp", script.dataset("one", order="original"), 0, 0.1)
    table = table_of(script, Grouping.OVER_DATASETS)
    assert written(table, "balanced_accuracy") == ["0.600", "0.100"]
    assert written(table, "variant") == ["imlp [shuffled order]", "imlp [original order]"]
    by_dataset = table_of(script, Grouping.BY_DATASET)
    assert written(by_dataset, "balanced_accuracy") == ["0.600", "0.900", "0.100"]


def test_means_over_datasets_of_another_protocol_say_which_in_their_label():
    script = Script()
    for name, order in (("digits", "shuffled"), ("a.csv", "original"), ("b.csv", "original")):
        script.finished("imlp", script.dataset(name, order=order), 0, 0.8)
    timed = script.dataset("c.csv", order="original")
    script.finished("imlp", timed, 0, 0.8, protocol="temporal")
    script.finished("mlp", timed, 0, 0.8, protocol="temporal")
    assert written(table_of(script, Grouping.OVER_DATASETS), "variant") == [
        "imlp [classification]",
        "imlp [classification, temporal protocol]",
        "mlp",
    ]


def test_the_best_is_marked_only_among_fair_rivals():
    script = Script()
    easy, hard = script.dataset("easy"), script.dataset("hard")
    script.finished("a", easy, 0, 0.99)
    script.finished("a", hard, 0, 0.6, watts=40.0)
    script.finished("b", hard, 0, 0.5, watts=50.0)
    script.open("estimate")
    script.finished("c", hard, 0, 0.55, watts=1.0)
    unfinished = script.queue("d", hard)
    script.start(unfinished)
    script.segment(unfinished, 0, 0.9)
    table = table_of(script, Grouping.RUNS)
    for metric in (ACCURACY, ENERGY):
        places = [table.place(row, metric) for row in table.rows]
        assert places == [None, Place.UNTESTED, None, None, None]


def test_repeats_give_intervals_and_error_bars_and_a_disturbed_one_stays_in_the_mean():
    script = Script("estimate+nvml")
    dataset = script.dataset("one")
    for repeat, watts in enumerate((48.0, 50.0, 58.0)):
        script.finished("a", dataset, 0, 0.8, watts, repeat=repeat, disturbed=repeat == 2)
        script.finished("b", dataset, 0, 0.7, watts + 1, repeat=repeat)
    table = table_of(script, Grouping.BY_DATASET)
    assert written(table, "joules") == ["53.8 J part est.†", "54.8 J part est."]
    assert written(table, "runs") == ["3 (1†)", "3"]
    assert written(table, "balanced_accuracy_low") == ["", ""]  # repeats say nothing of a score
    assert [table.place(row, ENERGY) for row in table.rows] == [Place.TIE, Place.TIE]
    figure = scatter(table.compared, table.rows[0].standing, "one", {"a": 0, "b": 1})
    interval = table.rows[0].interval(ENERGY)
    bar = next(mark for mark in reversed(figure.marks) if mark.stroke)
    assert [10**x for x, _ in bar.points] == pytest.approx([interval.low, 53.75, interval.high])


def test_a_user_s_own_runs_and_scores_stand_beside_the_models():
    script = Script()
    dataset = script.dataset("one")
    script.finished("imlp", dataset, 0, 0.8)
    facts = {"seed": 0, "decision": "argmax", "dataset_id": dataset}
    for run_id, name, watts, where in (
        (7, "mine", 9, facts),
        (8, "make", 5, {}),
        (9, "make", 6, {}),
    ):
        script.emit(ev.RunQueued, run_id, f"own-{run_id}", "measure", name, name, **where)
        script.start(run_id)
        script.phase("total", 1, watts, run_id, 1, None)
        if where:
            for score, value in {"balanced_accuracy": 0.9, "bleu": 0.25, "status": 1.0}.items():
                script.emit(ev.ScoreLogged, run_id, 1, score, value)
        script.end(run_id)
    table = table_of(script, Grouping.OVER_DATASETS)
    assert written(table, "variant") == ["mine", "imlp", "make"]
    assert written(table, "bleu") == ["0.250", "n/a", "n/a"]
    assert [table.place(row, ACCURACY) for row in table.rows] == [Place.UNTESTED, None, None]
    assert written(table, "joules")[2] == "5.50 J emul."
    assert written(table, "joules_low")[2]


def test_a_chart_is_still_drawn_if_plotext_loses_its_private_method(monkeypatch):
    import textual_plotext

    class Plot:
        def __init__(self, real=textual_plotext.Plot):
            self.public = real()

        def __getattr__(self, name):
            if name.startswith("_"):
                raise AttributeError(name)
            return getattr(self.public, name)

    monkeypatch.setattr(textual_plotext, "Plot", Plot)
    monkeypatch.setattr(Chart, "_colour", lambda *_: (1, 2, 3))
    script = Script()
    script.finished("imlp", script.dataset("one"), 0, 0.8)
    table, chart = table_of(script, Grouping.RUNS), Chart()
    chart.figure = scatter(table.compared, table.rows[0].standing, "one", {"imlp": 0})
    assert "●" in chart._plot(500, 200)


def test_a_label_with_no_room_keeps_its_settings():
    point = PlotSeries(((0.5, 0),), "accent", "●", "lightgbm-lean (retrain=growth:0.3)")
    ends = ((0, "0"), (1, "1"))
    [(_, _, label, _)] = _labels(Figure("", (point,), ends, ends), 40, 1)
    assert label == "(growth:0.3)"
