"""These functions scale a probe's timings to the least and the most seconds of a workload."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labconsole.experiment.estimate.probe import Timing, most_epochs
from labconsole.experiment.estimate.workload import Workload

Bounds = NDArray[np.float64]  # The first axis has the least and the most.

_NOISE = np.array([0.7, 1.4])  # A short timing may be off by this much.
_POWER_DOUBT = np.array([[-0.15], [0.15]])  # So may the power by which time grows with the rows.
_EPOCH_DOUBT = np.array([0.7, 1.5])  # Early stopping differs by this much between like fits.
_EPOCH_POWER = 0.3  # On more rows, the epochs may grow by this power.
_MOST_PATIENCES = 6  # If no fit was seen to stop early, it is taken to last at most this many.
_SCORINGS_A_STEP = 3  # A step scores its rows, scores the pool and is recorded.
_STATE_DOUBT = np.array([1.0, 1.5])  # An incremental model may slow down as it grows.


def seconds_of(
    timings: Sequence[Timing],
    settings: Mapping[str, Any],
    workloads: tuple[Workload, Workload],
    *,
    incremental: bool,
) -> Bounds:
    by_rows: dict[int, list[Timing]] = {}
    for timing in timings:
        by_rows.setdefault(timing.rows, []).append(timing)
    # An incremental model's first fit is often unlike its later ones.
    firsts, laters = [same[:1] for same in by_rows.values()], [s[1:] or s for s in by_rows.values()]
    seconds = [
        _fits(firsts, settings, work.fits[:1]).sum(axis=1)
        + _fits(laters, settings, work.fits[1:]).sum(axis=1) * _STATE_DOUBT**incremental
        + _predictions(laters, settings, work)
        for work in workloads
    ]
    # Scoring stands for labconsole's work at each step, which counts when segments are tiny.
    scoring = min((t.score_seconds for t in timings if t.score_seconds), default=0.0)
    bookkeeping = _SCORINGS_A_STEP * scoring * len(workloads[1].predicted)
    return np.array([seconds[0][0], seconds[1][1] + bookkeeping]) * _NOISE


def _fits(sizes: Sequence[Sequence[Timing]], settings: Mapping[str, Any], rows: Any) -> Bounds:
    most, patience = most_epochs(settings), settings.get("patience")
    timed = [same[0].rows for same in sizes]
    # Work in batches grows at most as the rows do. Other work can grow as a kernel's does.
    powers = (0.85, 1) if "batch_size" in settings else (0.8, 1.2) if most else (0.9, 2.2)
    stops_early = isinstance(patience, int) and 0 < patience < (most or 0)
    finished = all(timing.finished for same in sizes for timing in same)
    if finished and not (stops_early and sizes[-1][0].epochs):
        whole = [np.mean([timing.seconds for timing in same]) for same in sizes]
        return _scaled(timed, whole, rows, powers)
    epoch = [np.mean([timing.epoch_seconds for timing in same]) for same in sizes]
    setup = [np.mean([t.seconds - t.epochs * t.epoch_seconds for t in same]) for same in sizes]
    epochs = _epochs(sizes, most, patience, rows) if most and stops_early else most or 1
    per_epoch = _scaled(timed, epoch, rows, powers)
    return _scaled(timed, setup, rows, (0, 1)) + per_epoch * epochs


def _epochs(sizes: Sequence[Sequence[Timing]], most: int, patience: Any, rows: Any) -> Bounds:
    """Return the epochs after which fits of so many rows are likely to stop."""
    ended = [same for same in sizes if same[0].finished]
    seen = max(timing.epochs for same in sizes for timing in same)
    low, high = np.full(
        (2, len(rows)), [[patience + 1], [max(_MOST_PATIENCES * patience, 3 * seen)]]
    )
    if ended:
        timed = [same[0].rows for same in ended]
        usual = np.interp(rows, timed, [np.mean([t.epochs for t in same]) for same in ended])
        beyond = np.maximum(rows / timed[-1], 1)
        usual_high = np.where(beyond > 1, seen, usual) * beyond**_EPOCH_POWER
        low, high = usual * _EPOCH_DOUBT[0], usual_high * _EPOCH_DOUBT[1]
    return np.clip([low, high], patience + 1, most)


def _predictions(
    sizes: Sequence[Sequence[Timing]], settings: Mapping[str, Any], work: Workload
) -> Bounds:
    rates = {
        same[0].rows: np.mean(known)
        for same in sizes
        if (known := [timing.row_seconds for timing in same if timing.row_seconds])
    }
    if not rates:
        return np.zeros(2)
    # A network's size is fixed, while a model that keeps rows predicts more slowly with more.
    powers = (0, 0) if "batch_size" in settings else (0, 1)
    return _scaled(list(rates), list(rates.values()), work.learnt, powers) @ work.predicted


def _scaled(timed: list[int], seconds: Any, rows: Any, powers: tuple[float, float]) -> Bounds:
    """Interpolate between the sizes that were timed, and go on by the power of the last two."""
    x, y, at = np.log(timed), np.log(np.maximum(seconds, 1e-9)), np.log(rows)
    power = np.array(powers)[:, None]
    if len(x) > 1:
        power = np.clip((y[-1] - y[-2]) / (x[-1] - x[-2]) + _POWER_DOUBT, *powers)
    return np.exp(np.interp(at, x, y) + power * np.maximum(at - x[-1], 0))
