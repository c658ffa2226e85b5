"""Repeats, splits, and the rounds that `--precision` adds."""

from pathlib import Path

from labconsole.experiment.resume.overrides import ResumeOverrides
from labconsole.experiment.runner.preparing import prepare
from labconsole.power.settings import MeterSettings
from labconsole.session.events import RunEnded
from tests.experiment.models import MEANS, REFIT
from tests.support import column, records, wait_for


def test_each_round_holds_every_variant_once_in_an_order_of_its_own(lab):
    plan = lab.plan(settings={"decay": (0.1, 0.2, 0.3, 0.4)}, repeats=4)
    jobs = prepare(plan, lambda *_: None).jobs
    rounds = [tuple(job.run.variant for job in jobs[at : at + 4]) for at in range(0, 16, 4)]
    assert [job.spec.repeat for job in jobs] == sorted([0, 1, 2, 3] * 4)
    assert all(len(set(order)) == 4 for order in rounds)
    assert len(set(rounds)) > 2
    assert len({job.run.uid for job in jobs}) == 16


def test_repeats_share_their_rows_and_splits_do_not(new_lab):
    alone = column(new_lab().run(), "SELECT log_loss FROM results")
    path = new_lab().run(repeats=2, splits=2, save_models="kept")
    by_split = "SELECT list(DISTINCT log_loss) FROM results GROUP BY split ORDER BY split"
    first, second = column(path, by_split)
    assert first == alone != second
    assert len(second) == 1
    assert sorted(column(path, "SELECT repeat FROM results")) == [0, 0, 1, 1]
    assert len(list(Path("kept").iterdir())) == 2


def test_precision_stops_once_it_is_met(lab):
    path = lab.run(
        settings={"seconds": 0.03}, precision=0.9, idle=0, meter=MeterSettings("emulated")
    )
    [found] = records(
        path, "SELECT runs, (joules_high - joules_low) / 2 / joules AS half FROM means"
    )
    assert 3 <= found["runs"] < 30
    assert found["half"] <= 0.9
    assert not records(path, "FROM warnings WHERE kind = 'precision'")


def test_precision_goes_on_after_a_resume_and_says_where_it_gave_up(new_lab):
    lab = new_lab()
    lab.runner.submit(
        lab.plan(MEANS, REFIT, settings={"seconds": 0.05}, precision=1e-9, max_repeats=3)
    )
    wait_for(lambda: lab.heard(RunEnded))
    assert lab.runner.close(30)
    path, lab, trusted = lab.runner.path, new_lab(), ResumeOverrides(models=(MEANS, REFIT))
    assert lab.runner.resume(path, trusted)
    lab.finish()
    repeats = (
        "SELECT list(repeat ORDER BY repeat) FROM results WHERE status = 'done' GROUP BY model"
    )
    assert column(path, repeats) == [[0, 1, 2]] * 2
    gave_up = records(path, "FROM warnings WHERE kind = 'precision'")
    assert len({each["variant"] for each in gave_up}) == len(gave_up) == 2
    assert "3 repeats" in gave_up[0]["message"]
    assert not new_lab().runner.resume(path, trusted)


def test_a_variant_that_failed_gets_no_more_rounds(lab):
    path = lab.run(settings={"fail_at": 1}, precision=0.01)
    assert column(path, "SELECT status FROM queue") == ["failed"]
