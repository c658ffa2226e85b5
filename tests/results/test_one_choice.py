"""Every front end gives the same answer, and names the same choice."""

import html
import io
from pathlib import Path

import pytest

from labconsole.analysis.api import write_report
from labconsole.cli.results import print_results
from labconsole.deployment.choice import chosen_variant
from labconsole.errors import LabError
from labconsole.experiment.runner.milestones import Milestone
from labconsole.results.advice.advising import advise
from labconsole.results.answer import answer
from labconsole.results.groups import compare
from labconsole.results.load import live_runs, read_runs
from labconsole.results.notifying import notify
from labconsole.results.options import AdviceOptions
from labconsole.results.summary import summarise
from labconsole.session.reading.reader import open_sessions
from tests.analysis.synthetic import SyntheticSession, block_sums
from tests.tui.driving import console
from tests.tui.recorded import folded

CHOICE = "lightgbm (retrain=every:3)"
DAYS = 12


def backtest(path, scores):
    """The choice is neither the most accurate, nor the cheapest, and one model fails."""
    best, tied, far, trivial = scores
    sparse = {"fits": range(0, DAYS, 3), "retrain": "every:3", "joules": [9, 0, 0] * 4}
    with SyntheticSession(path, "emulated") as made:
        about = {"protocol": "temporal", "period": "day", "span_seconds": (DAYS - 1) * 86_400}
        dataset = made.dataset("d", DAYS, rows=500 * DAYS, **about)
        for seed, (variant, score, given) in enumerate(
            [
                ("lightgbm", best, {"joules": 9, "serving": {1: 0.01}}),
                (CHOICE, tied, {**sparse, "serving": {1: 0.01}}),
                ("imlp", far, {"joules": 0.5, "rows": 500, "serving": {1: 0.01}}),
                ("majority", trivial, {"joules": 0.1, "serving": {1: 0.001}}),
            ]
        ):
            sums = block_sums(score, 20_000, seed=seed)
            made.run(dataset, variant, score, sums=sums, protocol="temporal", **given)
        made.run(dataset, "svm", status="failed", finished=1, protocol="temporal")
    return made


def read(path):
    with open_sessions([path]) as sessions:
        [advice] = advise(sessions, AdviceOptions(predictions_per_day=10))
        return compare(read_runs(sessions)), advice


def flat(words):
    return " ".join(words.split())


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return backtest(tmp_path_factory.mktemp("choice") / "s.duckdb", (0.9, 0.898, 0.8, 0.5))


def test_the_commands_the_report_and_a_notification_agree(made):
    results, advice = read(made.path)
    [summary], said = summarise(results), answer(results)
    assert (summary.best.label, summary.choice.label) == ("lightgbm", CHOICE)
    assert summary.choice.first["fits"] == 4
    assert advice.recommended.label == chosen_variant(made.path, None, None).label == CHOICE
    assert advice.sentences[0] == said[0]
    assert "svm" in said[-1]

    notify("cat > heard.txt", Milestone("ended", made.path))
    with open_sessions([made.path]) as sessions:
        print_results(sessions, "table", out := io.StringIO())
    printed = out.getvalue()
    page = html.unescape(write_report(made.path, "out").read_text(encoding="utf-8"))
    for shown in (printed, page, Path("heard.txt").read_text(encoding="utf-8")):
        assert [sentence for sentence in said if sentence not in flat(shown)] == []
    assert f"> {CHOICE}" in printed


async def test_the_console_agrees_at_80_columns(made):
    said = answer(read(made.path)[0])
    assert answer(compare(live_runs(folded(made.events).at().results))) == said
    async with console(session=made.path, size=(80, 30)) as user:
        await user.until(lambda: " ".join(said[:2]) in flat(user.text))
        await user.press("W")
        assert " ".join(said) in flat(user.app.screen.prose.text)


def test_none_of_them_chooses_a_model_that_has_learnt_nothing(tmp_path):
    path = backtest(tmp_path / "s.duckdb", (0.503, 0.502, 0.45, 0.5)).path
    results, advice = read(path)
    assert (summarise(results)[0].choice, advice.recommended) == (None, None)
    assert advice.sentences == answer(results)[:1]
    with pytest.raises(LabError, match=r"majority.*--model"):
        chosen_variant(path, None, None)
