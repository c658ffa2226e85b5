"""The console deploys from its results and its advice, and plays a deployment's session back."""

from labconsole import Deployment
from tests.deployment.shop import BY_DAY, HALF, backtest, orders, rows_of
from tests.tui.driving import console


async def test_deploy_and_open_the_updates(tmp_path):
    table = orders(change=99).drop(columns="known")
    options = *BY_DAY, "--models", "linear,majority", "--serve", "1"
    session = backtest(rows_of(table, 0, HALF), tmp_path / "shop.duckdb", *options)
    async with console(session=session, size=(120, 40)) as user:
        await user.sees("linear")
        await user.press("D", "enter")
        await user.sees("labconsole predict shop-deployed FILE")
        await user.press("escape", "A")
        user.app.screen.inputs["predictions_per_day"].value = "1000"
        await user.press("enter")
        await user.sees("Deploy  D")
        await user.press("D")
        assert user.app.screen.inputs["model"].value == "linear"
        await user.press("enter")
        assert "exists already" in await user.refusal()

    deployment = Deployment("shop-deployed")
    assert deployment.status().terms.variant == "linear"
    for day in (HALF, HALF + 1):
        deployment.update(rows_of(table, day), meter="estimate")
    async with console(session=deployment.session, size=(120, 40)) as user:
        await user.sees("shop (deployed)")
        [row] = user.main.pages.results.table.rows
        assert row.first.row["segments"] == 2
