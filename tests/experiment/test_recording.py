"""The recording that every kind of run shares, its stopping rule, and a job's spec."""

from contextlib import closing

import pytest

from labconsole.conditions import as_text
from labconsole.data.options import DataOptions
from labconsole.experiment.jobs.spec import RunSpec
from labconsole.experiment.recording.recording import Recording
from labconsole.experiment.recording.run import Ending, new_run
from labconsole.experiment.recording.stopping import StoppingRule
from labconsole.experiment.runner.prepared import Prepared
from labconsole.experiment.runner.preparing import prepare
from labconsole.power.settings import MeterSettings
from labconsole.session.enums import PhaseName, RunKind, Status
from labconsole.statistics.intervals import Sample, cost_interval
from tests.experiment.models import MEANS, REFIT
from tests.support import column, records


@pytest.fixture
def recording(tmp_path):
    with closing(Recording()) as recording:
        recording.open_meters(MeterSettings("estimate"))
        recording.start_file(str(tmp_path / "runs.duckdb"))
        yield recording


def queue(recording, name):
    return recording.queue(new_run(RunKind.MEASURE, name, name, {}), {"repeat": 3}).run_id


def test_a_run_is_done_unless_its_block_raises_or_sets_an_ending(recording):
    with recording.run(queue(recording, "done")) as run, run.phase(PhaseName.TOTAL):
        sum(range(200_000))
    with recording.run(queue(recording, "failed")) as run:
        run.ending = Ending(Status.FAILED, "broken")
    with pytest.raises(KeyboardInterrupt), recording.run(queue(recording, "interrupted")):
        raise KeyboardInterrupt
    recording.close()
    runs = records(recording.path, "FROM results ORDER BY run_id")
    assert [run["status"] for run in runs] == ["done", "failed", "interrupted"]
    assert runs[0]["joules"] > 0
    assert (runs[1]["error"], runs[1]["repeat"]) == ("broken", 3)


def test_a_run_that_a_closing_thread_has_ended_keeps_that_ending(recording):
    with recording.run(queue(recording, "stuck")) as run:
        recording.end_run(run.run_id, run.attempt, Ending(Status.INTERRUPTED))
    recording.close()
    assert column(recording.path, "SELECT status FROM queue") == ["interrupted"]


@pytest.mark.parametrize(
    ("joules", "wanted"),
    [
        ([10], True),  # fewer rounds than --repeats
        ([10, 10], True),  # two runs can agree by chance
        ([10, 10.01, 10], False),
        ([10, 20, 15], True),
        ([10, 20, 15, 30], False),  # --max-repeats
        ([None, None], False),
    ],
)
def test_rounds_go_on_only_while_they_can_reach_the_precision(joules, wanted):
    rule = StoppingRule(repeats=2, precision=0.05, max_repeats=4)
    assert rule.wants_more(cost_interval(map(Sample, joules)), len(joules)) is wanted


def test_a_spec_is_the_same_after_it_was_stored_as_text(lab):
    data = DataOptions(segment_size=100, protocol="temporal")
    options = {"retrain": ("growth:30%",), "history": ("2",), "delay": 1, "score_from": 3}
    plan = lab.plan(MEANS, REFIT, settings={"decay": 0.5}, data=data, repeats=2, **options)
    jobs = prepare(plan, lambda *_: None).jobs
    assert len(jobs) == 4
    for job in jobs:
        stored = {name: as_text(value) for name, value in job.spec.conditions().items()}
        assert RunSpec.from_stored(job.run, stored, plan.decision) == job.spec


def test_a_plan_of_only_duplicates_opens_no_session(lab):
    prepared = lab.runner.submit(lab.plan(), lambda plan, _: Prepared(plan, [], [], duplicates=2))
    assert (prepared.duplicates, lab.runner.path, lab.runner.busy) == (2, None, False)
