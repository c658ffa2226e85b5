"""A sweep is drawn against its setting, on axes that do not magnify a negligible difference."""

import numpy as np
import pytest

from labconsole.analysis.report import Report
from labconsole.results.options import ReportOptions
from labconsole.session.reading.reader import open_sessions
from tests.analysis.synthetic import SyntheticSession
from tests.analysis.test_figures import drawn


def report_pictures(path):
    with open_sessions([path]) as sessions:
        report = Report(sessions, ReportOptions(), None, lambda *_: None)
        return {picture.name: picture for picture in report.pictures(sessions)}


def test_a_sweep_is_drawn_against_its_setting_and_a_tiny_difference_stays_tiny():
    with SyntheticSession("sweep.duckdb") as made:
        dataset = made.dataset("d", 2)
        for window, accuracy in ((10, 0.8), (20, 0.79993), (2, 0.8)):
            name = "imlp" if window == 10 else f"imlp (window={window})"
            for seed in range(3):
                score, joules = accuracy + seed * 1e-5, window + seed / 10
                made.run(dataset, name, score, joules, seed=seed, settings={"window": window})
    pictures = report_pictures(made.path)
    score, energy = drawn(pictures["sweep_imlp_window"]).axes
    assert score.lines[0].get_xydata() == pytest.approx(
        np.array([[2, 0.80001], [10, 0.80001], [20, 0.79994]])
    )
    assert np.ptp(score.get_ylim()) == pytest.approx(0.04) and energy.get_ylim()[0] == 0
    bars = np.array(energy.collections[0].get_segments())[:, :, 1]
    means = energy.lines[0].get_ydata()
    assert ((bars[:, 0] < means) & (means < bars[:, 1])).all()
    assert pictures["ablation"].on_request
    assert np.ptp(drawn(pictures["ablation"]).axes[0].get_xlim()) == pytest.approx(0.04)


def test_a_grid_gives_a_sweep_of_each_setting_with_the_other_at_its_baseline():
    with SyntheticSession("grid.duckdb") as made:
        dataset = made.dataset("d", 2)
        for name, window, attention in (
            ("imlp", 10, True),
            ("imlp (window=5)", 5, True),
            ("imlp (attention=off)", 10, False),
            ("imlp (window=5, attention=off)", 5, False),
        ):
            made.run(dataset, name, settings={"window": window, "attention": attention})
    pictures = report_pictures(made.path)
    assert pictures["sweep_imlp_window"].frame["model"].tolist() == ["imlp (window=5)", "imlp"]
    ticks = drawn(pictures["sweep_imlp_attention"]).axes[0].get_xticklabels()
    assert [tick.get_text() for tick in ticks] == ["off", "on"]
    assert not pictures["ablation"].on_request
