"""The console with regression, alone and beside classification."""

from dataclasses import replace

from labconsole.power.settings import MeterSettings
from tests.session.written import write_both_tasks
from tests.tui.driving import console, preferences_of


async def test_each_task_has_its_own_columns_stars_and_charts(tmp_path):
    async with console(session=write_both_tasks(tmp_path / "s.duckdb"), size=(170, 50)) as user:
        await user.sees("3 of 3 runs")
        pane = user.main.pages.results
        cells = {c.name: [pane._cell(c, row).text for row in pane.table.rows] for c in pane.columns}
        assert cells["balanced_accuracy"] == ["0.700", "", ""]
        assert cells["r2"] == ["", "☆ 0.750", "-0.250"]
        assert cells["rmse"] == ["", "☆ 2,469", "3,704"]
        assert cells["membership_auc"] == ["0.625", "n/a", "n/a"]
        assert "membership_tpr" not in cells
        await user.press("4", "down")
        await user.sees("price: R squared by J")
        await user.press("3", "down")
        await user.sees("R squared by segment, cut at -1")


async def test_a_regression_dataset_has_a_preview_and_rules_out_classifiers():
    preferences = preferences_of(["diabetes"], ["linear"], MeterSettings("none"))
    async with console(preferences, size=(120, 70)) as user:
        user.main.pages.choose.highlight("models", "lwf")
        await user.sees("[-] lwf")
        await user.sees("Classification only.")
        user.main.controllers.choosing.take_plan(
            replace(preferences.choices.plan, models=("all",)), "a plan"
        )
        assert preferences.choices.plan.models == ("all",)
        user.main.controllers.choosing.tick(
            "models", "mlp"
        )  # which makes the others ordinary choices
        assert {"imlp", "lwf", "tabnet"} & set(preferences.choices.plan.models) == {"imlp"}
        user.main.pages.choose.highlight("datasets", "diabetes")
        await user.press("enter")
        await user.sees("Rows by target")
        assert "regression, since" in user.text
