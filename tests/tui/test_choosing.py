"""Files, targets, settings, options and plans."""

import re
import shlex
from pathlib import Path

from labconsole.conditions import rules_key
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.plan.plan_file import read_plan, write_plan
from labconsole.experiment.runner.preparing import prepare
from labconsole.tui.choose.preferences import Preferences
from labconsole.tui.keys import Command
from tests.tui.driving import ESTIMATE, assert_agrees_with_sql, console, preferences_of


def write_table(path):
    path.parent.mkdir(exist_ok=True)
    rows = (f"{'[b]' if row % 4 else '<script>'},{row % 4},{row * 0.37}" for row in range(200))
    path.write_text("\n".join(['[/x],"distance, km",amount', *rows]))


async def test_a_picked_file_is_previewed_given_a_target_and_run_beside_digits():
    write_table(Path("data/[red].csv"))
    async with console(size=(120, 40)) as user:
        await user.press("f")
        await user.sees("data/")
        await user.press("enter")
        await user.sees("[red].csv")
        await user.press("enter")
        await user.sees("( ) [/x]")
        assert "amount" in user.app.screen.prose.text  # the last column is continuous
        dialog = user.app.screen
        assert dialog.summary.task == "regression"
        await user.press("k")
        await user.until(lambda: "classes" in dialog.prose.text)
        await user.press("k", "home", "enter")
        await user.sees("[/x], 2 classes")
        preview = user.app.screen.prose.text
        for fact in ("200 rows", "[/x], 2 classes", "1 segment", "<script>", "75.0% 150"):
            assert fact in preview
        await user.press("u")
        await user.sees("[x] [red].csv")
        plain = user.main.controllers.choosing.choices
        await user.press("enter")
        await user.sees("( ) amount")
        await user.press("end", "t", "u")
        await user.sees("Untick the other datasets?")
        await user.press("y")
        plan = user.main.controllers.choosing.choices.plan
        assert (plan.data.time, plan.datasets) == ("amount", plain.plan.datasets[1:])
        user.main.controllers.choosing.set_choices(plain)

        await user.press("l")
        assert f"{Path('data/[red].csv').absolute()}=[/x]" in shlex.split(
            user.app.screen.prose.text
        )
        await user.press("escape")
        await user.press("r")
        await user.finished(2)
        assert [result.run.dataset_name for result in user.results] == ["digits", "[red]"]
        assert user.statuses == ["done", "done"]


async def test_settings_make_variants_and_options_reach_the_runs_and_are_remembered():
    async with console(size=(120, 40)) as user:
        await user.press("slash")
        await user.type("decision-tree")
        await user.press("enter", "enter")
        depth = user.app.screen.inputs["max_depth"]
        depth.value = "2,deep"
        await user.press("enter")
        assert "max_depth cannot be 'deep'" in user.app.screen.note.text
        depth.value = "2, 4"
        await user.press("enter", "o")
        await user.type("one")
        await user.press("enter")
        assert "Seeds cannot be 'one'" in user.text
        await user.type("3,4")
        await user.press("down", "right", "right")
        while user.app.focused is not user.app.screen.inputs["decision"]:
            await user.press("down")
        await user.press("right", "enter")
        await user.sees("Start 4 runs")
        assert Preferences.load().choices == user.main.controllers.choosing.choices

        await user.pilot.click("#summary", offset=(10, 3))
        await user.finished(4)
        means = user.main.pages.results.table.rows
        assert [len(row.results) for row in means] == [2, 2]
        assert {rules_key(row.first.conditions).partition(" | protocol")[0] for row in means} == {
            "row_order=original | preprocess=stream | decision=balanced"
        }
        await user.sees("max_depth=4")


async def test_a_plan_is_saved_and_opened_and_its_code_is_never_imported_unasked():
    Path("stranger.py").write_text("open('imported', 'w').close()")
    theirs = Plan(
        ("drift",), ("stranger:Model",), settings={"stranger:Model.a": (1,)}, meter=ESTIMATE
    )
    write_plan(theirs, "theirs.toml")
    Path("broken.toml").write_text("modles = 3")
    async with console(preferences_of(seeds=(5, 6))) as user:
        mine = user.main.controllers.choosing.choices.plan
        await user.press("ctrl+s", "enter")
        assert read_plan("plan.toml") == mine
        await user.press("ctrl+s", "enter")
        await user.sees("Replace the file?")
        await user.press("n")

        async def open_plan(name):
            await user.press("ctrl+o")
            await user.type(name)
            await user.press("enter")

        await open_plan("brok")
        assert "Did you mean 'models'" in await user.refusal()
        for answer, expected in (("n", mine), ("y", theirs)):
            await open_plan("theirs.toml")
            await user.sees("Trust this code?")
            await user.press(answer)
            assert user.main.controllers.choosing.choices.plan == expected
        await open_plan("plan.toml")
        await user.until(lambda: user.main.controllers.choosing.choices.plan == mine)
    assert not Path("imported").exists()


async def test_the_search_finds_tasks_and_adds_what_is_typed():
    async with console() as user:
        await user.press("slash")
        await user.type("phon")
        await user.press("down")
        await user.pilot.click("#datasets", offset=(1, 1))
        for typed in ("openml:31", "sklearn.naive_bayes:GaussianNB", "phonemee"):
            await user.press("slash")
            await user.type(typed)
            await user.press("enter")
            if typed == "phonemee":
                assert "Did you mean 'phoneme'" in await user.refusal()
            await user.settled()
        plan = user.main.controllers.choosing.choices.plan
        assert plan.datasets == ("digits", "phoneme", "openml:31")
        assert plan.models == ("decision-tree", "sklearn.naive_bayes:GaussianNB")


async def test_help_palette_theme_and_enlarging():
    async with console() as user:
        await user.press("question_mark")
        assert "Tick a dataset" in user.text
        await user.press("escape", "ctrl+p")
        await user.sees("Choose: Options")
        await user.type("theme")
        await user.until(lambda: "View: Theme" in user.text and "Choose: Options" not in user.text)
        await user.press("enter")
        await user.until(lambda: Preferences.load().theme == "lab-light")
        for key, pane in enumerate(("choose", "power", "progress", "results"), 1):
            await user.press(str(key), "z")
            await user.until(
                lambda pane=pane: user.main.query_one(f"#{pane}").outer_size == (80, 22)
            )
            assert "estimate 10 Hz" in user.text
            await user.press("escape")
        await user.press("b")
        assert "Datasets" not in user.text


async def test_a_timestamped_file_goes_from_the_question_to_advice(labconsole, monkeypatch):
    monkeypatch.setattr("labconsole.experiment.streaming.serving.LEAST_ROUND_SECONDS", 0.02)
    rows = (
        f"2024-01-{1 + row // 40:02d} 12:00,{'ab'[row % 7 > 3]},{row % 7}" for row in range(320)
    )
    Path("sales.csv").write_text("\n".join(["when,label,x", *rows]))
    async with console(preferences_of(device="cpu"), size=(200, 60)) as user:
        await user.press("g", "2", "1")
        await user.sees("sales.csv")
        await user.press("enter")
        await user.sees("Guessed: the time column 'when' and the target 'label'")
        await user.sees("8 segments of 40 rows;")
        await user.press("p", "p", "p")
        await user.sees("8 segments of 40 rows, by day")
        await user.press("u")
        await user.sees("Start 7 runs")
        choices = user.main.controllers.choosing.choices
        jobs = prepare(choices.to_run(), lambda *_: None).jobs
        assert {job.run.model for job in jobs} >= {"imlp-lean", "lightgbm-lean", "majority"}
        assert (len(jobs), jobs[0].stream.summary.target, choices.plan.serve) == (7, "label", (1,))

        user.main.controllers.choosing.set_choices(
            choices.changed(models=("decision-tree", "majority"))
        )
        await user.press("o")
        typed = {"retrain": "every:2", "delay": "1", "names": "decision-tree=mine"}
        for key, value in typed.items():
            user.app.screen.inputs[key].value = value
        await user.press("enter", "r")
        await user.sees("Put in your own figures")
        assert user.app.screen.inputs["at_least"].value == ""
        await user.press("escape")
        await user.finished(2)
        assert_agrees_with_sql(user.results, user.main.feeds.live.path)

        progress = user.main.pages.progress
        await user.until(lambda: "mine (retrain=every:2) 4◆" in progress.legend.text)
        [fits] = [mark for mark in progress.energy.figure.marks if mark.marker == "◆"]
        assert [segment for segment, _ in fits.points] == [2, 4, 6, 8]
        first_scored = {mark.points[0][0] for mark in progress.accuracy.figure.marks[:2]}
        assert first_scored == {3}

        await user.press("4", "enter")
        await user.sees("serving 1 at a time")
        assert re.search(r"1 · 2024-01-01 +n/a +n/a", user.text)
        await user.press("escape", "V")
        await user.sees("99th percentile")
        await user.press("escape", "A")
        await user.type("")
        await user.press("enter")
        assert "Give the predictions a day" in user.text
        await user.type("1000")
        user.app.screen.inputs["at_least"].value = "0.9"
        user.app.screen.inputs["metric"].value = "log_loss"
        await user.press("enter")
        assert "A lower log_loss is better" in user.text
        user.app.screen.inputs["metric"].value = ""
        asked = {"at_least": "0.9", "predictions_per_day": "1000", "current": "majority"}
        for key, value in asked.items():
            user.app.screen.inputs[key].value = value
        await user.press("enter")
        await user.sees("Switch from majority")
        [advice] = user.app.screen.advice
        path = user.main.feeds.live.path
    assert advice.recommended.label == "mine (retrain=every:2)"
    flags = (f"--{key.replace('_', '-')}={value}" for key, value in asked.items())
    printed = labconsole("advise", path, "--verbose", *flags).out
    for sentence in (*advice.sentences, *advice.assumptions):
        assert sentence in " ".join(printed.split())


async def test_every_command_has_a_handler():
    async with console(preferences_of()) as user:
        assert set(user.main.controllers.handlers()) == set(Command)
    assert len(Command.__members__) == len(Command)  # two equal lines would become one member
