"""The console asks what a file leaves open."""

from dataclasses import replace
from pathlib import Path

from labconsole.experiment.plan.defaults import MODELS_FOR_FILES, RETRAINING_FOR_FILES
from labconsole.tui.choose.choices import FIRST_PLAN, Choices
from labconsole.tui.choose.preferences import Preferences
from tests.tui.driving import ESTIMATE, console, preferences_of


def write_series():
    rows = (f"{row * 37 % 101},{row // 20 % 2}" for row in range(300))
    Path("series.csv").write_text("\n".join(["x,state", *rows]))
    return str(Path("series.csv").absolute())


async def test_the_preview_asks_and_the_file_gets_its_default_models():
    source = write_series()
    async with console(Preferences(Choices(replace(FIRST_PLAN, meter=ESTIMATE)))) as user:
        choosing = user.main.controllers.choosing
        choosing.open("datasets", source)
        await user.sees("leaves a question open")
        await user.press("2")
        await user.until(lambda: getattr(user.app.screen, "summary", None))
        await user.press("u")
        await user.until(lambda: source in choosing.choices.plan.datasets)
        plan = choosing.choices.to_run()
        assert (plan.per_dataset, plan.data.order) == ({source: {"order": "shuffled"}}, None)
        assert (plan.models, plan.retrain) == (MODELS_FOR_FILES, RETRAINING_FOR_FILES)


def test_an_answer_is_remembered_for_its_own_file_alone():
    source = write_series()
    choices = Choices().toggled("datasets", source).with_options_for(source, {"drop": ("x",)})
    Preferences(choices).save()
    choices = Preferences.load().choices
    assert [choices.options_for(name).drop for name in (source, "digits")] == [("x",), ()]
    assert "--drop x" in choices.toggled("datasets", "digits").command_line()
    assert not choices.toggled("datasets", source).to_run().per_dataset


async def test_running_asks_and_goes_on_with_the_answer():
    async with console(preferences_of([write_series()])) as user:
        await user.press("r")
        await user.sees("leaves a question open")
        await user.press("1")
        await user.finished(1)
        assert (user.statuses, user.results[0].row["protocol"]) == (["done"], "temporal")
