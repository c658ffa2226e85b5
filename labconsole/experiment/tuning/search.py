"""A search is a job. It is metered and recorded like a run, and each trial is a phase."""

import hashlib
import json
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from itertools import accumulate
from pathlib import Path

import optuna

from labconsole.data.streams.splitting import HELD_OUT_SHARE
from labconsole.data.streams.stream import Stream
from labconsole.errors import LabError
from labconsole.experiment.jobs.context import RunContext
from labconsole.experiment.jobs.job import Job
from labconsole.experiment.jobs.spec import RunSpec
from labconsole.experiment.plan.delay import Delay
from labconsole.experiment.plan.loading import check_plan, load_streams
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.plan.policies import Policy, Trigger, policies_of
from labconsole.experiment.plan.suitability import check_model
from labconsole.experiment.plan.variants import Variant, variants_of
from labconsole.experiment.recording.run import new_run
from labconsole.experiment.runner.prepared import Prepared
from labconsole.experiment.streaming.arrivals import Arrivals
from labconsole.experiment.streaming.drift import RULE
from labconsole.experiment.streaming.objective import Objective, objectives_of
from labconsole.experiment.tuning.spaces import (
    NEED_SEGMENTS,
    SPACES,
    TUNE_SHARE,
    Dimension,
    parse_ranges,
    space_of,
)
from labconsole.experiment.tuning.study import TRIALS_WITHOUT_GAIN, Study, open_study
from labconsole.experiment.tuning.trial import (
    Configuration,
    Outcome,
    first_part,
    try_settings,
    without_test_set,
)
from labconsole.experiment.tuning.tuning_file import (
    file_stem,
    save_tuned,
    scored,
    stream_terms,
    tuning_path,
)
from labconsole.files import check_writable
from labconsole.learners.registry import defaults_of, imported_info, model_info
from labconsole.privacy.masking import holds_secret, masked_setting
from labconsole.progress import Progress
from labconsole.session.enums import PhaseName, RunKind
from labconsole.session.events import TrialFinished
from labconsole.text import plural

NextTrial = Callable[[], tuple[optuna.Trial, Configuration] | None]
Outcomes = Iterator[tuple[tuple[optuna.Trial, Configuration], Outcome]]


@dataclass(eq=False, kw_only=True)
class SearchJob(Job):
    objective: str
    trials: int  # in all, with those of earlier attempts
    storage: Path
    space: tuple[Dimension, ...]
    segments: int = 0  # of a temporal stream: the first ones, which alone it may use
    # A cluster's way to try the trials, in place of one after another here.
    spread: Callable[[RunContext, NextTrial], Outcomes] | None = None
    spread_on_cuda: bool = False

    def work(self, running: RunContext) -> None:
        # The path is fixed now, since the model may change the working directory.
        folder = Path(self.plan.tuning_dir).expanduser().absolute()
        with open_study(self.storage) as study:
            space = self._space(running)
            if not model_info(self.run.model).tuned_from:
                defaults = defaults_of(self.run.model)
                study.start_from(
                    {
                        dimension.name: defaults[dimension.name]
                        for dimension in space
                        if dimension.allows(defaults[dimension.name])
                    }
                )
            problem = self._search(study, space, running)
            best = study.best()
            if best is None or best.value is None:
                raise LabError(f"No trial was completed, so nothing was saved. {problem or ''}")
            entry = {
                "objective": self.objective,
                "trials": len(study.finished()),
                **scored(self.stream.task.name, self.spec.metric, best.value),
                "search": study.last_run or self.run.uid,
                "stream": stream_terms(self.stream.summary),
                "fixed": {k: v for k, v in self.spec.changed.items() if not holds_secret(k, v)},
                "settings": best.params,
            }
            if self.stream.temporal:
                entry["first_rows"] = len(self.stream.y)
            if code := self.spec.code:
                entry["code"] = code
        plan = replace(self.plan, tuning_dir=str(folder))
        if replaced := save_tuned(plan, self.stream.summary, self.run.model, entry):
            running.run.recorder.warn(replaced, run_id=self.run.run_id)

    def trials_left(self) -> tuple[int, int]:
        """Return the least and the most trials that are still to run, since a search may stall."""
        left = self.trials
        if self.storage.exists():
            with open_study(self.storage) as study:
                left = 0 if study.has_stalled() else max(left - len(study.finished()), 0)
        return min(left, TRIALS_WITHOUT_GAIN), left

    def _space(self, running: RunContext) -> list[Dimension]:
        """Return the space without fixed settings and those that could have no effect here."""
        on_cuda = self.spread_on_cuda if self.spread else running.context.device == "cuda"
        left_out = {*self.spec.changed, *(() if on_cuda else ["use_amp"])}
        if self.objective == "whole":
            left_out.update(NEED_SEGMENTS.get(self.run.model, ()))
        return [dimension for dimension in self.space if dimension.name not in left_out]

    def _search(self, study: Study, space: Sequence[Dimension], running: RunContext) -> str | None:
        """Run the trials, and return the last failed trial's problem if there was one."""
        asked = finished = len(study.finished())
        problem = None

        def next_trial() -> tuple[optuna.Trial, Configuration] | None:
            nonlocal asked
            if asked >= self.trials or study.has_stalled():
                return None
            asked += 1
            ticket, settings = study.ask(space, self.spec.changed)
            # A stream's epochs start anew with each segment, so only one whole fit can be pruned.
            # Epochs are scored by the task's own metric, and so say nothing of another.
            prunable = self.objective == "whole" and not self.spec.metric
            curves = study.curves() if prunable else []
            return ticket, Configuration(
                model=self.run.model,
                settings=settings,
                objective=self.objective,
                decision=self.spec.decision,
                curves=curves,
                metric=self.spec.metric,
                positive=self.spec.positive,
                segments=self.segments,
                policy=self.spec.policy or Policy(),
                delay=self.spec.delay,
            )

        for (ticket, trial), outcome in (self.spread or self._one_by_one)(running, next_trial):
            recorder = running.run.recorder
            recorder.emit(
                TrialFinished(
                    t_us=recorder.now_us(),
                    run_id=self.run.run_id,
                    trial=finished,
                    state=outcome.state,
                    value=outcome.error_rate,
                    settings=json.dumps(trial.settings),
                )
            )
            # The cost is stored first, so that after a kill no trial counts without its joules.
            recorder.sync()
            study.set_last_run(self.run.uid)
            study.tell(ticket, outcome)
            finished, problem = finished + 1, outcome.problem or problem
        return problem

    def _one_by_one(self, running: RunContext, next_trial: NextTrial) -> Outcomes:
        with running.warmed_up(self.spec):
            while asked := next_trial():
                with running.measuring(), running.run.phase(PhaseName.TUNE):
                    outcome = try_settings(
                        asked[1], self.stream, running.context, running.control.check
                    )
                yield asked, outcome


def prepare_search(
    plan: Plan,
    progress: Progress,
    *,
    objective: str,
    trials: int,
    ranges: Sequence[str] = (),
    share: float = TUNE_SHARE,
) -> Prepared:
    """`ranges` are the values of `--space`, and `share` that of `--tune-share`."""
    if trials < 1:
        raise LabError(f"--trials cannot be {trials}. Give 1 or more.")
    for flag, values in (
        ("--threads", plan.threads),
        ("--retrain", plan.retrain),
        ("--history", plan.history),
    ):
        if len(values) > 1:
            raise LabError(f"A search takes one value of {flag}, not a list. Search each in turn.")
    for model in plan.models:
        model_info(model)  # refuses a group, which `variants_of` would spell out
    variants = variants_of(plan)
    if len(variants) > len(set(plan.models)):
        raise LabError("In a search, --set fixes a setting. Give it one value, or use --space.")
    given = parse_ranges(ranges, plan.models)
    spaces = {model: space_of(model, given[model]) for model in plan.models}
    check_plan(plan)
    check_writable(Path(plan.tuning_dir).expanduser(), "--tuning-dir")
    streams, jobs = [], []
    for whole, aim in objectives_of(plan, load_streams(plan, progress)).items():
        if whole.temporal and objective == "whole":
            raise LabError("One fit on a whole stream ignores time. Leave out --objective whole.")
        if not whole.temporal and (plan.retrain, plan.history) != (Plan().retrain, Plan().history):
            raise LabError("Only a temporal search follows --retrain and --history. Add --time.")
        segments = (
            _segments_to_tune_on(whole, share, Delay.of(plan.delay, whole.summary.period))
            if whole.temporal
            else 0
        )
        streams.append(
            stream := first_part(whole, segments) if segments else without_test_set(whole)
        )
        jobs += [
            _job(plan, stream, variant, spaces[variant.model], objective, trials, segments, aim)
            for variant in variants
        ]
    return Prepared(plan, streams, jobs)


def _segments_to_tune_on(stream: Stream, share: float, delay: Delay) -> int:
    ends = list(accumulate(stream.summary.segment_sizes))
    segments = bisect_right(ends, round(share * ends[-1]))
    needed = Arrivals(stream, delay).first_predicted + 1
    if not needed <= segments < len(ends):
        raise LabError(
            f"The first {share:.0%} of {stream.summary.name} holds {segments} of its "
            f"{plural(len(ends), 'segment')}. A search needs {needed}, and must leave some. "
            "Change --tune-share, or cut more segments."
        )
    return segments


def _job(
    plan: Plan,
    stream: Stream,
    variant: Variant,
    space: tuple[Dimension, ...],
    objective: str,
    trials: int,
    segments: int,
    aim: Objective,
) -> SearchJob:
    summary, info, seed = stream.summary, imported_info(variant.model), plan.seeds[0]
    [policy] = policies_of(info, plan.retrain, plan.history)
    arrivals = Arrivals(stream, delay := Delay.of(plan.delay, summary.period))
    sizes = arrivals.sizes[: bisect_right(arrivals.steps, segments - 1) if segments else None]
    fitted_by = Policy() if objective == "whole" else policy
    fewer_rows = ""
    if fitted_by and not stream.temporal:
        way = "--objective stream" if info.incremental else "--protocol temporal and --history"
        fewer_rows = f"This search fits on the whole stream at once, so give {way}."
    check_model(variant.model, stream, fitted_by, sizes, fewer_rows)
    # The search's file is named by a hash of this text, so its spelling must not change.
    conditions = {"code": info.code} if info.code else {}
    if stream.temporal:
        conditions |= {"protocol": summary.protocol, "delay": str(delay.amount)}
        conditions |= {"delay_unit": delay.unit} if delay.unit else {}
        conditions |= {"drift_rule": RULE} if policy and policy.trigger is Trigger.DRIFT else {}
        conditions |= policy.conditions() if policy else {}
    decision = stream.task.decision(plan.decision)
    chosen = {name: masked_setting(name, value) for name, value in variant.chosen.items()}
    # Trials compare only if all of this is the same.
    terms: list[object] = [summary.fingerprint, summary.order, summary.preprocess]
    terms += [summary.segment_sizes, variant.model, chosen, objective, decision, seed]
    if conditions or space != SPACES.get(variant.model):  # older searches keep their files
        terms += [conditions, summary.time, segments, [astuple(dimension) for dimension in space]]
    if summary.test_size not in (None, HELD_OUT_SHARE):
        terms.append(summary.test_size)
    if summary.scenario:
        terms.append(summary.scenario)
    metric = None if aim.metric == stream.task.headline else aim.metric
    if metric:
        terms += [metric, aim.positive]
    search = hashlib.sha256(json.dumps(terms, sort_keys=True).encode()).hexdigest()[:12]
    run = new_run(
        RunKind.TUNE,
        variant.model,
        f"{variant.model} (search)",
        {"search": search, "objective": objective, "trials": trials, **variant.chosen},
        seed=seed,
        decision=decision,
        threads=plan.threads[0],
        incremental=info.incremental,
        network=info.network,
    )
    name = f"{file_stem(variant.model)}-{search}.sqlite"
    return SearchJob(
        run=run,
        plan=plan,
        stream=stream,
        spec=RunSpec(
            model=variant.model,
            changed=variant.chosen,
            decision=plan.decision,
            policy=policy if stream.temporal else None,
            delay=delay,
            code=info.code,
            metric=metric,
            positive=aim.positive,
        ),
        objective=objective,
        trials=trials,
        storage=tuning_path(plan, summary).parent / "searches" / name,
        space=space,
        segments=segments,
    )
