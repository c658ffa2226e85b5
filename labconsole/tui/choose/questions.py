"""Offers a newcomer some questions, and fills in the plan that answers each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from labconsole import text
from labconsole.data.options import READING_OPTIONS, DataOptions
from labconsole.data.sources import catalogue
from labconsole.experiment.plan.plan import Plan
from labconsole.learners.catalogue.groups import ALL, STUDY_MODELS
from labconsole.results.options import AdviceOptions
from labconsole.session.enums import Status
from labconsole.tui.choose.choices import Choices
from labconsole.tui.controller import Controller
from labconsole.tui.dialogs.menu import Menu, MenuItem

if TYPE_CHECKING:
    from labconsole.session.events import Event
    from labconsole.session.live.totals import RunTotals
    from labconsole.tui.choose.controller import ChooseController
    from labconsole.tui.compare.controller import CompareController
    from labconsole.tui.pages import Pages
    from labconsole.tui.power.controller import MeterController
    from labconsole.tui.results.advice import AdviceController
    from labconsole.tui.services import Services
    from labconsole.tui.sessions.playback import PlaybackController

_QUICK_MODELS = ("lightgbm", "imlp", "mlp")
_BASELINES = {"classification": "majority", "regression": "mean"}
_POLICIES = ("always", "growth:0.3", "drift", "once")
_SUGGESTED_PREDICTIONS = 10_000
_TOAST_SECONDS = 8


class QuestionsController(Controller):
    def __init__(
        self,
        services: Services,
        pages: Pages,
        choosing: ChooseController,
        meter: MeterController,
        advice: AdviceController,
        playback: PlaybackController,
    ) -> None:
        super().__init__(services, pages)
        self._choosing, self._meter = choosing, meter
        self._services, self._advice, self._playback = services, advice, playback
        self._advise_on: str | None = None  # the dataset whose runs end in advice
        self._earlier: set[str] = set()  # the runs from before that question

    def ask(self) -> None:
        self._menu(
            "What do you want to find out?",
            MenuItem(
                "Reproduce the study",
                "Does a network that learns a segment at a time save energy over models that are "
                "retrained? Fills in the study's protocol and models. Its datasets need a "
                "download, and there is a version that needs none.",
                self._study,
            ),
            MenuItem(
                "Update or retrain on my timestamped file",
                "Pick a file and confirm its time column and target. A model that updates then "
                "meets LightGBM under four retraining policies, and the advice says which costs "
                "least in a year. A built-in stream can stand in for the file.",
                self._update_or_retrain,
            ),
            MenuItem(
                "Compare two commands",
                "Type two shell commands. They run in shuffled rounds, as in `labconsole compare`, "
                "and the verdict says which uses less energy and how sure that is.",
                self._comparing.ask,
            ),
            MenuItem(
                "Check my meter",
                "Switches a known load on and off for about half a minute, and finds swapped or "
                "dead channels, the lag and the shortest phase that can be trusted. Without a "
                "meter it checks the estimate.",
                self._meter.check,
            ),
        )

    def follow(self, news: Sequence[Event]) -> None:
        """Goes on to the advice when the runs of that question have ended."""
        if not news:  # so it is before the first frame, which must not wait for the import
            return
        from labconsole.session.events import QueueEmptied

        if not any(isinstance(event, QueueEmptied) for event in news):
            return
        self.pages.choose.set_choices(self._choosing.choices)  # a dataset may have been fetched
        runs = [
            run
            for run in self._runs()
            if run.run.dataset and run.run.dataset.source == self._advise_on
            if run.status == Status.DONE and run.serving and run.run.queued.uid not in self._earlier
        ]
        if not runs:
            return
        self._advise_on = None
        why = "The runs have ended. Put in your own figures, or press Enter for these."
        self._advice.suggest(
            AdviceOptions(predictions_per_day=_SUGGESTED_PREDICTIONS), why, runs[0].run.dataset_name
        )
        if self.in_live_lab() and not self.pages.typing:
            self._advice.ask()
        else:
            self.prompts.tell("The runs have ended. A in the lab gives the advice.")

    @cached_property
    def _comparing(self) -> CompareController:
        from labconsole.tui.compare.controller import CompareController

        return CompareController(self._services, self.pages, self._meter, self._playback)

    def _runs(self) -> Sequence[RunTotals]:
        return self.feeds.live.state().results if self.feeds.live else []

    def _menu(self, heading: str, *items: MenuItem) -> None:
        self.prompts.ask(Menu(heading, items), lambda item: item.go())

    def _fill_in(self, plan: Plan, then: str) -> None:
        self._advise_on = None
        self._choosing.set_choices(Choices(plan))
        self.pages.choose.reveal_choices()
        runs = text.plural(self.pages.choose.run_count, "run")
        self.prompts.tell(f"Press r to start {runs}. {then}", seconds=_TOAST_SECONDS)

    def _study(self) -> None:
        current, models = self._choosing.choices.plan, len(STUDY_MODELS)
        tasks = [entry for entry in catalogue.entries() if entry.task_id]
        here = [entry.name for entry in tasks if entry.cached]
        missing = len(tasks) - len(here)
        stand_in = "digits is built in. It is not among the study's tasks, so the figures differ."
        ranked = "Then w writes the report."
        published = "Then w writes the report, with the published figures beside yours."

        def item(title: str, about: str, plan: Plan, then: str) -> MenuItem:
            return MenuItem(title, about, partial(self._fill_in, plan, then))

        items = [
            item(
                "A quick look: 3 of its models on digits · no download",
                f"IMLP against the retrained MLP and LightGBM. {stand_in}",
                _study_plan(current, ["digits"], _QUICK_MODELS),
                ranked,
            ),
            item(
                f"All {models} models on digits · no download",
                f"The study's protocol and models, in minutes. {stand_in}",
                _study_plan(current, ["digits"]),
                ranked,
            ),
            item(
                f"The whole study: {len(tasks)} tasks · "
                + (f"downloads {missing} of them" if missing else "no download"),
                f"All {models} models on every task. Expect many hours; you can quit, and resume "
                "later."
                + (
                    " The tasks come from OpenML before the first run, and are kept."
                    if missing
                    else ""
                ),
                _study_plan(current, [catalogue.SUITE_NAME]),
                published,
            ),
        ]
        if here and missing:
            title = f"What you have fetched: {text.plural(len(here), 'task')} · no download"
            about = f"All {models} models on each task that has no ↓ in the list of datasets."
            items.append(item(title, about, _study_plan(current, here), published))
        self._menu("Reproduce the study", *items)

    def _update_or_retrain(self) -> None:
        self._menu(
            "Update or retrain?",
            MenuItem(
                "On a file of mine",
                "A table with a row for each event, such as a CSV, Parquet or Excel file. Without "
                "a column of dates or times, its rows are taken to be in time order.",
                partial(self._choosing.pick_file, "Your timestamped file", self._guess),
            ),
            MenuItem(
                "On the built-in stream drift",
                "Generated rows, not real data: three classes whose centres move as time passes.",
                partial(
                    self._plan_advice, "drift", DataOptions(protocol="temporal"), "classification"
                ),
            ),
        )

    def _guess(self, source: str) -> None:
        from labconsole.tui.choose.dataset_dialog import TimedDatasetDialog

        # How files are read may have been set for this one. The rest was set for other columns.
        current = self._choosing.choices.plan.data
        given = DataOptions(
            **{name: getattr(current, name) for name in (*READING_OPTIONS, "date_order")}
        )
        dialog = TimedDatasetDialog(source, given, self.jobs, self.feeds.unmeasured)

        def use(picked: DataOptions) -> None:
            assert dialog.summary
            self._plan_advice(source, picked, dialog.summary.task)

        self.prompts.ask(dialog, use)

    def _plan_advice(self, source: str, data: DataOptions, task: str) -> None:
        plan = _update_or_retrain_plan(self._choosing.choices.plan, source, data, task)
        late = "If labels come late, first set Labelled at or Label delay under o."
        self._fill_in(plan, f"The advice on {Path(source).name} follows them. {late}")
        self._advise_on, self._earlier = source, {run.run.queued.uid for run in self._runs()}


def _study_plan(current: Plan, datasets: Sequence[str], models: Sequence[str] = (ALL,)) -> Plan:
    """The study's protocol is the default one."""
    return replace(_on_this_machine(current), datasets=tuple(datasets), models=tuple(models))


def _update_or_retrain_plan(current: Plan, source: str, data: DataOptions, task: str) -> Plan:
    """Serving is measured, since the advice is for a year of training and predicting."""
    return replace(
        _on_this_machine(current),
        datasets=(source,),
        data=replace(data, target=None),
        targets={source: data.target} if data.target else {},
        models=("lightgbm-lean", "imlp-lean", _BASELINES[task], "last-label"),
        retrain=_POLICIES,
        serve=(1,),
    )


def _on_this_machine(current: Plan) -> Plan:
    kept = (
        "meter",
        "idle",
        "device",
        "cluster",
        "workers",
        "session",
        "save_models",
        "save_predictions",
        "tuning_dir",
    )
    return Plan(**{name: getattr(current, name) for name in kept})
