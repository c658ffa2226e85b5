"""A resume reads the stored state of a session through `read_session`."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from labconsole.data.loading import load_stream
from labconsole.data.options import TimeRules
from labconsole.data.streams.stream import Stream
from labconsole.errors import LabError
from labconsole.experiment.plan.loading import data_options_for
from labconsole.experiment.plan.options import data_options_from
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.plan.plan_file import plan_from_toml
from labconsole.experiment.streaming.checkpoints import FinishedSegment
from labconsole.progress import Progress
from labconsole.session.events import ConditionSet, DatasetAdded, PlanAdded, RunQueued, Stored
from labconsole.session.reading.playback import read_events
from labconsole.session.reading.reader import Sessions, open_sessions
from labconsole.session.writing.start import Bookmark, bookmark_of


@dataclass(frozen=True)
class StoredSession:
    path: Path
    events: list[Stored]
    runs: dict[int, RunQueued]
    rows: dict[int, dict[str, Any]]  # by run: its row of `queue`, and its joules
    conditions: dict[int, dict[str, str]]  # by run, as they were stored
    datasets: dict[int | None, DatasetAdded]
    plans: dict[int, Plan]
    finished: dict[int, list[FinishedSegment]]
    bookmark: Bookmark
    last_source: str | None  # of the meter on this machine
    idle_watts: dict[str, float]  # the last idle level, by energy source

    def dataset_of(self, run: RunQueued) -> DatasetAdded:
        dataset = self.datasets.get(run.dataset_id)
        if dataset is None or dataset.plan_id not in self.plans:
            raise LabError(
                f"{self.path} is damaged: run {run.run_id} has no plan or no dataset. "
                "Copy it again, whole."
            )
        return dataset

    def load(self, dataset: DatasetAdded, progress: Progress, /, **reading: Any) -> Stream:
        """Load the dataset's stream again, and refuse it if it has changed.

        The options in `reading` are used only if the plan's no longer give the same rows.
        """
        then = json.loads(dataset.summary)
        options = data_options_for(self.plans[dataset.plan_id], dataset.source)
        decided = data_options_from(then.get("decided", {}))
        options = replace(replace(options, **decided), preprocess=dataset.preprocess)
        unstated = TimeRules.WHOLE_TIMES if "labelled_at" in then else TimeRules.FIRST
        options = replace(options, time_rules=then.get("time_rules", unstated))
        progress(f"Loading {dataset.dataset}", None)

        def load(**changes: Any) -> tuple[Stream, bool]:
            changed = replace(options, **changes)
            stream = load_stream(dataset.source, changed, progress, then.get("split", 0))
            same_cuts = list(stream.summary.segment_sizes) == then.get("segment_sizes")
            return stream, same_cuts and stream.summary.fingerprint == dataset.fingerprint

        try:
            stream, same = load()
            # 0.1.0 took numbers with a unit for text.
            measured = {step["name"] for step in stream.encoding if "unit" in step}
            measured -= set(then.get("numeric_columns", ()))
        except LabError:
            if not reading:
                raise
            same, measured = False, set()
        if not same and (reading or measured):
            kept = measured & set(then.get("categorical_columns", ()))
            categorical = (*options.categorical, *kept, *reading.get("categorical", ()))
            drop = (*options.drop, *measured - kept, *reading.get("drop", ()))
            stream, same = load(**reading | {"categorical": categorical, "drop": drop})
        if not same:
            raise LabError(
                f"{dataset.source} has changed since the session began (its fingerprint differs). "
                "Put the original back, or start a new session. If it was only saved in another "
                "way, give reading options such as --encoding or --skip-rows."
            )
        return replace(
            stream, summary=replace(stream.summary, name=dataset.dataset, decided=decided)
        )


def read_session(path: Path, *, may_be_live: bool = False) -> StoredSession:
    with open_sessions([path]) as sessions:
        if sessions.file().live and not may_be_live:
            raise LabError(f"{path} is still being recorded. Stop that first, or wait for it.")
        events = read_events(sessions, epochs=False)
        rows = sessions.query(
            "SELECT q.*, r.joules FROM queue AS q LEFT JOIN results AS r USING (run_id) "
            "ORDER BY run_id"
        ).records()
        [(last_source,)] = sessions.query(
            "SELECT arg_max(source, t_us) FROM meters "
            "WHERE environment IS NULL AND beside_meter_id IS NULL"
        ).rows
        idle = sessions.query(
            "SELECT energy_source, arg_max(idle_watts, t_start) FROM phases "
            "WHERE idle_watts IS NOT NULL GROUP BY energy_source"
        ).rows
        finished, bookmark = _finished_segments(sessions), bookmark_of(sessions, events)
    conditions: dict[int, dict[str, str]] = {row["run_id"]: {} for row in rows}
    for event in events:
        if isinstance(event, ConditionSet) and event.run_id in conditions:
            conditions[event.run_id][event.name] = event.value
    return StoredSession(
        path=path,
        events=events,
        runs={event.run_id: event for event in events if isinstance(event, RunQueued)},
        rows={row["run_id"]: row for row in rows},
        conditions=conditions,
        datasets={event.dataset_id: event for event in events if isinstance(event, DatasetAdded)},
        plans={e.plan_id: _plan(path, e.plan) for e in events if isinstance(e, PlanAdded)},
        finished=finished,
        bookmark=bookmark,
        last_source=last_source,
        idle_watts=dict(idle),
    )


def _finished_segments(sessions: Sessions) -> dict[int, list[FinishedSegment]]:
    """Return the segments that each interrupted run has finished."""
    rows = sessions.query(
        "SELECT run_id, s.retrained, s.retention "
        "FROM segment_scores AS s JOIN segments USING (run_id, attempt, segment) "
        "JOIN queue USING (run_id) WHERE status = 'interrupted' ORDER BY run_id, segment"
    ).rows
    finished: dict[int, list[FinishedSegment]] = {}
    for run_id, retrained, retention in rows:
        finished.setdefault(run_id, []).append(FinishedSegment(retrained, retention))
    return finished


def _plan(path: Path, text: str | None) -> Plan:
    try:
        return plan_from_toml(text or "")
    except LabError as error:
        raise LabError(f"The plan in {path} cannot be read. {error}") from error
