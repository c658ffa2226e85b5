from pathlib import Path

import pytest

from labconsole.session.reading.reader import open_sessions
from labconsole.tui.choose.preferences import Preferences
from labconsole.tui.sql.ready_queries import READY_QUERIES
from tests.session.written import write_both_tasks
from tests.tui.driving import console, preferences_of
from tests.tui.gated import GATED

ENDLESS = "select count(*) from range(1000000000000) as r(n) where hash(n) = 1"


async def ask(user, sql):
    user.main.pages.sql.editor.text = sql
    await user.press("f5")


def test_every_ready_query_has_rows_and_labels_its_joules(comparison):
    both_tasks = write_both_tasks(Path("both.duckdb"))
    with open_sessions([comparison]) as plain, open_sessions([both_tasks]) as mixed:
        for name, sql in READY_QUERIES.items():
            result = (mixed if name in ("Regression", "Leakage") else plain).query(sql)
            assert result.rows
            assert ("joules" in sql) == ("energy_source" in result.columns)


async def test_queries_are_capped_read_only_cancellable_and_remembered(comparison):
    before = comparison.read_bytes()
    async with console(size=(120, 40)) as user:
        await user.press("f3")
        await user.sees("all sessions")
        await ask(
            user, 'select dataset as "[/x]", 0.004::double, null from results limit 4 offset 3'
        )
        await user.sees("0.004000")
        assert user.text.count("[/x]") >= 5
        await ask(user, "select * from power")
        await user.sees("only the first 1,000")
        await ask(user, "drop table runs")
        await user.sees("read-only. Only queries")
        await ask(user, "select nothing from results")
        await user.sees("The query failed")
        await ask(user, ENDLESS)
        await user.until(lambda: user.main.pages.sql._request.sessions)
        await user.press("escape")
        await user.sees("Cancelled.")
        await user.settled()

        sql = user.main.pages.sql
        sql.library_tab.pick("schema")
        await user.sees("run_id integer")
        sql.library_tab.pick("history")
        await user.sees("drop table runs")
        sql.snippets.focus()
        await user.press("end", "enter")
        assert sql.editor.text == Preferences.load().queries[-1]
        await user.press("f5")
        await user.sees("0.004000")
        await user.press("tab", "e")
        assert Path("sessions-query.csv").read_text().splitlines()[1] == "[/x],0.004,"
        await user.press("f6", "f5")
        await user.sees("Nothing is recorded yet")
        await user.press("escape")
        assert user.main.pages.current == "lab"
    assert comparison.read_bytes() == before


@pytest.mark.parametrize("patient", [True, False])
async def test_a_query_on_the_live_session_waits_for_the_segment_unless_asked_twice(gate, patient):
    async with console(preferences_of(models=[GATED]), size=(120, 40)) as user:
        await user.press("r")
        await user.sees("epoch 5")
        await user.press("f3")
        await ask(user, "select 'runs: ' || count(*) from queue")
        await user.sees("Waiting for the segment to end")
        if patient:
            gate.release()
        else:
            await user.press("f5")
        await user.sees("runs: 1")
