"""Opens the details of the results: the cost of serving, and one run in full."""

from functools import partial
from pathlib import Path

from labconsole.errors import LabError
from labconsole.options import declared_by
from labconsole.results.groups import compare_by
from labconsole.results.options import AdviceOptions
from labconsole.tui.controller import Controller
from labconsole.tui.results.rows import ResultRow
from labconsole.tui.results.serving_dialog import Serving, ServingDialog

_NO_SERVING = "No serving was measured. Press o, give Serve batch sizes such as 1,256, and run."


class ResultsController(Controller):
    def serving(self) -> None:
        def show(rows: list[Serving]) -> None:
            if not rows:
                raise LabError(_NO_SERVING)
            self.prompts.show(ServingDialog(rows))

        if (path := self.pages.session_in_view()) is None:
            raise LabError(_NO_SERVING)
        if self.feeds.measuring:
            self.prompts.tell("The figures come when this segment ends.")
        self.jobs.start(partial(self._read_serving, path), show)

    def rank_by(self) -> None:
        from labconsole.tui.dialogs.form import Form
        from labconsole.tui.dialogs.option_forms import option_field, option_values

        pane = self.pages.results
        [option] = (option for option in declared_by(AdviceOptions) if option.key == "metric")

        def read(texts: dict[str, str]) -> tuple[str | None]:
            typed = option_values([option], texts)["metric"]
            return (compare_by(pane.model.compared.runs, typed).metric,)

        form = Form("Rank by", {"": [option_field(option, pane.model.metric)]}, read, "")
        self.prompts.ask(form, lambda chosen: pane.rank_by(*chosen))

    def open(self, row: object) -> None:
        """Shows a run in full, or lists the runs behind a mean."""
        # Too slow to import before the first frame.
        from labconsole.session.live.totals import RunTotals
        from labconsole.tui.results.run_dialog import RunDialog, RunsDialog

        match row:
            case ResultRow() if len(row.results) > 1:
                self.prompts.ask(RunsDialog(row), self.open)
            case ResultRow():
                self.open(row.first)
            case RunTotals() if feed := self.feeds.current:
                dialog = RunDialog(row, feed.state())
                self.prompts.show(dialog)
                if row.serving and feed.path:
                    read = partial(self._read_serving, feed.path, row.run.queued.run_id)
                    self.jobs.start(read, dialog.show_serving)

    def _read_serving(self, path: Path, run_id: int | None = None) -> list[Serving]:
        with self.feeds.unmeasured():
            from labconsole.session.reading.reader import open_sessions

            where = "" if run_id is None else f"WHERE run_id = {run_id:d}"
            with open_sessions([path]) as sessions:
                sql = f"FROM serving {where} ORDER BY dataset, batch, joules_per_prediction"
                return list(sessions.query(sql).records())
