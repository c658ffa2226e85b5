"""A search as a job: metered and recorded like a run, with each trial a phase."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import optuna

from labconsole.data.stream import Stream
from labconsole.errors import LabError, suggest
from labconsole.experiment.plan.loading import Progress, check_plan, load_streams
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.plan.variants import Variant, defaults_of, variants_of
from labconsole.experiment.running.job import Job, RunContext, unnumbered_run
from labconsole.experiment.running.prepared import Prepared
from labconsole.experiment.tuning.files import save_tuned, stream_terms, tuning_path
from labconsole.experiment.tuning.spaces import SPACES, Dimension
from labconsole.experiment.tuning.study import Study, open_study
from labconsole.experiment.tuning.trial import Outcome, Trial, try_settings, without_test_set
from labconsole.files import check_writable
from labconsole.learners.registry import model_info
from labconsole.session.events import TrialFinished

NextTrial = Callable[[], tuple[optuna.Trial, Trial] | None]
Outcomes = Iterator[tuple[tuple[optuna.Trial, Trial], Outcome]]


@dataclass(eq=False, kw_only=True)
class SearchJob(Job):
    objective: str
    trials: int  # in all, with those of earlier attempts
    storage: Path
    # A cluster's way to try the trials, in place of one after another here.
    spread: Callable[[RunContext, NextTrial], Outcomes] | None = None
    spread_on_cuda: bool = False

    def work(self, running: RunContext) -> None:
        with open_study(self.storage) as study:
            space = self._space(running)
            if not model_info(self.run.model).tuned_from:
                defaults = defaults_of(self.run.model)
                study.start_from({each.name: defaults[each.name] for each in space})
            problem = self._search(study, space, running)
            best = study.best()
            if best is None or best.value is None:
                raise LabError(f"No trial was completed, so nothing was saved. {problem or ''}")
            entry = {
                "objective": self.objective,
                "trials": len(study.finished()),
                "validation_balanced_accuracy": round(1 - best.value, 6),
                "search": study.last_run or self.run.uid,
                "stream": stream_terms(self.stream.summary),
                "fixed": dict(self.changed),
                "settings": best.params,
            }
        if replaced := save_tuned(self.plan, self.stream.summary, self.run.model, entry):
            running.recorder.warn("tuning", replaced, run_id=self.run.run_id)

    def _space(self, running: RunContext) -> list[Dimension]:
        """Without what the user has fixed, or what could not act in this search."""
        on_cuda = self.spread_on_cuda if self.spread else running.context.device == "cuda"
        left_out = {*self.changed, *(() if on_cuda else ["use_amp"])}
        if self.objective == "whole":  # one fit, with IMLP's memory still empty
            left_out |= {"window", "temperature"}
        return [each for each in SPACES[self.run.model] if each.name not in left_out]

    def _search(self, study: Study, space: Sequence[Dimension], running: RunContext) -> str | None:
        """Gives the last failed trial's problem, if there was one."""
        asked = told = len(study.finished())
        problem = None

        def next_trial() -> tuple[optuna.Trial, Trial] | None:
            nonlocal asked
            if asked >= self.trials or study.has_stalled():
                return None
            asked += 1
            ticket, settings = study.ask(space, self.changed)
            # A stream's epochs start anew with each segment, so only one whole fit can be pruned.
            curves = study.curves() if self.objective == "whole" else []
            return ticket, Trial(
                self.run.model, settings, self.objective, self.plan.decision, curves
            )

        for (ticket, trial), outcome in (self.spread or self._one_by_one)(running, next_trial):
            recorder, settings = running.recorder, json.dumps(trial.settings)
            figures = (told, outcome.state, outcome.error_rate, settings)
            recorder.emit(TrialFinished(recorder.now_us(), self.run.run_id, *figures))
            # The cost is stored first, so that after a kill no trial counts without its joules.
            recorder.sync()
            study.set_last_run(self.run.uid)
            study.tell(ticket, outcome)
            told, problem = told + 1, outcome.problem or problem
        return problem

    def _one_by_one(self, running: RunContext, next_trial: NextTrial) -> Outcomes:
        with running.warmed_up():
            while asked := next_trial():
                with running.control.measuring(), running.others.watching(), running.phase("tune"):
                    outcome = try_settings(
                        asked[1], self.stream, running.context, running.control.check
                    )
                yield asked, outcome


def prepare_search(plan: Plan, progress: Progress, *, objective: str, trials: int) -> Prepared:
    for model in plan.models:
        if model not in SPACES:
            raise LabError(f"{model!r} cannot be tuned. {suggest(model, SPACES)}")
    if trials < 1:
        raise LabError(f"--trials cannot be {trials}. Give 1 or more.")
    variants = variants_of(plan)
    if len(variants) > len(set(plan.models)):
        raise LabError("In a search, --set fixes a setting. Give it one value, not a list.")
    check_plan(plan)
    check_writable(Path(plan.tuning_dir).expanduser(), "--tuning-dir")
    streams = [without_test_set(stream) for stream in load_streams(plan, progress)]
    jobs = [_job(plan, stream, each, objective, trials) for stream in streams for each in variants]
    return Prepared(plan, streams, jobs)


def _job(plan: Plan, stream: Stream, variant: Variant, objective: str, trials: int) -> SearchJob:
    summary, info, seed = stream.summary, model_info(variant.model), plan.seeds[0]
    # Trials compare only if all of this is the same.
    terms = (summary.fingerprint, summary.order, summary.preprocess, summary.segment_sizes)
    terms_of_search = [*terms, variant.model, variant.chosen, objective, plan.decision, seed]
    search = hashlib.sha256(json.dumps(terms_of_search, sort_keys=True).encode()).hexdigest()[:12]
    file = tuning_path(plan, summary)
    run = unnumbered_run(
        "tune",
        variant.model,
        f"{variant.model} (search)",
        {"search": search, "objective": objective, "trials": trials, **variant.chosen},
        seed=seed,
        decision=plan.decision,
        threads=plan.threads,
        incremental=info.incremental,
        network=info.network,
    )
    return SearchJob(
        run=run,
        plan=plan,
        stream=stream,
        changed=variant.chosen,
        objective=objective,
        trials=trials,
        storage=file.parent / "searches" / f"{variant.model}-{search}.sqlite",
    )
