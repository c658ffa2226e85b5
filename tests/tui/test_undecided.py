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
        await user.sees("Untick the other datasets?")
        await user.press("y")
        plan = choosing.choices.plan
        assert (plan.datasets, plan.data.order) == ((source,), "shuffled")
        assert (plan.models, plan.retrain) == (MODELS_FOR_FILES, RETRAINING_FOR_FILES)


async def test_running_asks_and_goes_on_with_the_answer():
    async with console(preferences_of([write_series()])) as user:
        await user.press("r")
        await user.sees("leaves a question open")
        await user.press("1")
        await user.finished(1)
        assert (user.statuses, user.results[0].row["protocol"]) == (["done"], "temporal")
