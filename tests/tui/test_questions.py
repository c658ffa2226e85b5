"""From the first screen to a plan or an answer. `pytest --snapshot-update` renews the screens."""

import re
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from labconsole.data.sources.openml_cache import task_file
from labconsole.experiment.plan.plan import Plan
from labconsole.learners import registry
from labconsole.power.settings import MeterSettings
from labconsole.results.command_rows import ComparisonRow
from labconsole.results.command_table import findings
from labconsole.session import events
from labconsole.session.files import list_sessions
from labconsole.statistics.intervals import Interval, verdict_of
from labconsole.tui.choose.choices import FIRST_PLAN, Choices
from labconsole.tui.choose.preferences import Preferences
from labconsole.tui.power.check_dialog import MeterCheckDialog
from labconsole.tui.sessions.resume import _Backlog
from tests.support import column
from tests.tui.driving import console

NO_METER = MeterSettings("none")


class TextFile(SingleFileSnapshotExtension):
    _file_extension = "txt"
    _write_mode = WriteMode.TEXT


async def still(user, selector):
    """The text of one widget, once it has stopped changing."""
    seen = []
    while len(seen) < 3 or len(set(seen[-3:])) > 1:
        await user.pilot.pause()
        x, y, width, height = user.app.screen.query_one(selector).region
        seen.append("\n".join(row[x : x + width] for row in user.text.split("\n")[y : y + height]))
    return seen[-1]


async def test_the_first_screen_leads_to_the_study(monkeypatch, snapshot):
    names = ("lightgbm-lean", "tabm", "imlp", "imlp-lean")
    absent = replace(registry.model_info("tabm"), package="not_installed")
    monkeypatch.setitem(registry._BUILT_IN, "tabm", absent)
    monkeypatch.setattr(registry, "list_models", lambda: list(map(registry.model_info, names)))
    task_file(146820).parent.mkdir(parents=True)
    task_file(146820).write_bytes(b"PAR1")
    async with console(Preferences(Choices(replace(FIRST_PLAN, meter=NO_METER)))) as user:
        screens = [await still(user, "#choose")]
        await user.press("pagedown", "down", "tab", "1", "end")
        assert user.app.focused.id == "models"
        screens.append(await still(user, "#choose"))
        await user.press("space")
        assert ".[networks]" in await user.refusal()
        await user.press("up")
        assert user.app.focused.current.name == "lightgbm-lean"  # past the heading

        for keys in (["o"], ["pagedown"], ["escape", "g"], ["3"], ["escape", "g", "1"]):
            await user.press(*keys)
            screens.append(await still(user, "#frame"))
        await user.press("2")
        assert user.main.controllers.choosing.choices.to_run() == Plan(
            ("digits",), ("all",), meter=NO_METER
        )
        await user.sees("Start 15 runs")
        for key, datasets in (("3", ("tabzilla",)), ("4", ("wilt",))):
            await user.press("g", "1", key)
            assert user.main.controllers.choosing.choices.plan.datasets == datasets
    assert "\n\n".join(screens) + "\n" == snapshot(extension_class=TextFile)


@pytest.mark.parametrize(
    ("ratio", "said"),
    [
        ((0.13, 0.105, 0.16), "uses 87.0% less energy than #1 (84.0% to 89.5%)."),
        ((1.2, 1.1, 1.3), "uses 20.0% more energy than #1 (10.0% to 30.0%)."),
        ((6.714, 5.458, 8.259), "uses 6.71 times the energy of #1 (5.46 to 8.26)."),
        ((1.1, 0.9, 2.5), "cannot be told from #1 (10.0% less to 2.50 times as much)."),
    ],
)
def test_a_verdict_is_a_plain_sentence(ratio, said):
    first = ComparisonRow(*[None] * len(ComparisonRow._fields))
    figures = dict(zip(("ratio", "ratio_low", "ratio_high"), ratio, strict=True))
    second = first._replace(**figures, verdict=verdict_of(Interval(*ratio)))
    [sentence] = findings([first, second])
    assert sentence.startswith(f"#2 {said}")


@pytest.mark.parametrize("size", [(120, 36), (80, 24)])
async def test_compared_commands_play_back_by_name_and_without_scores(labconsole, size):
    names = ("--name", "old", "--name", "new", "--meter", "estimate", "--session", "c.duckdb")
    labconsole("compare", "true", "exit 0", "--repeats", 3, *names)
    async with console(session=Path("c.duckdb"), size=size) as user:
        await user.sees("4 Results · means of 2 commands")
        await user.press("a")
        await user.sees("4 Results · 6 runs")
        await user.press("4", "S", "v", "a")
        await user.sees("means of 2 commands")
        assert {row.label for row in user.main.pages.results.table.rows} == {"old", "new"}
        assert "energy 95%" in user.text
        assert not re.search("bal.acc|ccuracy|v: ", user.text)


async def test_commands_are_compared_or_stopped_and_the_meter_is_checked():
    async def compare(first, second, **more):
        await user.press("g", "3")
        for key, value in {"first": first, "second": second, "repeats": "3", **more}.items():
            user.app.screen.inputs[key].value = value
        await user.press("enter")

    async with console() as user:
        await compare("true", " ")
        assert "Give both commands" in user.text
        await user.press("escape")

        await compare("echo >> first", "echo >> second # --password hunter2")
        await user.sees("Play it back")
        assert [Path(name).read_text() for name in ("first", "second")] == ["\n" * 4] * 2
        [path] = list_sessions()
        assert column(path, "SELECT status FROM results") == ["done"] * 6
        assert user.app.screen.prose.text.startswith(("#2 uses", "#2 cannot be", "#2 gets no"))
        assert "estimated, not measured" in user.text
        assert "hunter2" in user.app.screen.notes.text
        assert "hunter2" not in str(column(path, "SELECT model || variant FROM results"))
        await user.press("escape")

        await compare(*["echo $$ > pid; exec sleep 600"] * 2, warmup="0")
        await user.until(lambda: Path("pid").exists() and Path("pid").read_text())
        await user.press("escape")
        await user.settled()
        assert not psutil.pid_exists(int(Path("pid").read_text()))
        [stopped] = set(list_sessions()) - {path}
        assert column(stopped, "SELECT status FROM results") == ["interrupted"]

        await user.press("g", "4")
        assert isinstance(user.app.screen, MeterCheckDialog)
        await user.press("escape")
        await user.settled()

        # The offer to resume comes late, when a plan is loading already.
        backlog = _Backlog(path, False, [("queued", "knn", "knn", None)], ())
        live = user.main.feeds.live
        live.say("Loading…")
        live.poll()
        user.main.controllers.resuming._offer(backlog)
        assert user.main.is_active
        live._listen(events.QueueEmptied())
        live.poll()
        user.main.controllers.resuming._offer(backlog)
        await user.sees("Resume the last session?")
