"""`deploy` rebuilds a run's last model from its session, and makes a deployment of it."""

import math
import os
import shutil
from collections.abc import Collection, Mapping
from dataclasses import asdict, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from labconsole.data.columns.date_parts import is_in_parts
from labconsole.data.columns.times import TimeKind
from labconsole.data.encoding.raw_rows import RawColumn, stacked
from labconsole.data.options import DataOptions
from labconsole.data.streams.stream import Stream
from labconsole.deployment.api import Deployment
from labconsole.deployment.choice import chosen_variant, promise_of
from labconsole.deployment.columns import ColumnWatch
from labconsole.deployment.folder import Folder
from labconsole.deployment.model import DeployedModel
from labconsole.deployment.records import State, Terms
from labconsole.deployment.rows import Labelled, cell_keys, row_keys
from labconsole.deployment.steps import period_name, periods_of
from labconsole.errors import LabError
from labconsole.experiment.jobs.spec import RunSpec
from labconsole.experiment.plan.loading import data_options_for
from labconsole.experiment.plan.policies import Policy
from labconsole.experiment.resume.overrides import ResumeOverrides
from labconsole.experiment.resume.secrets import with_secrets
from labconsole.experiment.resume.stored import read_session
from labconsole.experiment.streaming.job import StreamJob
from labconsole.experiment.streaming.model import StreamModel, unmeasured
from labconsole.files import check_writable, made_from
from labconsole.learners.base import Monitor
from labconsole.learners.info import Setting
from labconsole.learners.registry import imported_info
from labconsole.learners.runtime import limit_threads
from labconsole.learners.saving.files import write_state
from labconsole.progress import Progress, no_progress
from labconsole.session.events import SegmentFinished

_RECURRING_SHARE = 0.01
_MOST_PARTS = 50  # The columns' bands are taken from this many parts of the stream at most.


def deploy(
    session: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    model: str | None = None,
    dataset: str | None = None,
    allow_import: str | Collection[str] = (),
    settings: Mapping[str, Setting] | None = None,
    progress: Progress = no_progress,
) -> Deployment:
    """Make a folder with a model as its backtest left it. The session's data must be unchanged.

    Parameters
    ----------
    session : str or path
    out : str or path
        The new folder.
    model : str, optional
        A variant, as the results name it. By default it is the cheapest that ties with the best.
    dataset : str, optional
        It is needed if the session has several.
    allow_import : str or collection of str, optional
        The `module:name` of an outside model or metric that may be imported. Naming a model in
        `model` allows it too.
    settings : mapping, optional
        The model's secret settings, which a session does not store.

    Returns
    -------
    Deployment

    Raises
    ------
    LabError
        If the folder exists, the data has changed or the model cannot be saved.
    """
    target = Path(out).expanduser().absolute()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise LabError(f"{out} exists already. Remove it, or name a new folder.")
    check_writable(target.parent, "--out")
    path = Path(session).expanduser()
    variant = chosen_variant(path, model, dataset)
    stored = read_session(path, may_be_live=True)
    run = stored.runs[min(variant.runs, key=lambda r: (r.split, r["run_id"]))["run_id"]]
    trusted = [allow_import] if isinstance(allow_import, str) else list(allow_import)
    trusted += [run.model] if model else []
    Folder(path, trusted).check_trusted(run.model)
    if not imported_info(run.model).savable:
        raise _unsaved(run.model)
    secrets = {f"{run.model}.{name}": (value,) for name, value in (settings or {}).items()}
    run = with_secrets(run, ResumeOverrides(secrets=secrets))
    source = stored.dataset_of(run)
    progress(f"Loading {source.dataset}", None)
    plan, stream = stored.plans[source.plan_id], stored.load(source, no_progress)
    spec = RunSpec.from_stored(run, stored.conditions[run.run_id], plan.decision)
    segments = {
        event.segment: event
        for event in stored.events
        if isinstance(event, SegmentFinished) and event.run_id == run.run_id
    }
    summary = stream.summary
    context = StreamJob(run=run, spec=spec, plan=plan, stream=stream).context("cpu")
    policy = spec.policy or Policy()
    backtest = StreamModel(
        spec.model, spec.changed, context, stream, policy, spec.decision, spec.delay
    )
    with limit_threads(context.threads):
        _refit(backtest, segments, progress)

    options = replace(data_options_for(plan, source.source), **summary.decided)
    time, labelled_at = _timing(stream, options)
    rows = _all_rows(stream, timed=time is not None)
    recur = not time and 1 - len(np.unique(cell_keys(rows, stream.schema))) / len(rows)
    terms = Terms(
        model=run.model,
        variant=run.variant,
        dataset=Path(summary.name).name,
        policy=spec.policy,
        decision=spec.decision,
        threads=context.threads,
        positive=spec.positive,
        class_counts=list(summary.class_counts),
        period=summary.period if time else None,
        time=time,
        labelled_at=labelled_at,
        rows_recur=recur > _RECURRING_SHARE,
        promise=promise_of(variant, summary, segments),
    )
    draft = Folder(target.with_name(f".{target.name}.{os.getpid()}.draft"), trusted, settings or {})
    try:
        draft.path.mkdir(parents=True)
        with draft.locked(), made_from(summary.source, plan.data.labels, path):
            _write(draft, terms, stream, backtest, rows)
        draft.path.rename(target)
    finally:
        shutil.rmtree(draft.path, ignore_errors=True)
    return Deployment(target, allow_import=trusted, settings=settings)


def _refit(
    backtest: StreamModel, segments: Mapping[int, SegmentFinished], progress: Progress
) -> None:
    """A model with no memory between fits needs only its last one."""
    steps = backtest.arrivals.steps
    if not (backtest.incremental or backtest.watches):
        progress("Fitting the model again", None)
        last = max(batch for batch, step in enumerate(steps) if segments[step].retrained)
        backtest.fit(last, Monitor(), unmeasured)
        return
    for batch in range(len(steps)):
        progress("Fitting the model again", batch / len(steps))
        backtest.learn(batch, Monitor(), unmeasured)


def _timing(stream: Stream, options: DataOptions) -> tuple[RawColumn | None, RawColumn | None]:
    """Describe the column of the rows' time, and that of their labels' time."""
    name, table = stream.summary.time, stream.timetable
    if not (name and table) or table.times.kind is TimeKind.TIMES_OF_DAY:
        return None, None
    if table.times.kind is TimeKind.NUMBERS:
        return RawColumn(name, "number"), None
    first, *others = name.split(",")
    in_parts = is_in_parts([first, *others])
    time = next((column for column in stream.schema if column.is_time), None) or RawColumn(
        first,
        "date",
        is_time=True,
        date_order=options.date_order,
        date_format=options.date_format,
        clock=others[0] if others and not in_parts else None,
        date_parts=name if in_parts else None,
    )
    labelled_at = stream.summary.period and stream.summary.labelled_at
    if not labelled_at:
        return time, None
    return time, replace(time, name=labelled_at, clock=None, date_format=None, date_parts=None)


def _all_rows(stream: Stream, *, timed: bool) -> Labelled:
    y = np.append(stream.y, stream.y_test)
    times = np.full(len(y), math.nan)
    if timed and (table := stream.timetable):
        times[:] = table.times.local if table.times.kind is TimeKind.DATES else table.times.instants
    return Labelled(stacked([stream.x, stream.x_test]), y, times)


def _write(
    folder: Folder, terms: Terms, stream: Stream, backtest: StreamModel, rows: Labelled
) -> None:
    assert backtest.last_fit is not None
    state = State(last_fit=backtest.last_fit, watch=asdict(backtest.loss_watch))
    file = folder.new_file(state, "model")
    if not backtest.write(file, stream.summary.class_names, stream.encoding, stream.origin):
        raise _unsaved(terms.model)
    saved, arrivals = folder.model(terms, state), backtest.arrivals
    model, last = DeployedModel(terms, state, saved), len(arrivals.steps) - 1
    state.counts += [model.counted(backtest.labels_of(b, b)) for b in range(last + 1)]
    learnt = np.sort(arrivals.order[arrivals.span(0, last)])
    model.add(rows[learnt], np.searchsorted(arrivals.steps, arrivals.row_steps[learnt]))
    model.forget()
    # Of equal rows, those that were learnt count first.
    order = np.argsort(stream.file_rows) if terms.rows_recur else learnt
    keys = row_keys(rows[order], stream.schema, chained=terms.rows_recur)
    model.keys = np.sort(keys[np.isin(order, learnt)])
    model.save(folder)

    state.seen_periods = np.unique(periods_of(terms, rows.times)).tolist()
    state.labelled_periods = np.unique(periods_of(terms, rows.times[learnt])).tolist()
    state.labelled_to = period_name(terms, rows.times[learnt].max())
    state.learnt_to = period_name(terms, rows.times[arrivals.rows(0, state.last_fit)].max())
    watch = ColumnWatch(saved, state.bands, np.zeros(0, np.uint64))
    ends = np.cumsum([0, *stream.summary.segment_sizes])
    cuts = np.unique(np.linspace(0, stream.segments, _MOST_PARTS + 1).astype(int))
    for start, stop in pairwise(ends[cuts]):
        if start == ends[cuts[len(cuts) // 2 - 1]]:  # Until then, most levels were still new.
            for bands in state.bands.values():
                bands.pop("known", None)
        watch.accept(stream.x[start:stop])
    watch.accept(stream.x[-min(len(stream.y), 10_000) :])  # The segments may all be tiny.
    write_state(folder.new_file(state, "levels"), {"levels": watch.levels}, {})
    folder.commit(terms, state)


def _unsaved(model: str) -> LabError:
    return LabError(
        f"{model} cannot be saved without pickle, so it cannot be deployed. Name another with "
        "--model. A scikit-learn pipeline needs `pip install '.[pipelines]'`, and no lambda in it."
    )
