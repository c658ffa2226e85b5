"""NVML's counter and power readings, against stand-ins whose true energy is known."""

import random
from pathlib import Path

import numpy as np
import pytest

from labconsole.notices.base import Notice
from labconsole.notices.flags import Flag
from labconsole.power.check import read_loss
from labconsole.power.check.report import Observations, report_on
from labconsole.power.meter import SoundReadings
from labconsole.power.readings import Flagged, MeterInfo
from tests.power.fakes import pynvml
from tests.power.fakes.pynvml import Card
from tests.power.fakes.rig import mean_watts
from tests.power.tape import Tape, open_meter
from tests.power.test_check import pulses_from
from tests.support import records

CARDS = {"instant": (8, 0), "mean": (8, 9)}
each_loss = pytest.mark.parametrize("loss", [0.0, 0.01])
each_card = pytest.mark.parametrize("capability", CARDS.values(), ids=list(CARDS))


def record(rig, card, seconds, chance):
    """Polls as the sampler does, a little late each time and now and then very late."""
    rig.gpus(card)
    meter = open_meter("nvml")
    start, tape = rig.now, Tape().add(meter.read())
    while rig.now < start + seconds + 3:
        late = chance.uniform(0, 0.3) if chance.random() < 0.01 else 0
        rig.sleep(meter.poll_seconds + chance.uniform(0, 0.004) + late)
        tape.add(meter.read())
    return start, tape


def phases(tape, card, starts, seconds):
    """Returns each phase's relative error, and whether it is flagged."""
    windows = [(round(start * 1e6), round((start + seconds) * 1e6)) for start in starts]
    energies = tape.energies(windows)
    truths = [card.true_joules(start, start + seconds) for start in starts]
    errors = np.array([energy.joules for energy in energies]) / truths - 1
    flagged = [e.blurred or bool(tape.marks(*w)) for e, w in zip(energies, windows, strict=True)]
    return abs(errors), np.array(flagged)


@each_loss
@each_card
@pytest.mark.parametrize("step_seconds", [0.1, 0.0985, 0.02])
def test_a_steady_load_is_right_and_seldom_flagged(rig, loss, capability, step_seconds):
    chance = random.Random(0)
    card = Card(watts=400, read_loss=loss, capability=capability, step_seconds=step_seconds)
    start, tape = record(rig, card, 60, chance)
    errors, flagged = phases(tape, card, np.arange(start, start + 58, 0.37), 2)
    assert errors[~flagged].max() < 0.02
    assert flagged.mean() <= (0.5 if loss else 0)
    assert not tape.of(Flagged)
    assert np.diff(card.counted_at).min() >= 1 - 1e-6
    # No factor makes up for the loss: the total is the counter's.
    assert mean_watts(tape)[0] == pytest.approx(400 * (1 - loss), rel=0.003)


@each_loss
@each_card
@pytest.mark.parametrize("seed", range(6))
def test_short_phases_of_a_changing_load_are_within_2_percent_or_flagged(
    rig, loss, capability, seed
):
    chance = random.Random(seed)
    times = rig.now + np.cumsum(
        [chance.choice([0.3, 2, 9, 14]) + chance.random() for _ in range(20)]
    )
    changes = [(time, chance.choice([30, 120, 370, 400, 440])) for time in times]
    card = Card(read_loss=loss, capability=capability, changes=changes, noise=0.005)
    start, tape = record(rig, card, 90, chance)
    errors, flagged = phases(tape, card, np.arange(start, start + 88, 0.13), 2)
    assert errors[~flagged].max() < 0.02
    assert flagged.mean() < 0.8
    assert not tape.of(Flagged), "a step of the load is no disagreement"
    assert not tape.of(Notice)
    [error], [flag] = phases(tape, card, [start], 90)
    assert (error < loss + 0.005, flag) == (True, False)


@each_card
def test_a_change_of_power_is_placed_where_it_happened(rig, capability):
    card = Card(watts=50, capability=capability, changes=[(changed := rig.now + 6.33, 300)])
    _, tape = record(rig, card, 10, random.Random(0))
    halfway_us = np.interp(175, np.maximum.accumulate(tape.watts), tape.t_us) - 50_000
    assert halfway_us / 1e6 == pytest.approx(changed, abs=0.15)


@pytest.mark.parametrize("card", [{"has_power": False}, {"has_counter": False}], ids=str)
def test_a_gpu_with_one_sensor_is_right_or_flagged_too(rig, card):
    card = Card(watts=50, changes=[(rig.now + 8.4, 300), (rig.now + 17.1, 90)], **card)
    start, tape = record(rig, card, 90, random.Random(0))
    errors, flagged = phases(tape, card, np.arange(start, start + 28, 0.13), 2)
    assert (flagged | (errors < 0.02)).all()
    [error], [flag] = phases(tape, card, [start + 3], 85)
    assert (error < 0.005, flag) == (True, False)


@pytest.mark.parametrize("share", [0.57, 0.89, 1.15])
def test_phases_in_which_the_two_disagree_are_flagged_and_the_counter_is_kept(rig, share):
    card = Card(watts=400 * share, reported_watts=400)
    start, tape = record(rig, card, 40, random.Random(0))
    for second in range(35):
        window = (round((start + second + end) * 1e6) for end in (0, 2))
        assert tape.marks(*window) == {Flag.DISAGREEING}
    notice = tape.of(Flagged)[0].notice
    assert notice.counted_joules / notice.integrated_joules == pytest.approx(share, rel=0.1)
    assert mean_watts(tape)[0] == pytest.approx(400 * share, rel=0.01)


def test_the_usual_few_percent_between_the_two_is_no_alarm(rig):
    _, tape = record(rig, Card(watts=386, reported_watts=400), 60, random.Random(0))
    assert not tape.of(Flagged)
    assert mean_watts(tape)[0] == pytest.approx(386, rel=0.003)


def test_an_ignored_gpu_flags_nothing(rig):
    rig.gpus(Card(), Card("GPU-b", bus=2, reported_watts=400))
    assert not rig.record(open_meter("nvml", roles={"GPU1": "ignored"}), seconds=9).of(Flagged)


@pytest.mark.parametrize("loss", [0.0, 0.01, 0.03])
@pytest.mark.parametrize("step_seconds", [0.1, 0.0985])
def test_a_check_finds_how_much_a_read_loses(rig, monkeypatch, loss, step_seconds):
    monkeypatch.setattr(read_loss, "time", rig)
    rig.gpus(Card(), Card("GPU-b", bus=2, watts=27, read_loss=loss, step_seconds=step_seconds))
    measured = read_loss.measure_read_loss(lambda: None)
    assert measured == pytest.approx(loss, rel=0.2)
    assert read_loss.is_serious(measured) == (loss > 0.02)
    rig.gpus(Card(has_counter=False))
    assert read_loss.measure_read_loss(lambda: None) is None


def test_a_session_stores_both_flags(labconsole, machine, tmp_path, monkeypatch):
    machine.nvidia_driver()
    fake = Path(pynvml.__file__).read_text()
    card = "Card(watts=100, reported_watts=400)"
    (tmp_path / "pynvml.py").write_text(f"{fake}\ncards = [{card}]\n")
    monkeypatch.syspath_prepend(tmp_path)
    options = ("--meter", "nvml", "--idle", 0, "--session", "gpu.duckdb")
    assert labconsole("measure", *options, "--", "sleep", 1).status == 0
    [row] = records("gpu.duckdb", "SELECT joules / seconds AS watts, energy_note FROM phases")
    assert set(row["energy_note"].split(", ")) == {Flag.BLURRED, Flag.DISAGREEING}
    assert row["watts"] == pytest.approx(100, rel=0.5)


@each_card
@pytest.mark.parametrize(("loss", "verdict"), [(0, "passed"), (0.01, "passed"), (0.03, "doubtful")])
def test_a_gpu_that_follows_its_load_passes_a_check_unless_it_loses_much(
    rig, capability, loss, verdict
):
    pulses = pulses_from(rig.now + 6, 1.5, 5)
    changes = [change for pulse in pulses for change in ((pulse.on, 400), (pulse.off, 30))]
    card = Card(watts=30, read_loss=loss, capability=capability, changes=changes, noise=0.005)
    start, tape = record(rig, card, 22, random.Random(0))
    info = MeterInfo("nvml", "NVML", "", 10, False, True)
    about = ((start + 1, start + 4), {"gpu": pulses}, {"gpu": "synthetic"}, tape.items)
    outcome = report_on(
        Observations(info, SoundReadings(), {}, *about, read_loss_seconds=loss)
    ).outcome
    assert (outcome.verdict, outcome.read_loss_seconds) == (verdict, loss), outcome
    assert abs(outcome.lag_seconds) < 0.15
