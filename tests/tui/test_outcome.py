"""What the console says once runs have ended: who won, the means, and the warnings."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from textual.geometry import Size

from labconsole.cli.results import print_results
from labconsole.experiment.plan.suitability import suited
from labconsole.experiment.plan.variants import Variant
from labconsole.notices.data import DatesIgnored
from labconsole.notices.meters import IdleDrift
from labconsole.notices.runs import Busy, NotSavable
from labconsole.session import events as ev
from labconsole.session.reading.reader import open_sessions
from labconsole.tui.progress.curves import curves
from labconsole.tui.results.warnings_dialog import applies_to
from tests.tui.driving import console
from tests.tui.recorded import Script, folded


async def test_playback_says_who_won_labels_means_and_groups_warnings(seeds_session):
    async with console(session=seeds_session, size=(120, 36)) as user:
        pages = user.main.pages
        await user.until(lambda: pages.outcome.text)
        await user.until(lambda: re.search(r"model +bal.acc +est. energy\S* +time", user.text))
        assert [row.label for row in pages.results.table.rows] == ["lightgbm", "mlp", "imlp"]
        await user.press("a")
        await user.until(lambda: re.search(r"> lightgbm +0 ", user.text))

        # The star is on the mean that the scatter plots, and not on the best single run.
        await user.sees("by mean J est.")
        assert re.search(r"mlp +0 +0\.970 +(★ )?0\.890", user.text)
        assert re.search(r"lightgbm +0 +0\.900 +[★☆] 0\.910", user.text)
        plotted = {m.label: m.points[0][1] for m in pages.results.scatter.figure.marks if m.label}
        assert {label: round(y, 3) for label, y in plotted.items()} == {
            "imlp": 0.81,
            "mlp": 0.89,
            "lightgbm": 0.91,
        }
        await user.press("a")
        await user.until(lambda: re.search(r"model +bal.acc +est. energy\S* +time", user.text))

        assert "! 1 warning" in pages.top.text
        await user.press("exclamation_mark")
        [entry] = user.app.screen.prose.text.splitlines()
        assert "5 runs" in entry
        await user.press("escape", "W")
        assert "lightgbm has the lowest estimated energy" in user.app.screen.prose.text

        await user.press("escape")
        user.main.feeds.playback.seek(0)
        await user.sees("p plays, ] steps on")
        assert "Press r" not in user.text
        assert not pages.outcome.display
        assert "warning" not in pages.top.text


@pytest.mark.parametrize("size", [(80, 24), (120, 36)])
async def test_the_answer_is_that_of_the_command_line_and_is_whole(seeds_session, size, capsys):
    with open_sessions([seeds_session]) as sessions:
        print_results(sessions, "table")
    printed = capsys.readouterr().out.partition("Answer: ")[2].split()
    async with console(session=seeds_session, size=size) as user:
        await user.until(lambda: user.main.pages.outcome.text)
        assert user.main.pages.outcome.text.split() == printed
        await user.until(lambda: " ".join(printed) in " ".join(user.text.split()))
        names = [column.name for column in user.main.pages.results.columns]
        assert not [name for name in names if "netscore" in name]


def test_a_run_shows_only_the_warnings_that_bear_on_it():
    script = Script()
    first, second_split = script.dataset("price"), script.dataset("price")
    other = script.dataset("price-2")
    for model, dataset in (("imlp", first), ("imlp", second_split), ("mlp", other)):
        script.finished(model, dataset, 0, 0.8)
    summary = SimpleNamespace(name="price", task="regression")
    variants = [Variant(model, {}) for model in ("imlp", "lwf")]
    _, left_out = suited(variants, summary, ["all"], mixed=True)
    script.emit(ev.Warned.of, left_out)
    script.emit(ev.Warned.of, DatesIgnored("day"), None, first)
    script.emit(ev.Warned.of, NotSavable("mlp"))
    script.emit(ev.Warned.of, Busy(1.0, "run"), 1)
    script.emit(ev.Warned.of, IdleDrift("emulated", 20, 25))
    state = folded(script.events).at()
    shown = [
        [warning.kind for warning in state.warnings if applies_to(warning, run, state.history)]
        for run in state.results
    ]
    assert shown == [
        ["left-out", "data", "busy", "idle-drift"],
        ["left-out", "data", "idle-drift"],
        ["not-saved", "idle-drift"],
    ]


def test_every_curve_has_its_own_colour_and_a_place_in_the_legend():
    script = Script()
    dataset = script.dataset("one")
    for number in range(15):
        script.finished(f"model-{number:02}", dataset, 0, 0.5 + number / 50)
    state = folded(script.events).at()
    for legend, drawn in ((Size(200, 3), 8), (Size(50, 1), 4)):
        found = curves(state.results, state.results[0], state.history.variants, 40, legend)
        keys = {span.text: span.tone for line in found.legend for span in line if span.tone}
        assert len(found.legend) <= legend.height
        assert list(keys) == [f"■ model-{n:02}" for n in (0, *range(16 - drawn, 15))]
        assert sorted(keys.values()) == sorted({mark.tone for mark in found.accuracy.marks})
        assert f"{drawn} of 15 curves" in found.subject


async def test_a_notice_keeps_its_last_word_wherever_it_wraps():
    async with console(notifications=True) as user:
        for length in range(31, 37):
            user.app.clear_notifications()
            user.main.controllers.runs.prompts.tell(f"{'x' * length} w{length}")
            await user.sees(f"w{length}")


async def test_the_answer_names_the_starred_model_over_all_plans_and_in_any_metric():
    script = Script()
    one, two = script.dataset("one"), script.dataset("two", plan_id=2)
    for model, first, second in (("steady", 0.9, 0.7), ("lucky", 0.5, 0.8)):
        script.finished(model, one, 0, first)
        script.finished(model, two, 0, second)
    script.write(path := Path("plans.duckdb"))
    async with console(session=path, size=(120, 36)) as user:
        pages = user.main.pages
        await user.until(lambda: pages.outcome.text)
        await user.sees("> steady")
        await user.press("a")
        await user.until(lambda: re.search(r"steady +[★☆]", user.text))
        await user.press("B", *"log_loss", "enter")
        await user.until(lambda: "log loss" in pages.outcome.text)
        await user.until(lambda: re.search(r"model +log loss", user.text))
