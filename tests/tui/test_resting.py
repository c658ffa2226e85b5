"""An idle console records nothing, and the sessions page finds what it recorded."""

import asyncio
import shutil
from pathlib import Path

import duckdb

from labconsole.power import turns
from labconsole.power.settings import MeterSettings
from labconsole.session.catalogue import remember
from labconsole.session.files import list_sessions, wal_path
from tests.support import column
from tests.tui.driving import assert_agrees_with_sql, console, preferences_of

JOULES = "SELECT joules FROM results ORDER BY run_id"


async def test_an_idle_console_closes_its_file_and_the_next_plan_goes_on_in_it():
    async with console(preferences_of(meter=MeterSettings("emulated"), idle=0.1)) as driver:
        await driver.press("r")
        await driver.finished(1)
        live = driver.main.feeds.live
        await driver.until(lambda: not live.recording and not wal_path(live.path).exists())
        at_rest, idle_from = live.path.stat(), live.now_us
        await asyncio.sleep(1.5)
        idle_to = live.now_us
        assert live.path.stat().st_mtime_ns == at_rest.st_mtime_ns
        # A sample that is still on its way when the next plan starts is rightly stored.
        await driver.until(
            lambda: max(buffer.end_us for buffer in live.samples.values()) > idle_to + 100_000
        )
        assert not turns._places()
        duckdb.connect(live.path, read_only=True).close()  # No lock keeps a plain client out.
        await driver.press("r")
        await driver.finished(2)
        results = driver.results
    [path] = list_sessions()
    assert_agrees_with_sql(results, path)
    assert column(
        path, f"SELECT count(*) FROM samples WHERE t_us BETWEEN {idle_from} AND {idle_to}"
    ) == [0]
    assert column(path, "SELECT min(coverage) FROM phases") == [1]
    assert None not in column(path, JOULES)


async def test_a_file_that_was_moved_at_rest_is_left_alone():
    async with console() as driver:
        await driver.press("r")
        await driver.finished(1)
        live = driver.main.feeds.live
        await driver.until(lambda: not live.recording and not wal_path(live.path).exists())
        live.path.rename("kept.duckdb")
        await driver.press("r")
        await driver.until(list_sessions)
        await driver.settled()
        await driver.finished(1)
    assert [len(column(path, JOULES)) for path in (*list_sessions(), "kept.duckdb")] == [1, 1]


async def test_seeds_are_added_to_the_session_in_view():
    async with console() as driver:
        await driver.press("r")
        await driver.finished(1)
        await driver.press("N")
        await driver.sees("Add seeds")
        await driver.type("42, 7")
        await driver.press("enter")
        await driver.finished(2)
    [path] = list_sessions()
    assert column(path, "SELECT seed FROM results WHERE status = 'done' ORDER BY run_id") == [42, 7]


async def test_the_sessions_page_searches_every_folder(comparison, seeds_session):
    Path("far").mkdir()
    remember(Path(shutil.copy(seeds_session, "far/away.duckdb")))
    async with console() as driver:
        await driver.press("f4")
        page = driver.main.pages.sessions
        await driver.until(lambda: [row.state for row in page.files.rows] == ["finished"] * 2)
        await driver.press("slash")
        await driver.type("AWAY finished")
        assert [row.path.name for row in page.files.rows] == ["away.duckdb"]
        await driver.press("enter", "enter")
        await driver.until(lambda: driver.main.feeds.playback)
        assert driver.main.feeds.playback.path.name == "away.duckdb"
